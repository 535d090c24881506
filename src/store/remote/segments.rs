//! Which parts of a checkpoint's remote files are wanted next, which are held, and which to let go.
//!
//! This is bookkeeping alone; `cache` does the waiting and the fetching.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use super::object::{HEAD, Object};
use crate::error::Error;

/// The most in one request.
const SEGMENT: u64 = 4 << 20;
/// Wanted ranges this close are fetched as one.
const GAP: u64 = 32 << 10;
const AHEAD: u64 = 24 << 20;
/// How much is kept behind the readers. Views that go back over their source raise it to the second figure.
const BEHIND: (u64, u64) = (12 << 20, 72 << 20);

pub(super) enum State {
    Absent,
    Loading,
    Held(Arc<Vec<u8>>),
    Failed(Error),
}

pub(super) struct Segment {
    pub file: usize,
    pub range: Range<u64>,
    pub state: State,
    /// Announced bytes that have not been read yet.
    unread: u64,
    /// Its place in the plan.
    turn: Option<usize>,
    fetched_before: bool,
}

struct File {
    object: Arc<Object>,
    /// Its segments by their starts. They do not overlap.
    segments: BTreeMap<u64, usize>,
}

#[derive(Default)]
pub(super) struct Segments {
    files: Vec<File>,
    pub all: Vec<Segment>,
    announced: Vec<(usize, Range<u64>)>,
    /// Segments in the order of their first use, each with the bytes up to its end.
    plan: Vec<(usize, u64)>,
    /// How much of the plan readers have come to, and how much has been fetched for them.
    pub reached: usize,
    fetched: usize,
    /// The held segments, the least recently read first.
    held: VecDeque<usize>,
    went_back: bool,
    spare: Vec<Vec<u8>>,
}

impl Segments {
    pub fn add_file(&mut self, object: Object, head: Vec<u8>) -> usize {
        self.files.push(File {
            object: Arc::new(object),
            segments: BTreeMap::new(),
        });
        let (file, len) = (self.files.len() - 1, head.len() as u64);
        let id = self.add(file, 0..len);
        self.hold(id, head);
        file
    }

    pub fn object(&self, id: usize) -> Arc<Object> {
        self.files[self.all[id].file].object.clone()
    }

    fn add(&mut self, file: usize, range: Range<u64>) -> usize {
        self.files[file]
            .segments
            .insert(range.start, self.all.len());
        self.all.push(Segment {
            file,
            range,
            state: State::Absent,
            unread: 0,
            turn: None,
            fetched_before: false,
        });
        self.all.len() - 1
    }

    /// The segment that holds `offset`. A new one reaches to `end`, or as far as it can.
    fn cover(&mut self, file: usize, offset: u64, end: u64) -> usize {
        let File { object, segments } = &self.files[file];
        match segments.range(..=offset).next_back() {
            Some((_, &id)) if self.all[id].range.contains(&offset) => id,
            _ => {
                let next = segments
                    .range(offset..)
                    .next()
                    .map_or(object.len, |(&start, _)| start);
                self.add(file, offset..end.min(next).min(offset + SEGMENT))
            }
        }
    }

    pub fn announce(&mut self, file: usize, range: Range<u64>) {
        self.announced
            .extend((!range.is_empty()).then_some((file, range)));
    }

    /// Turns what was announced into a new plan. Says whether there was anything.
    pub fn make_plan(&mut self) -> bool {
        let announced = std::mem::take(&mut self.announced);
        if announced.is_empty() {
            return false;
        }
        let mut runs = announced.clone();
        runs.sort_by_key(|(file, range)| (*file, range.start));
        runs.dedup_by(|(file, next), (same, run)| {
            let joins = file == same && next.start <= run.end + GAP;
            run.end = if joins {
                run.end.max(next.end)
            } else {
                run.end
            };
            joins
        });
        for (file, Range { mut start, end }) in runs {
            while start < end {
                let id = self.cover(file, start, end);
                start = self.all[id].range.end;
            }
        }
        self.all.iter_mut().for_each(|segment| {
            (segment.turn, segment.unread, segment.fetched_before) = (None, 0, false)
        });
        (self.plan, self.reached, self.fetched) = (Vec::new(), 0, 0);
        for (file, Range { mut start, end }) in announced {
            while start < end {
                let id = self.cover(file, start, end);
                let segment = &mut self.all[id];
                segment.unread += end.min(segment.range.end) - start;
                start = segment.range.end;
                if segment.turn.is_none() {
                    segment.turn = Some(self.plan.len());
                    self.plan.push((
                        id,
                        self.plan.last().map_or(0, |last| last.1) + segment.range.end
                            - segment.range.start,
                    ));
                }
            }
        }
        true
    }

