//! The plain kernel: one element at a time, for any dtype and any value.
//!
//! It is the careful path at run time, and the oracle of the vector kernel in tests.

use super::block::Pair;
use super::elements::Elements;
use super::moments::{AppliedSums, Difference, Moments, Outside, PairMoments};
use super::number::Number;
use super::tolerance::Tolerance;
use crate::catalog::Dtype;

/// The statistics of `values`, in two passes: the mean first, and then the deviations from it.
pub(super) fn describe(values: Elements, start: u64) -> Moments {
    let scalar = Scalar::for_dtype(values.dtype);
    let mut moments = Moments::default();
    // Each finite value minus the pivot, which is the first of them.
    let mut shifted = Vec::with_capacity(values.len());
    for (position, number) in (start..).zip(values.numbers()) {
        let value = scalar.of(number);
        if !number.is_finite() {
            if value.is_nan() {
                moments.nan += 1;
            } else {
                moments.inf += 1;
            }
            moments.first_nonfinite.get_or_insert(position);
            continue;
        }
        if shifted.is_empty() {
            moments.pivot = value;
        }
        shifted.push((value - moments.pivot) + number.rest);
        moments.squares += value * value;
        moments.min = moments.min.min(value);
        moments.max = moments.max.max(value);
        moments.zeros += u64::from(value == 0.0);
    }
    moments.finite = shifted.len() as u64;
    if moments.finite > 0 {
        let offset = shifted.iter().sum::<f64>() / shifted.len() as f64;
        moments.offset = offset;
        moments.deviations = shifted.iter().map(|value| (value - offset).powi(2)).sum();
    }
    moments
}

/// What statistics are taken of: the value, or a complex one's magnitude.
#[derive(Clone, Copy)]
enum Scalar {
    Value,
    Magnitude,
}

impl Scalar {
    fn for_dtype(dtype: &Dtype) -> Self {
        if dtype.is_complex() {
            Self::Magnitude
        } else {
            Self::Value
        }
    }

    fn of(self, number: Number) -> f64 {
        match self {
            Self::Value => number.re,
            Self::Magnitude => number.magnitude(),
        }
    }
}

/// Everything but the positions of the largest difference and of the first one outside.
pub(super) fn compare(pair: Pair, tolerance: Option<Tolerance>) -> PairMoments {
    PairMoments {
        before: describe(pair.before, pair.start),
        after: describe(pair.after, pair.start),
        difference: difference(pair, tolerance),
    }
}

fn difference(pair: Pair, tolerance: Option<Tolerance>) -> Difference {
    let mut difference = Difference::default();
    for (before, after) in pair.numbers() {
        let changed = u64::from(!before.same(after));
        difference.changed += changed;
        let Some(distance) = before.distance(after) else {
            difference.nonfinite_changed += changed;
            continue;
        };
        difference.finite += 1;
        difference.max_abs = difference.max_abs.max(distance);
        difference.distances += distance;
        difference.squares += distance * distance;
        difference.before_squares += before.dot(before);
        difference.after_squares += after.dot(after);
        difference.products += before.dot(after);
        if let Some(tolerance) = tolerance
            && let Some(distance) = before.distance_at_most(after)
        {
            difference.outside += u64::from(tolerance.is_broken(distance, before.magnitude()));
        }
    }
    difference
}

/// The first element that is finite on both sides and breaks the tolerance.
pub(super) fn first_outside(pair: Pair, tolerance: Tolerance) -> Option<Outside> {
    for (position, (before, after)) in (pair.start..).zip(pair.numbers()) {
        if let Some(distance) = before.distance_at_most(after)
            && tolerance.is_broken(distance, before.magnitude())
        {
            return Some(Outside {
                position,
                before: Scalar::for_dtype(pair.before.dtype).of(before),
                after: Scalar::for_dtype(pair.after.dtype).of(after),
            });
        }
    }
    None
}

/// The index of the first element that has moved by exactly `distance`.
pub(super) fn find_distance(pair: Pair, distance: f64) -> Option<usize> {
    pair.numbers()
        .position(|(before, after)| before.distance(after) == Some(distance))
}

/// The sums over the positions that are finite in all three.
pub(super) fn applied(
    base: Elements,
    merged: Elements,
    after: Elements,
    rounding: f64,
) -> AppliedSums {
    let mut sums = AppliedSums::default();
    for ((base, merged), after) in base.numbers().zip(merged.numbers()).zip(after.numbers()) {
        if base.re.is_finite() && merged.re.is_finite() && after.re.is_finite() {
            let update = merged.re - base.re;
            sums.products += (after.re - base.re) * update;
            sums.update_squares += update * update;
            sums.update_max = sums.update_max.max(update.abs());
            let residual = (after.re - merged.re).abs() - rounding * merged.re.abs();
            sums.residual_max = sums.residual_max.max(residual);
        } else if base.re.is_finite() && !merged.re.is_finite() && !after.re.is_finite() {
            sums.nonfinite_from_update += 1;
        }
    }
    sums
}
