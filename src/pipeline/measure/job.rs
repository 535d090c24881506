//! Reads a range of one tensor, or of a pair, into sums.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::kernel::{
    self, AppliedSums, DigestSums, Digester, FloatFormat, Focus, Grid, Lens, Moments, PairMoments,
    Precision, Spread, Tally, Tolerance,
};
use crate::pipeline::content::{Chunk, chunks};
use crate::view::View;

/// Bytes of the wider side in one read. Both sides' reads stay in the L2 cache.
const READ_BYTES: usize = 128 << 10;
/// How many steps of its dtype a merged value may be off. A DoRA merge in that dtype rounds the
/// sum, the norm, their quotient and the product.
const MERGE_STEPS: f64 = 4.0;

/// `count` values, and what is to be found out about them.
pub(super) struct Job {
    pub values: View,
    pub count: u64,
    pub purpose: Purpose,
}

pub(super) enum Purpose {
    Describe,
    /// What a fingerprint keeps.
    Digest,
    Compare(Baseline),
}

/// What a job's values are compared with, and what else that comparison measures.
pub(super) struct Baseline {
    pub values: View,
    /// What they were before an adapter was merged into them.
    pub unmerged: Option<View>,
    pub tolerance: Option<Tolerance>,
    /// Set if the distances are to be counted in steps of it.
    pub precision: Option<Precision>,
    /// Set if the differences are to be mapped.
    pub grid: Option<Box<Grid>>,
    /// Set if the elements and the slices that moved most are to be found.
    pub focus: Option<Arc<Focus>>,
}

/// What a job has read.
#[derive(Serialize, Deserialize)]
pub(super) enum Sums {
    Described(Moments),
    Digested(Box<DigestSums>),
    Compared(Box<PairSums>),
}

/// The sums of a job's values, as `after`, against its baseline, as `before`.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct PairSums {
    pub moments: PairMoments,
    pub applied: AppliedSums,
    /// `None` unless the baseline has a precision.
    pub max_ulps: Option<u64>,
    pub spread: Option<Spread>,
    /// Only `show` has one, and that is never run in parts.
    #[serde(skip)]
    pub lens: Option<Box<Lens>>,
}

impl Sums {
    /// Adds the sums of the same job's next elements.
    pub fn merge(&mut self, next: &Self) {
        match (self, next) {
            (Self::Described(moments), Self::Described(next)) => moments.merge(next),
            (Self::Digested(sums), Self::Digested(next)) => sums.merge(next),
            (Self::Compared(sums), Self::Compared(next)) => sums.merge(next),
            _ => unreachable!("the chunks of one job have one kind of sums"),
        }
    }
}

impl PairSums {
    fn merge(&mut self, next: &Self) {
        self.moments.merge(&next.moments);
        self.applied.merge(&next.applied);
        self.max_ulps = self.max_ulps.max(next.max_ulps);
        if let (Some(spread), Some(next)) = (&mut self.spread, &next.spread) {
            spread.merge(next);
        }
        if let (Some(lens), Some(next)) = (&mut self.lens, &next.lens) {
            lens.merge(next);
        }
    }
}

impl Job {
    /// Tells the stores that this job is the next to be read.
    pub fn announce(&self) {
        for view in self.views() {
            view.announce();
        }
    }

    /// As [`Self::announce`], for some of its elements.
    pub fn announce_part(&self, elements: Range<u64>) {
        for view in self.views() {
            view.announce_part(elements.clone());
        }
    }

    /// All that it says of itself, as text that is the same in any process.
    pub fn outline(&self) -> String {
        let dtypes = Vec::from_iter(self.views().map(|view| view.dtype().name()));
        let purpose = match &self.purpose {
            Purpose::Describe => "describe".to_owned(),
            Purpose::Digest => "digest".to_owned(),
            Purpose::Compare(baseline) => format!(
                "{:?} {:?} {:?} {}",
                baseline.tolerance,
                baseline.precision,
                baseline.grid,
                baseline.unmerged.is_some()
            ),
        };
        format!("{} {dtypes:?} {purpose}", self.count)
    }

