//! A block's mean and squared deviations, from its plain sums where those have the digits for it.

use super::sums::Sums;
use crate::kernel::Moments;

/// The squared deviations are found by a subtraction from the sum of squares. Where less than this
/// share of it is left, more than four digits have cancelled, and a second pass is taken.
const MIN_UNCANCELLED: f64 = 1e-4;

/// Completes `moments`, which has the count and the extremes. `None` unless the sums are finite.
/// `sum_shifted` is the second pass: it gives the sums of each value minus a pivot.
#[inline(always)]
pub(super) fn with_sums(
    moments: Moments,
    sums: Sums,
    sum_shifted: impl FnOnce(f64) -> Sums,
) -> Option<Moments> {
    if !sums.squares.is_finite() {
        return None;
    }
    let central = CentralMoments::of(&moments, sums, sum_shifted);
    Some(Moments {
        squares: sums.squares,
        pivot: central.pivot,
        offset: central.offset,
        deviations: central.deviations,
        ..moments
    })
}

/// The mean and the squared deviations from it, as the fields of [`Moments`] hold them.
struct CentralMoments {
    pivot: f64,
    offset: f64,
    deviations: f64,
}

impl CentralMoments {
    #[inline(always)]
    fn of(moments: &Moments, sums: Sums, sum_shifted: impl FnOnce(f64) -> Sums) -> Self {
        let count = moments.finite;
        if count == 0 {
            return Self::constant(0.0);
        }
        if moments.min == moments.max {
            return Self::constant(moments.min);
        }
        let around_zero = Self::around(0.0, sums, count);
        if around_zero.deviations >= MIN_UNCANCELLED * sums.squares {
            return around_zero;
        }
        // The mean is the best pivot, and its rounding may have put it just outside the values.
        let pivot = around_zero.offset.clamp(moments.min, moments.max);
        Self::around(pivot, sum_shifted(pivot), count)
    }

    #[inline(always)]
    fn constant(value: f64) -> Self {
        Self {
            pivot: value,
            offset: 0.0,
            deviations: 0.0,
        }
    }

    /// From the sums of `count` values that have had `pivot` taken off.
    #[inline(always)]
    fn around(pivot: f64, shifted: Sums, count: u64) -> Self {
        let offset = shifted.sum / count as f64;
        Self {
            pivot,
            offset,
            deviations: shifted.squares - shifted.sum * offset,
        }
    }
}
