//! Which segments are wanted next, which are held, and which to evict.
//!
//! This is bookkeeping alone, done under the lock. Nothing here waits or fetches.
//!
//! A segment that is ahead of the readers is never evicted, and the plan limits how many of those
//! there are. All other held segments are *evictable*, and are limited here: those that a reader
//! has come to, and those that are not in the plan at all, such as headers.
//!
//! A transposed view goes over its whole source once for each of its tiles. Where memory cannot
//! hold that source, evicted segments are *spilled* to a temporary file, and are read from there.
//! So are those of a sharded checkpoint, whose every tensor takes a little of each rank's file.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;

use super::cuts::MAX_OPEN_LEN;
use super::plan::Plan;
use super::segments::{
    Content, FileId, MAX_GAP, MAX_SEGMENT_LEN, Segment, SegmentId, Segments, Span,
};
use super::spill::Slot;
use crate::error::Error;
use crate::store::remote::object::{HEAD_LEN, Object};

/// Past this many evictable bytes, finished segments are evicted.
const SOFT_LIMIT: u64 = 12 << 20;

/// Past this many, any evictable segment is. It is the only limit for views that go back over
/// their source.
const HARD_LIMIT: u64 = 72 << 20;

/// A segment with less than one part in this many unread is not spilled. Archives announce a little
/// more than is read.
const UNREAD_SHARE_TO_SPILL: u64 = 64;

/// The temporary file holds this many of the longest span: one tensor that readers are finishing,
/// and the next. It holds [`MAX_OPEN_LEN`] more of segments that will be read again.
const SPANS_SPILLED: u64 = 2;

/// The least that is fetched for a read that no segment holds.
const MIN_FETCH_LEN: u64 = 4 << 10;

/// The most that is fetched on the guess that a header goes on.
const MAX_GUESSED_LEN: u64 = 1 << 20;

/// Buffers longer than this are used again, for segments that are longer than this.
const LARGE_BUFFER_LEN: u64 = MAX_SEGMENT_LEN / 2;

/// How many such buffers may lie idle.
const MAX_SPARE_BUFFERS: usize = 3;

#[derive(Default)]
pub(super) struct Cache {
    segments: Segments,
    /// What the next plan will be made from.
    announced: Vec<Span>,
    plan: Plan,
    /// The held segments, the least recently read first.
    held: VecDeque<SegmentId>,
    /// Set when one plan fetches a segment twice, which shows a view that goes back over its
    /// source. It stays set under every later plan.
    soft_limit_lifted: bool,
    spare_buffers: Vec<Vec<u8>>,
    /// Evicted segments that wait to be spilled. Until then, readers find them in memory.
    to_spill: Vec<Evicted>,
    /// The spilled segments, the oldest first.
    spilled: VecDeque<SegmentId>,
    /// Their total length.
    spilled_len: u64,
    /// The length of the longest span that was ever announced.
    longest_span: u64,
}

/// A segment on its way from memory to the temporary file.
pub(super) struct Evicted {
    pub id: SegmentId,
    pub bytes: Arc<Vec<u8>>,
}

impl Cache {
    /// Adds a file, with `head` as its first segment. If that is empty, one is cut for a later fetch.
    pub fn add_file(&mut self, object: Arc<Object>, head: Vec<u8>) -> FileId {
        let file = self.segments.add_file(object);
        if head.is_empty() {
            let range = 0..HEAD_LEN;
            self.segments.find_or_cut(&Span { file, range });
            return file;
        }
        let range = 0..head.len() as u64;
        let id = self.segments.find_or_cut(&Span { file, range });
        self.hold(id, head);
        file
    }

    pub fn object(&self, file: FileId) -> &Arc<Object> {
        self.segments.object(file)
    }

