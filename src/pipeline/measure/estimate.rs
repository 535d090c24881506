//! From two digests to an estimate of how far a tensor moved.

use crate::checkpoint::{Digest, DigestStats};
use crate::kernel::Interval;
use crate::result::{Estimate, finite};

/// How one pair of digests differs, or several pairs taken together.
#[derive(Clone, Copy)]
pub(in crate::pipeline) struct Movement {
    pub distance: Result<Interval, NoEstimate>,
    /// ‖before‖; NaN where that is out of range.
    before_norm: f64,
    differs: bool,
    nonfinite_differs: bool,
}

/// Why two tensors that differ have no estimate.
#[derive(Clone, Copy)]
pub(in crate::pipeline) enum NoEstimate {
    /// The figure leaves out the positions that are not finite on either side, and a sketch cannot.
    NonfiniteMoved,
    NoSketch,
    /// The change cancelled in the sketch, which is rare.
    Contradicted,
}

impl NoEstimate {
    pub fn reason(self) -> &'static str {
        match self {
            Self::NonfiniteMoved => "no drift is estimated where NaN or infinity moved",
            Self::NoSketch => "its values are out of a sketch's range",
            Self::Contradicted => "its statistics moved further than its sketch shows",
        }
    }
}

impl Default for Movement {
    /// That of no pairs.
    fn default() -> Self {
        Self {
            distance: Ok(Interval::default()),
            before_norm: 0.0,
            differs: false,
            nonfinite_differs: false,
        }
    }
}

impl Movement {
    /// Between the digests of two tensors of `count` elements.
    pub(super) fn between(before: &Digest, after: &Digest, count: u64) -> Self {
        let differs = before.hashes != after.hashes;
        let nonfinite_differs = before.hashes.nonfinite != after.hashes.nonfinite;
        let finite_count = count - before.stats.nan - before.stats.inf;
        let distance = if nonfinite_differs {
            Err(NoEstimate::NonfiniteMoved)
        } else if differs {
            from_sketches(before, after, finite_count)
        } else {
            Ok(Interval::default())
        };
        let before_norm = match finite_count {
            0 => 0.0,
            _ => before.stats.l2.unwrap_or(f64::NAN),
        };
        Self {
            distance,
            before_norm,
            differs,
            nonfinite_differs,
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.distance = match (self.distance, other.distance) {
            (Ok(own), Ok(others)) => Ok(own.joined(others)),
            (Err(cause), _) | (_, Err(cause)) => Err(cause),
        };
        self.before_norm = self.before_norm.hypot(other.before_norm);
        self.differs |= other.differs;
        self.nonfinite_differs |= other.nonfinite_differs;
    }

    pub fn estimate(&self) -> Estimate {
        let interval = self.distance.ok();
        Estimate {
            rel_l2: interval.and_then(|interval| self.relative(interval.estimate)),
            low: interval.and_then(|interval| self.relative(interval.low)),
            high: interval.and_then(|interval| self.relative(interval.high)),
            l2: interval.map(|interval| interval.estimate),
            differs: self.differs,
            nonfinite_differs: self.nonfinite_differs,
        }
    }

    /// As a share of ‖before‖. Equal tensors are 0 apart, even if they are zeros.
    fn relative(&self, distance: f64) -> Option<f64> {
        if !self.differs {
            return Some(0.0);
        }
        finite(distance / self.before_norm)
    }
}

fn from_sketches(
    before: &Digest,
    after: &Digest,
    finite_count: u64,
) -> Result<Interval, NoEstimate> {
    let (Some(before_sketch), Some(after_sketch)) = (&before.sketch, &after.sketch) else {
        return Err(NoEstimate::NoSketch);
    };
    let interval = Interval::between(before_sketch, after_sketch).ok_or(NoEstimate::NoSketch)?;
    if least_distance(&before.stats, &after.stats, finite_count) > interval.high {
        return Err(NoEstimate::Contradicted);
    }
    Ok(interval)
}

/// How far apart the exact statistics prove two tensors to be.
///
/// Some element moved as far as an extreme did. And ‖Δ‖² is n times the squared mean of Δ plus its
/// variance, where the standard deviation of Δ is at least the change in that of the tensor.
fn least_distance(before: &DigestStats, after: &DigestStats, count: u64) -> f64 {
    let by_extremes = shift(before.min, after.min).max(shift(before.max, after.max));
    let per_element = shift(before.mean, after.mean).hypot(shift(before.std, after.std));
    by_extremes.max((count as f64).sqrt() * per_element)
}

/// How far a statistic moved. One that is out of range proves nothing.
fn shift(before: Option<f64>, after: Option<f64>) -> f64 {
    match (before, after) {
        (Some(before), Some(after)) => (after - before).abs(),
        _ => 0.0,
    }
}
