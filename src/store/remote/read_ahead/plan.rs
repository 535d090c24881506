//! The order in which segments will be read, and how far readers and fetchers have come in it.

use super::cuts;
use super::segments::{Segment, SegmentId, Segments, Span};

/// How many bytes the fetchers may be ahead of the foremost reader: a full segment for each of the
/// six connections.
const MAX_AHEAD: u64 = 24 << 20;

/// Segments in the order of their first use.
#[derive(Default)]
pub(super) struct Plan {
    steps: Vec<Step>,
    /// How many steps the foremost reader has come to, with the one that it is in.
    reached: usize,
    /// How many steps need no fetcher any more, because one took them or a reader came first.
    /// It is never less than `reached`.
    claimed: usize,
}

struct Step {
    segment: SegmentId,
    /// The length of this segment and of all those before it in the plan.
    cumulative_len: u64,
}

impl Plan {
    /// Plans for spans that will be read in this order, and cuts the segments that they need.
    pub fn new(announced: Vec<Span>, segments: &mut Segments) -> Self {
        for span in cuts::choose(&announced) {
            cut(span, segments);
        }
        segments.reset_usage();
        let mut plan = Self::default();
        for span in announced {
            plan.append(span, segments);
        }
        plan
    }

    /// Adds a step for each segment of `span` that has none yet, and counts its bytes as unread.
    fn append(&mut self, mut span: Span, segments: &mut Segments) {
        while !span.range.is_empty() {
            let id = segments.find_or_cut(&span);
            let segment = &mut segments[id];
            segment.usage.unread += segment.overlap(&span);
            if segment.usage.position.is_none() {
                let position = self.steps.len();
                segment.usage.position = Some(position);
                self.steps.push(Step {
                    segment: id,
                    cumulative_len: self.len_of_first(position) + segment.span.len(),
                });
            }
            span.range.start = segment.span.range.end;
        }
    }

    /// The number of bytes in the first `count` steps.
    fn len_of_first(&self, count: usize) -> u64 {
        match self.steps[..count].last() {
            Some(step) => step.cumulative_len,
            None => 0,
        }
    }

    pub fn reached(&self) -> usize {
        self.reached
    }

    /// Notes that a reader has come to `segment`, which need not be in the plan.
    pub fn reach(&mut self, segment: &Segment) {
        if let Some(position) = segment.usage.position {
            self.reached = self.reached.max(position + 1);
            self.claimed = self.claimed.max(self.reached);
        }
    }

    /// Whether `segment` is in the plan, and the readers have yet to come to it.
    pub fn is_ahead(&self, segment: &Segment) -> bool {
        let position = segment.usage.position;
        position.is_some_and(|position| position >= self.reached)
    }

    pub fn is_all_claimed(&self) -> bool {
        self.claimed >= self.steps.len()
    }

    /// Gives a fetcher the next segment, unless the readers are too far behind it.
    pub fn claim_next(&mut self) -> Option<SegmentId> {
        let step = self.steps.get(self.claimed)?;
        let lead = step.cumulative_len - self.len_of_first(self.reached);
        if lead > MAX_AHEAD {
            return None;
        }
        self.claimed += 1;
        Some(step.segment)
    }
}

/// Sees to it that every byte of `span` is in a segment.
fn cut(mut span: Span, segments: &mut Segments) {
    while !span.range.is_empty() {
        let id = segments.find_or_cut(&span);
        span.range.start = segments[id].span.range.end;
    }
}