    /// The segment for a read of `len` bytes at `offset`, which is now counted as made.
    pub fn read(&mut self, file: usize, offset: u64, len: u64) -> usize {
        // Headers that are parsed from the front are not announced; each further part of one is twice the last.
        let previous = self.files[file]
            .segments
            .range(..offset)
            .next_back()
            .map(|(_, &id)| &self.all[id].range);
        let step = previous
            .filter(|range| offset - range.end.min(offset) <= GAP && len <= HEAD)
            .map_or(HEAD / 16, |range| {
                (2 * (range.end - range.start)).min(SEGMENT / 4)
            });
        let id = self.cover(file, offset, offset + len.max(step));
        let segment = &mut self.all[id];
        segment.unread = segment
            .unread
            .saturating_sub(len.min(segment.range.end - offset));
        self.reached = self.reached.max(segment.turn.map_or(0, |turn| turn + 1));
        if let Some(at) = self.held.iter().rposition(|&held| held == id) {
            self.held.remove(at);
            self.held.push_back(id);
        }
        id
    }

    pub fn is_plan_done(&self) -> bool {
        self.fetched.max(self.reached) >= self.plan.len()
    }

    /// The next planned segment, unless the readers are too far behind it.
    pub fn next_ahead(&mut self) -> Option<usize> {
        self.fetched = self.fetched.max(self.reached);
        let read = self
            .reached
            .checked_sub(1)
            .map_or(0, |last| self.plan[last].1);
        let &(id, _) = self
            .plan
            .get(self.fetched)
            .filter(|(_, end)| end - read <= AHEAD)?;
        self.fetched += 1;
        Some(id)
    }

    /// Marks a segment as on its way, and gives a buffer for it.
    pub fn start(&mut self, id: usize) -> Vec<u8> {
        let segment = &mut self.all[id];
        segment.state = State::Loading;
        self.went_back |= std::mem::replace(&mut segment.fetched_before, true);
        if segment.range.end - segment.range.start > SEGMENT / 2 {
            self.spare.pop().unwrap_or_default()
        } else {
            Vec::new()
        }
    }

    /// Keeps a fetched segment, and lets others go: first those that have been read to the end.
    pub fn hold(&mut self, id: usize, bytes: Vec<u8>) {
        self.all[id].state = State::Held(Arc::new(bytes));
        loop {
            let behind = |id: &usize| self.all[*id].turn.is_none_or(|turn| turn < self.reached);
            let size: u64 = self
                .held
                .iter()
                .filter(|id| behind(id))
                .map(|&id| self.all[id].range.end - self.all[id].range.start)
                .sum();
            let finished = self
                .held
                .iter()
                .position(|id| behind(id) && self.all[*id].unread == 0);
            let oldest = match size {
                _ if size > BEHIND.1 => finished.or(self.held.iter().position(behind)),
                _ if size > BEHIND.0 && !self.went_back => finished,
                _ => None,
            };
            let Some(gone) = oldest.and_then(|at| self.held.remove(at)) else {
                break;
            };
            if let State::Held(bytes) = std::mem::replace(&mut self.all[gone].state, State::Absent)
            {
                self.spare.extend(
                    Arc::into_inner(bytes)
                        .filter(|bytes| bytes.len() as u64 > SEGMENT / 2 && self.spare.len() < 3),
                );
            }
        }
        self.held.push_back(id);
    }
}