    pub fn segment(&self, id: SegmentId) -> &Segment {
        &self.segments[id]
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn announce(&mut self, span: Span) {
        if !span.range.is_empty() {
            self.longest_span = self.longest_span.max(span.len());
            self.announced.push(span);
        }
    }

    pub fn has_announcements(&self) -> bool {
        !self.announced.is_empty()
    }

    /// Replaces the plan with one for what has been announced since.
    pub fn make_plan(&mut self) {
        let announced = mem::take(&mut self.announced);
        self.plan = Plan::new(announced, &mut self.segments);
    }

    /// See [`Plan::claim_next`].
    pub fn claim_next(&mut self) -> Option<SegmentId> {
        self.plan.claim_next()
    }

    /// The segment in which a read of `span` starts.
    pub fn segment_for(&mut self, span: &Span) -> SegmentId {
        let len = span.len().max(self.worth_fetching(span));
        let start = span.range.start;
        self.segments.find_or_cut(&Span {
            file: span.file,
            range: start..start + len,
        })
    }

    /// How much to fetch for a read of `span`, should no segment hold it.
    ///
    /// Headers that are parsed from the front are not announced. A small read that follows a
    /// segment is taken for part of one, and each further part is twice as long as the last.
    fn worth_fetching(&self, span: &Span) -> u64 {
        let Some(preceding) = self.segments.preceding(span) else {
            return MIN_FETCH_LEN;
        };
        let gap = span.range.start.saturating_sub(preceding.span.range.end);
        if gap > MAX_GAP || span.len() > HEAD_LEN {
            return MIN_FETCH_LEN;
        }
        MAX_GUESSED_LEN.min(2 * preceding.span.len())
    }

    /// Counts the part of `span` that is in this segment as read, though it may have yet to arrive.
    pub fn record_read(&mut self, id: SegmentId, span: &Span) {
        let segment = &mut self.segments[id];
        segment.usage.unread = segment.usage.unread.saturating_sub(segment.overlap(span));
        self.plan.reach(segment);
        if let Some(index) = self.held.iter().rposition(|&held| held == id) {
            self.held.remove(index);
            self.held.push_back(id);
        }
    }

    /// Marks a segment as on its way, and gives a buffer for it, of any length. The caller must
    /// follow with [`Self::hold`] or [`Self::fail`], or the segment's readers wait for ever.
    pub fn start_loading(&mut self, id: SegmentId) -> Vec<u8> {
        let segment = &mut self.segments[id];
        segment.content = Content::Loading;
        segment.usage.fetches += 1;
        if segment.usage.fetches > 1 {
            self.soft_limit_lifted = true;
        }
        if segment.span.len() > LARGE_BUFFER_LEN {
            self.spare_buffers.pop().unwrap_or_default()
        } else {
            Vec::new()
        }
    }

    pub fn fail(&mut self, id: SegmentId, error: Error) {
        self.segments[id].content = Content::Failed(error);
    }

    /// Keeps a fetched segment, and evicts others to stay within the limits.
    pub fn hold(&mut self, id: SegmentId, bytes: Vec<u8>) {
        // Room is made first, so that the new segment cannot be the one to go.
        while let Some(victim) = self.next_to_evict() {
            self.evict(victim);
        }
        self.segments[id].content = Content::Held(Arc::new(bytes));
        self.held.push_back(id);
    }

    /// The least recently read of the segments that the limits let go.
    ///
    /// A segment is *finished* if none of its announced bytes is unread. So one that is not in the
    /// plan always is.
    fn next_to_evict(&self) -> Option<SegmentId> {
        let evictable_len: u64 = self
            .evictable()
            .map(|id| self.segments[id].span.len())
            .sum();
        let is_finished = |&id: &SegmentId| self.segments[id].usage.unread == 0;
        if evictable_len > SOFT_LIMIT
            && !self.soft_limit_lifted
            && let Some(finished) = self.evictable().find(is_finished)
        {
            return Some(finished);
        }
        if evictable_len > HARD_LIMIT {
            return self.evictable().next();
        }
        None
    }

    /// The held segments that are not ahead of the readers, the least recently read first.
    fn evictable(&self) -> impl Iterator<Item = SegmentId> {
        let held = self.held.iter().copied();
        held.filter(|&id| !self.plan.is_ahead(&self.segments[id]))
    }

    fn evict(&mut self, id: SegmentId) {
        if let Some(index) = self.held.iter().position(|&held| held == id) {
            self.held.remove(index);
        }
        let segment = &self.segments[id];
        match &segment.content {
            Content::Held(bytes) if is_still_wanted(segment) => {
                let bytes = bytes.clone();
                self.to_spill.push(Evicted { id, bytes });
            }
            _ => self.replace_content(id, Content::Absent),
        }
    }

    /// The caller must follow with [`Self::finish_spilling`], or the segment stays in memory.
    pub fn next_to_spill(&mut self) -> Option<Evicted> {
        self.to_spill.pop()
    }

    /// Frees a segment's memory. Without a `slot`, it will be fetched again when it is read.
    pub fn finish_spilling(&mut self, id: SegmentId, slot: Option<Slot>) {
        let Some(slot) = slot else {
            self.replace_content(id, Content::Absent);
            return;
        };
        self.replace_content(id, Content::Spilled(Arc::new(slot)));
        self.spilled.push_back(id);
        self.spilled_len += self.segments[id].span.len();

        while let Some(index) = self.next_to_unspill()
            && let Some(victim) = self.spilled.remove(index)
        {
            self.spilled_len -= self.segments[victim].span.len();
            self.replace_content(victim, Content::Absent);
        }
    }

    /// The index of the oldest spilled segment that the limits let go.
    fn next_to_unspill(&self) -> Option<usize> {
        let soft_limit = SPANS_SPILLED * self.longest_span.next_multiple_of(MAX_SEGMENT_LEN);
        if self.spilled_len <= soft_limit {
            return None;
        }
        let is_spent = |&id: &SegmentId| {
            let usage = &self.segments[id].usage;
            usage.unread == 0 && usage.fetches <= 1
        };
        if let Some(spent) = self.spilled.iter().position(is_spent) {
            return Some(spent);
        }
        // Past the hard limit the oldest goes, though it will have to be fetched again.
        let hard_limit = soft_limit + MAX_OPEN_LEN;
        (self.spilled_len > hard_limit).then_some(0)
    }

    fn replace_content(&mut self, id: SegmentId, content: Content) {
        if let Content::Held(bytes) = mem::replace(&mut self.segments[id].content, content) {
            self.recycle(bytes);
        }
    }

    /// Keeps a large buffer for another segment, unless a reader is still copying from it.
    fn recycle(&mut self, bytes: Arc<Vec<u8>>) {
        let Some(buffer) = Arc::into_inner(bytes) else {
            return;
        };
        if buffer.len() as u64 > LARGE_BUFFER_LEN && self.spare_buffers.len() < MAX_SPARE_BUFFERS {
            self.spare_buffers.push(buffer);
        }
    }
}

/// Whether it is announced that a segment will be read again, or has turned out so before.
fn is_still_wanted(segment: &Segment) -> bool {
    let usage = &segment.usage;
    usage.unread > segment.span.len() / UNREAD_SHARE_TO_SPILL || usage.fetches > 1
}
