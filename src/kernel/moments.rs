//! Accumulators that merge without losing accuracy.
//!
//! A position counts elements from the start of the tensor, in row-major order.

use serde::{Deserialize, Serialize};

/// The statistics of some elements of one tensor. The sums and extremes are over the finite ones.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Moments {
    /// How many elements are finite.
    pub finite: u64,
    /// The mean is `pivot + offset`. Where the spread is tiny the pivot lies among the elements,
    /// so that two means can be subtracted without cancellation.
    pub pivot: f64,
    pub offset: f64,
    /// The sum of squared deviations from the mean.
    pub deviations: f64,
    /// The sum of the elements' squares.
    pub squares: f64,
    pub min: f64,
    pub max: f64,
    /// How many elements are 0 or −0.
    pub zeros: u64,
    /// How many are NaN.
    pub nan: u64,
    /// How many are infinite.
    pub inf: u64,
    /// The position of the first NaN or infinity.
    pub first_nonfinite: Option<u64>,
}

impl Default for Moments {
    /// The statistics of no elements.
    fn default() -> Self {
        Self {
            finite: 0,
            pivot: 0.0,
            offset: 0.0,
            deviations: 0.0,
            squares: 0.0,
            min: f64::INFINITY,
            max: f64::NEG_INFINITY,
            zeros: 0,
            nan: 0,
            inf: 0,
            first_nonfinite: None,
        }
    }
}

impl Moments {
    /// Adds the elements that follow these, by Chan's update.
    pub fn merge(&mut self, next: &Self) {
        if self.finite == 0 {
            self.pivot = next.pivot;
            self.offset = next.offset;
            self.deviations = next.deviations;
        } else if next.finite > 0 {
            let share = next.finite as f64 / (self.finite + next.finite) as f64;
            let mean_gap = (next.pivot - self.pivot) + (next.offset - self.offset);
            self.offset += mean_gap * share;
            self.deviations += next.deviations + mean_gap * mean_gap * share * self.finite as f64;
        }
        self.finite += next.finite;
        self.squares += next.squares;
        self.min = self.min.min(next.min);
        self.max = self.max.max(next.max);
        self.zeros += next.zeros;
        self.nan += next.nan;
        self.inf += next.inf;
        self.first_nonfinite = self.first_nonfinite.or(next.first_nonfinite);
    }
}

/// How two runs of elements differ. A distance is `|after − before|`.
///
/// The distances and sums are over the positions that are finite on both sides.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Difference {
    /// How many positions are finite on both sides.
    pub finite: u64,
    /// How many positions differ. NaN equals NaN, and −0 equals 0.
    pub changed: u64,
    /// How many of those have NaN or infinity on either side.
    pub nonfinite_changed: u64,
    /// The largest distance.
    pub max_abs: f64,
    /// The first position with that distance, unless the distance is 0.
    pub max_abs_position: u64,
    /// The sum of the distances.
    pub distances: f64,
    /// The sum of their squares.
    pub squares: f64,
    /// The sum of before².
    pub before_squares: f64,
    /// The sum of after².
    pub after_squares: f64,
    /// The sum of before·after: the inner product.
    pub products: f64,
    /// How many positions break the tolerance, if there is one.
    pub outside: u64,
    pub first_outside: Option<Outside>,
}

impl Difference {
    /// Adds the elements that follow these.
    fn merge(&mut self, next: &Self) {
        if next.max_abs > self.max_abs {
            self.max_abs = next.max_abs;
            self.max_abs_position = next.max_abs_position;
        }
        self.finite += next.finite;
        self.changed += next.changed;
        self.nonfinite_changed += next.nonfinite_changed;
        self.distances += next.distances;
        self.squares += next.squares;
        self.before_squares += next.before_squares;
        self.after_squares += next.after_squares;
        self.products += next.products;
        self.outside += next.outside;
        self.first_outside = self.first_outside.or(next.first_outside);
    }
}

/// An element that breaks the tolerance.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outside {
    pub position: u64,
    pub before: f64,
    pub after: f64,
}

/// The statistics of both sides of a pair, and of their difference.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PairMoments {
    pub before: Moments,
    pub after: Moments,
    pub difference: Difference,
}

impl PairMoments {
    /// Two sides that hold the same elements.
    pub fn equal(side: Moments) -> Self {
        Self {
            before: side,
            after: side,
            difference: Difference {
                finite: side.finite,
                before_squares: side.squares,
                after_squares: side.squares,
                products: side.squares,
                ..Difference::default()
            },
        }
    }

    /// Adds the elements that follow these.
    pub fn merge(&mut self, next: &Self) {
        self.before.merge(&next.before);
        self.after.merge(&next.after);
        self.difference.merge(&next.difference);
    }
}

/// How much of an adapter's update, D = merged − base, is in AFTER. The sums are over finite positions.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct AppliedSums {
    /// The sum of (after − base)·D.
    pub products: f64,
    /// The sum of D².
    pub update_squares: f64,
    /// The largest |D|.
    pub update_max: f64,
    /// The largest |after − merged| − rounding·|merged|, or 0: what rounding cannot explain at one element.
    pub residual_max: f64,
    /// How many positions are finite in the base, and in neither the merge nor AFTER.
    pub nonfinite_from_update: u64,
}

impl AppliedSums {
    /// Adds the elements that follow these.
    pub fn merge(&mut self, next: &Self) {
        self.products += next.products;
        self.update_squares += next.update_squares;
        self.nonfinite_from_update += next.nonfinite_from_update;
        self.update_max = self.update_max.max(next.update_max);
        self.residual_max = self.residual_max.max(next.residual_max);
    }
}
