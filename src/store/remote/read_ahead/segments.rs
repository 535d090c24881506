//! Cuts remote files into segments: the ranges that are fetched, held and evicted as one.
//!
//! A segment is cut when a read or a plan first needs it, and keeps its range from then on. The
//! segments of a file never overlap, and there are gaps where nothing has been wanted.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut, Range};
use std::sync::Arc;

use super::spill::Slot;
use crate::error::Error;
use crate::store::remote::object::Object;

/// The most in one request.
pub(super) const MAX_SEGMENT_LEN: u64 = 4 << 20;

/// Wanted ranges this close count as adjacent, and the bytes between them are fetched too.
pub(super) const MAX_GAP: u64 = 32 << 10;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct FileId(pub usize);

#[derive(Clone, Copy, PartialEq)]
pub(super) struct SegmentId(usize);

/// A range of one file.
#[derive(Clone)]
pub(super) struct Span {
    pub file: FileId,
    pub range: Range<u64>,
}

impl Span {
    pub fn len(&self) -> u64 {
        self.range.end - self.range.start
    }
}

pub(super) struct Segment {
    pub span: Span,
    pub content: Content,
    pub usage: Usage,
}

impl Segment {
    /// How many bytes of `span`, which starts in this segment, lie in it.
    pub fn overlap(&self, span: &Span) -> u64 {
        span.range.end.min(self.span.range.end) - span.range.start
    }
}

/// Where a segment's bytes are: absent, then loading, then held. Eviction makes them absent again,
/// or spills them for a time.
pub(super) enum Content {
    Absent,
    /// Exactly one thread is fetching them.
    Loading,
    Held(Arc<Vec<u8>>),
    Spilled(Arc<Slot>),
    /// The fetch failed, retries and all. It is not tried again.
    Failed(Error),
}

/// What has become of a segment under the current plan. A new plan starts it afresh.
#[derive(Default)]
pub(super) struct Usage {
    /// Its position in the plan, if it is in it.
    pub position: Option<usize>,
    /// Announced bytes that have not been read yet.
    pub unread: u64,
    pub fetches: u32,
}

/// Every segment of every file of one checkpoint.
#[derive(Default)]
pub(super) struct Segments {
    files: Vec<File>,
    segments: Vec<Segment>,
}

struct File {
    object: Arc<Object>,
    segments_by_start: BTreeMap<u64, SegmentId>,
}

impl Segments {
    pub fn add_file(&mut self, object: Arc<Object>) -> FileId {
        let id = FileId(self.files.len());
        self.files.push(File {
            object,
            segments_by_start: BTreeMap::new(),
        });
        id
    }

    pub fn object(&self, file: FileId) -> &Arc<Object> {
        &self.files[file.0].object
    }

    /// The segment that holds the first byte of `span`.
    ///
    /// If there is none, one is cut. It reaches to the end of `span`, or as far as it can.
    pub fn find_or_cut(&mut self, span: &Span) -> SegmentId {
        let start = span.range.start;
        let file = &self.files[span.file.0];
        if let Some((_, &id)) = file.segments_by_start.range(..=start).next_back()
            && self[id].span.range.contains(&start)
        {
            return id;
        }
        let gap_end = match file.segments_by_start.range(start..).next() {
            Some((&next_start, _)) => next_start,
            None => file.object.len,
        };
        let end = span.range.end.min(gap_end).min(start + MAX_SEGMENT_LEN);
        self.insert(span.file, start..end)
    }

    fn insert(&mut self, file: FileId, range: Range<u64>) -> SegmentId {
        let id = SegmentId(self.segments.len());
        self.files[file.0].segments_by_start.insert(range.start, id);
        self.segments.push(Segment {
            span: Span { file, range },
            content: Content::Absent,
            usage: Usage::default(),
        });
        id
    }

    /// The last segment that starts before `span` does.
    pub fn preceding(&self, span: &Span) -> Option<&Segment> {
        let by_start = &self.files[span.file.0].segments_by_start;
        let (_, &id) = by_start.range(..span.range.start).next_back()?;
        Some(&self[id])
    }

    pub fn reset_usage(&mut self) {
        for segment in &mut self.segments {
            segment.usage = Usage::default();
        }
    }
}

impl Index<SegmentId> for Segments {
    type Output = Segment;

    fn index(&self, id: SegmentId) -> &Segment {
        &self.segments[id.0]
    }
}

impl IndexMut<SegmentId> for Segments {
    fn index_mut(&mut self, id: SegmentId) -> &mut Segment {
        &mut self.segments[id.0]
    }
}