    /// Whether these are of the kind that [`Self::read`] gives.
    pub fn could_give(&self, sums: &Sums) -> bool {
        matches!(
            (&self.purpose, sums),
            (Purpose::Describe, Sums::Described(_))
                | (Purpose::Digest, Sums::Digested(_))
                | (Purpose::Compare(_), Sums::Compared(_))
        )
    }

    /// The bytes of values, of both sides, in a range of elements.
    pub fn bytes_in(&self, elements: Range<u64>) -> u64 {
        let bytes_per_element: usize = self.views().map(|view| view.dtype().size()).sum();
        (elements.end - elements.start).saturating_mul(bytes_per_element as u64)
    }

    pub fn read(&self, elements: Range<u64>) -> Result<Sums> {
        match &self.purpose {
            Purpose::Describe => self.describe(elements),
            Purpose::Digest => self.digest(elements),
            Purpose::Compare(baseline) => self.compare(baseline, elements),
        }
    }

    pub fn baseline(&self) -> Option<&Baseline> {
        match &self.purpose {
            Purpose::Compare(baseline) => Some(baseline),
            Purpose::Describe | Purpose::Digest => None,
        }
    }

    fn digest(&self, elements: Range<u64>) -> Result<Sums> {
        let mut digester = Digester::new(self.values.dtype(), self.count);
        for Chunk { start, count } in self.reads(elements) {
            let buffer = self.values.take(start, count)?;
            digester.add(self.values.elements(&buffer), start);
        }
        Ok(Sums::Digested(Box::new(digester.finish())))
    }

    fn describe(&self, elements: Range<u64>) -> Result<Sums> {
        let mut moments = Moments::default();
        for Chunk { start, count } in self.reads(elements) {
            let buffer = self.values.take(start, count)?;
            moments.merge(&kernel::describe(self.values.elements(&buffer), start));
        }
        Ok(Sums::Described(moments))
    }

    fn compare(&self, baseline: &Baseline, elements: Range<u64>) -> Result<Sums> {
        let mut sums = PairSums::default();
        let mut tally = baseline.grid.as_deref().copied().map(Tally::new);
        let mut lens = baseline.focus.as_deref().map(Lens::new);
        for Chunk { start, count } in self.reads(elements) {
            let after_buffer = self.values.take(start, count)?;
            let before_buffer = baseline.values.take(start, count)?;
            let after = self.values.elements(&after_buffer);
            let before = baseline.values.elements(&before_buffer);
            let moments = kernel::compare(before, after, start, baseline.tolerance, tally.as_mut());
            sums.moments.merge(&moments);

            if let Some(lens) = &mut lens {
                lens.add(before, after, start);
            }
            if let Some(precision) = baseline.precision {
                let ulps = kernel::max_ulps(before, after, precision);
                sums.max_ulps = sums.max_ulps.max(Some(ulps));
            }
            if let Some(unmerged) = &baseline.unmerged {
                let buffer = unmerged.take(start, count)?;
                let applied = kernel::applied(
                    unmerged.elements(&buffer),
                    before,
                    after,
                    self.merge_rounding(),
                );
                sums.applied.merge(&applied);
            }
        }
        sums.spread = tally.map(Tally::finish);
        sums.lens = lens.map(Box::new);
        Ok(Sums::Compared(Box::new(sums)))
    }

    /// The share of its size by which a merge's rounding may have moved one of the job's values.
    fn merge_rounding(&self) -> f64 {
        let format = FloatFormat::of(self.values.dtype());
        format.map_or(0.0, |format| MERGE_STEPS * format.spacing(1.0))
    }

    fn reads(&self, elements: Range<u64>) -> impl Iterator<Item = Chunk> {
        let widest = self.views().map(|view| view.dtype().size()).max();
        chunks(elements, READ_BYTES / widest.unwrap_or(1))
    }

    /// The baseline's values, if it has one, and then its own.
    fn views(&self) -> impl Iterator<Item = &View> {
        let baseline = self.baseline().map(|baseline| &baseline.values);
        baseline.into_iter().chain([&self.values])
    }
}
