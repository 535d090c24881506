//! The factors that take some values of BEFORE to those of AFTER, if both sides were rounded.

use super::changed_pair::ChangedPair;
use super::interval::Interval;
use crate::kernel::FloatFormat;

/// The relative error that thousands of multiplications in `f32` leave, as weight decay makes them.
const ARITHMETIC_ERROR: f64 = 1e-5;
/// Weight decay takes less than a fifth off a weight in all but the longest runs.
const MIN_DECAY_FACTOR: f64 = 0.8;

/// Whether a factor is one that weight decay would give.
pub(super) fn is_decay(factor: f64) -> bool {
    MIN_DECAY_FACTOR < factor && factor < 1.0
}

/// What a pair's sides were rounded to. Two saves of one run are both roundings of its master weights.
#[derive(Clone, Copy)]
pub(super) struct Roundings {
    /// `None` for integers, which are exact.
    before: Option<FloatFormat>,
    after: Option<FloatFormat>,
}

impl Roundings {
    /// `None` for a pair of integers, or if NaN or infinity changed.
    pub fn of(pair: &ChangedPair) -> Option<Self> {
        if pair.diff.is_integer() || pair.delta.nonfinite_changed > 0 {
            return None;
        }
        Some(Self {
            before: FloatFormat::of(pair.views.before.dtype()),
            after: FloatFormat::of(pair.views.after.dtype()),
        })
    }

    /// Those of `factors` that all these elements allow.
    pub fn narrow(self, mut factors: Interval, before: &[f64], after: &[f64]) -> Interval {
        for (&before, &after) in before.iter().zip(after) {
            if factors.is_empty() {
                break;
            }
            factors = factors.intersect(self.factors(before, after));
        }
        factors
    }

    fn factors(self, before: f64, after: f64) -> Interval {
        if !before.is_finite() || (before == 0.0 && after == 0.0) {
            return Interval::ALL;
        }
        if before == 0.0 {
            return Interval::EMPTY;
        }
        let half_step = |format: Option<FloatFormat>, value| {
            format.map_or(0.0, |format| format.spacing(value) / 2.0)
        };
        let source_error = half_step(self.before, before);
        let result_error = half_step(self.after, after) + after.abs() * ARITHMETIC_ERROR;
        let smallest_source = before.abs() - source_error;
        let largest_source = before.abs() + source_error;
        let result = after * before.signum();
        let low = result - result_error;
        let high = result + result_error;
        Interval {
            low: (low / smallest_source).min(low / largest_source),
            high: (high / smallest_source).max(high / largest_source),
        }
    }
}

/// The factor in the middle of `factors`. `None` if they allow that the values stayed, or are gone.
pub(super) fn clear_factor(factors: Interval) -> Option<f64> {
    if factors.is_empty() || factors.contains(1.0) || factors.contains(0.0) {
        return None;
    }
    Some(factors.low.midpoint(factors.high))
}
