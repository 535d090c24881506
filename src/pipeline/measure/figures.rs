//! Finishes the kernel's sums into the figures of a report.
//!
//! A figure that is undefined, or that `f64` cannot hold to its full accuracy, is `None`.

use super::job::{Job, PairSums};
use crate::kernel::{Difference, Moments, PairMoments};
use crate::result::{Delta, Outlier, Stats, finite};

/// Below this size an `f64`'s square has lost digits or vanished, so its figures are left out.
const SMALLEST_SQUARABLE: f64 = 1e-140;

pub(super) fn stats(moments: &Moments) -> Stats {
    let Moments {
        min,
        max,
        nan,
        inf,
        zeros,
        ..
    } = *moments;
    let mut stats = Stats {
        mean: None,
        std: None,
        min: finite(min),
        max: finite(max),
        l2: None,
        nan,
        inf,
        zeros,
    };
    if moments.finite == 0 {
        return stats;
    }
    stats.mean = finite(moments.pivot + moments.offset);
    stats.l2 = root(moments.squares, min.abs().max(max.abs()));
    // Rounding can leave the deviations just below zero. Overflow leaves them NaN, which `max` would hide.
    if !moments.deviations.is_nan() {
        let variance = moments.deviations.max(0.0) / moments.finite as f64;
        stats.std = root(variance, max - min);
    }
    stats
}

/// How a pair that `job` compared in `shape` differs.
pub(super) fn delta(job: &Job, sums: &PairSums, shape: &[u64]) -> Delta {
    let difference = &sums.moments.difference;
    let before = stats(&sums.moments.before);
    let after = stats(&sums.moments.after);
    let count = difference.finite.max(1) as f64;
    let has_tolerance = job
        .baseline()
        .is_some_and(|baseline| baseline.tolerance.is_some());
    let first_outside = difference.first_outside.map(|element| Outlier {
        index: unravel(element.position, shape),
        before: element.before,
        after: element.after,
    });
    Delta {
        compared: job.count,
        changed: difference.changed,
        nonfinite_changed: difference.nonfinite_changed,
        nonfinite_added: sums.applied.nonfinite_from_update,
        max_abs: finite(difference.max_abs),
        max_abs_index: (difference.max_abs > 0.0)
            .then(|| unravel(difference.max_abs_position, shape)),
        mean_abs: finite(difference.distances / count),
        rmse: root(difference.squares / count, difference.max_abs),
        rel_l2: Squares::of(difference).rel_l2(difference.max_abs),
        cosine: cosine(difference),
        mean: shift(before.mean, after.mean).and(mean_shift(&sums.moments)),
        std: shift(before.std, after.std),
        min: shift(before.min, after.min),
        max: shift(before.max, after.max),
        outside: has_tolerance.then_some(difference.outside),
        first_outside: first_outside.map(Box::new),
        max_ulps: sums.max_ulps,
        // Without an adapter this is 0 / 0.
        applied: finite(sums.applied.products / sums.applied.update_squares),
        update_l2: divisor(sums.applied.update_squares),
        max_residual: finite(sums.applied.residual_max / sums.applied.update_max),
    }
}

/// The two sums that a relative L2 distance is made of.
#[derive(Clone, Copy, Default)]
pub(in crate::pipeline) struct Squares {
    /// The sum of (after − before)².
    pub distances: f64,
    /// The sum of before².
    pub before: f64,
}

impl Squares {
    pub(super) fn of(difference: &Difference) -> Self {
        Self {
            distances: difference.squares,
            before: difference.before_squares,
        }
    }

    pub fn add(&mut self, other: Self) {
        self.distances += other.distances;
        self.before += other.before;
    }

    /// ‖after − before‖, where the largest single distance is `max_abs`.
    pub fn l2(self, max_abs: f64) -> Option<f64> {
        root(self.distances, max_abs)
    }

    /// ‖after − before‖ / ‖before‖, where the largest single distance is `max_abs`.
    pub fn rel_l2(self, max_abs: f64) -> Option<f64> {
        if max_abs == 0.0 {
            return Some(0.0);
        }
        finite(self.l2(max_abs)? / divisor(self.before)?)
    }
}

/// The index in `shape` of a row-major position.
pub(in crate::pipeline) fn unravel(mut position: u64, shape: &[u64]) -> Vec<u64> {
    let mut index = vec![0; shape.len()];
    for (coordinate, len) in index.iter_mut().zip(shape).rev() {
        *coordinate = position % len;
        position /= len;
    }
    index
}

fn cosine(difference: &Difference) -> Option<f64> {
    let before_norm = divisor(difference.before_squares)?;
    let after_norm = divisor(difference.after_squares)?;
    let cosine = finite(difference.products / before_norm / after_norm)?;
    // Rounding must not take equal tensors off 1, or any pair past it.
    if difference.max_abs == 0.0 {
        return Some(1.0);
    }
    Some(cosine.clamp(-1.0, 1.0))
}

/// How far a statistic moved.
fn shift(before: Option<f64>, after: Option<f64>) -> Option<f64> {
    finite(after? - before?)
}

/// How far the mean moved, from its parts, which keep the digits that a 64-bit integer's mean would lose.
fn mean_shift(PairMoments { before, after, .. }: &PairMoments) -> Option<f64> {
    finite((after.pivot - before.pivot) + (after.offset - before.offset))
}

/// The root of a sum of squares of values, the largest of which has size `largest`.
fn root(squares: f64, largest: f64) -> Option<f64> {
    if largest == 0.0 || largest >= SMALLEST_SQUARABLE {
        finite(squares.sqrt())
    } else {
        None
    }
}

/// A norm that can be divided by.
fn divisor(squares: f64) -> Option<f64> {
    finite(squares.sqrt()).filter(|&norm| norm >= SMALLEST_SQUARABLE)
}

/// The statistics that are exact, which any two orderings of the same values share.
#[derive(PartialEq, Eq, Hash)]
pub(in crate::pipeline) struct ExactStats {
    min_bits: Option<u64>,
    max_bits: Option<u64>,
    zeros: u64,
    nan: u64,
    inf: u64,
}

impl ExactStats {
    pub fn of(stats: &Stats) -> Self {
        Self {
            min_bits: stats.min.map(f64::to_bits),
            max_bits: stats.max.map(f64::to_bits),
            zeros: stats.zeros,
            nan: stats.nan,
            inf: stats.inf,
        }
    }
}
