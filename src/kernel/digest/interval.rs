//! How far apart two tensors are, from their sketches. docs/fingerprints.md derives the bounds.

use super::sketch::SKETCH_LEN;

/// The squared distance of two sketches is the tensors', times about χ²(256) / 256. The root of that
/// lies between these two, but for 2 in 100,000. Their ratio leaves room for rounding below 1.5.
const LEAST_RATIO: f64 = 0.82;
const GREATEST_RATIO: f64 = 1.2;

/// Twice the share by which rounding to `f32` moves a number. The other half covers the sums in `f64`.
const ROUNDING: f64 = f32::EPSILON as f64;
/// The step of `f32` near zero, where rounding is no longer a share of the number.
const SMALLEST_STEP: f64 = f32::from_bits(1) as f64;

/// An estimate of ‖after − before‖, between its bounds.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Interval {
    pub low: f64,
    pub estimate: f64,
    pub high: f64,
}

impl Interval {
    /// For two tensors that are known to differ, so `high` is above 0 even if their sketches are equal.
    /// `None` if only one of the sketches is a small tensor's own values.
    pub fn between(before: &[f32], after: &[f32]) -> Option<Self> {
        if before.len() != after.len() {
            return None;
        }
        let before = before.iter().copied().map(f64::from);
        let after = after.iter().copied().map(f64::from);
        let len = before.len();
        let floor =
            ROUNDING * (norm(before.clone()) + norm(after.clone())) + SMALLEST_STEP * len as f64;
        let estimate = norm(before.zip(after).map(|(before, after)| after - before));

        let mut interval = Self {
            low: (estimate - floor).max(0.0),
            estimate,
            high: estimate + floor,
        };
        if len == SKETCH_LEN {
            interval.low /= GREATEST_RATIO;
            interval.high /= LEAST_RATIO;
        }
        Some(interval)
    }

    /// That of two tensors taken together. It holds if both of theirs do.
    pub fn joined(self, other: Self) -> Self {
        Self {
            low: self.low.hypot(other.low),
            estimate: self.estimate.hypot(other.estimate),
            high: self.high.hypot(other.high),
        }
    }
}

fn norm(values: impl Iterator<Item = f64>) -> f64 {
    values.map(|value| value * value).sum::<f64>().sqrt()
}
