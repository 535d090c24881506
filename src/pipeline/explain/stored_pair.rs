//! A pair as its checkpoints hold it, for the causes that do not go by how it was lined up.

use super::from_figures::has_equal_statistics;
use crate::catalog::Dtype;
use crate::pipeline::measure::{Measured, line_up};
use crate::pipeline::structure::Change;
use crate::result::{Side, Stats, Status, TensorDiff};
use crate::view::View;

/// Fewer values than this, not counting zeros, fall into some arrangement by chance.
pub(super) const MIN_DISTINCTIVE: u64 = 16;

/// A pair of real tensors whose values or shapes differ. They need not have been compared.
pub(super) struct StoredPair<'a> {
    pub diff: &'a TensorDiff,
    pub before: Stored<'a>,
    pub after: Stored<'a>,
}

/// One side, in its own shape.
pub(super) struct Stored<'a> {
    pub side: &'a Side,
    pub stats: &'a Stats,
    pub view: View,
}

impl<'a> StoredPair<'a> {
    /// `None` where there is nothing to explain, or `zeroed` or `emptied` has said it.
    pub fn new(measured: &'a Measured, cast: Option<&Dtype>) -> Option<Self> {
        let diff = &measured.diff;
        let (before, after) = diff.sides()?;
        let differs = diff.moved() || diff.status == Status::Reshaped;
        let is_complex = before.dtype.is_complex() || after.dtype.is_complex();
        let is_empty = before.elements() == 0 || after.elements() == 0;
        if !differs || is_complex || is_empty || after.is_all_zeros() {
            return None;
        }
        // Taken to have one shape, neither side is rearranged.
        let tensors = measured.tensors;
        let views = line_up(tensors.before?, tensors.after?, &Change::SameShape, cast).ok()?;
        Some(Self {
            diff,
            before: Stored::new(before, views.before)?,
            after: Stored::new(after, views.after)?,
        })
    }

    /// Whether the figures allow that AFTER has all of BEFORE's values, in a telling order.
    pub fn may_be_reordered(&self) -> bool {
        self.diff.moved()
            && self.before.elements() == self.after.elements()
            && has_equal_statistics(self.diff)
            && is_distinctive(self.after.side)
    }

    /// Whether the figures allow that each value of AFTER is one of BEFORE's.
    pub fn may_be_copied(&self) -> bool {
        let before = self.before.stats;
        let after = self.after.stats;
        before.min <= after.min && after.max <= before.max && is_distinctive(self.after.side)
    }
}

impl<'a> Stored<'a> {
    fn new(side: &'a Side, view: View) -> Option<Self> {
        let stats = side.stats.as_ref()?;
        Some(Self { side, stats, view })
    }

    pub fn shape(&self) -> &'a [u64] {
        &self.side.shape
    }

    pub fn elements(&self) -> u64 {
        self.side.elements()
    }
}

/// Whether a match with these values means something. Constants, masks and a handful of values
/// match much.
pub(super) fn is_distinctive(side: &Side) -> bool {
    let Some(stats) = &side.stats else {
        return false;
    };
    let telling = side.elements() - stats.zeros - stats.nonfinite();
    telling >= MIN_DISTINCTIVE && has_over_two_values(stats)
}

/// The variance reaches (max − mean)·(mean − min) only if every element is one of the two extremes.
fn has_over_two_values(stats: &Stats) -> bool {
    /// Far more than the error of the sums.
    const TOLERANCE: f64 = 1e-6;

    let (Some(min), Some(max), Some(mean), Some(std)) =
        (stats.min, stats.max, stats.mean, stats.std)
    else {
        return false;
    };
    std * std < (1.0 - TOLERANCE) * (max - mean) * (mean - min)
}
