//! The vector kernel for a pair of finite `f64`s, which is what 32- and 64-bit integers become too.

use fearless_simd::{Level, Simd, dispatch, prelude::*};

use super::central::with_sums;
use super::sums::{Count, Sums, sum_shifted};
use crate::kernel::{Difference, Moments, PairMoments};

/// `None` if an element is not finite, a sum overflows, or the block does not fill its last vector.
/// Positions and tolerances are left to the caller.
pub(crate) fn compare(level: Level, before: &[f64], after: &[f64]) -> Option<PairMoments> {
    dispatch!(level, simd => pair_moments(simd, before, after))
}

#[inline(always)]
fn pair_moments<S: Simd>(simd: S, before: &[f64], after: &[f64]) -> Option<PairMoments> {
    let lanes = S::f64s::LEN;
    if !before.len().is_multiple_of(lanes) {
        return None;
    }
    let zero = S::f64s::splat(simd, 0.0);
    let mut before_side = Side::new(simd);
    let mut after_side = Side::new(simd);
    let mut max_abs = zero;
    let mut distances = zero;
    let mut squares = zero;
    let mut products = zero;
    let mut equal = Count::new(simd);
    for (before, after) in before.chunks_exact(lanes).zip(after.chunks_exact(lanes)) {
        let before = S::f64s::from_slice(simd, before);
        let after = S::f64s::from_slice(simd, after);
        before_side.add(before);
        after_side.add(after);
        let distance = (after - before).abs();
        max_abs = max_abs.max(distance);
        distances += distance;
        squares = distance.mul_add(distance, squares);
        products = before.mul_add(after, products);
        equal.add(before.simd_eq(after));
    }

    let before = before_side.finish(before)?;
    let after = after_side.finish(after)?;
    let difference = Difference {
        finite: before.finite,
        changed: before.finite - equal.total(),
        max_abs: max_abs.reduce_max(),
        distances: distances.reduce_sum(),
        squares: squares.reduce_sum(),
        before_squares: before.squares,
        after_squares: after.squares,
        products: products.reduce_sum(),
        ..Difference::default()
    };
    difference.squares.is_finite().then_some(PairMoments {
        before,
        after,
        difference,
    })
}

/// The running statistics of one side, a set for each lane.
struct Side<S: Simd> {
    sum: S::f64s,
    squares: S::f64s,
    min: S::f64s,
    max: S::f64s,
    zeros: Count<S>,
}

impl<S: Simd> Side<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self {
            sum: S::f64s::splat(simd, 0.0),
            squares: S::f64s::splat(simd, 0.0),
            min: S::f64s::splat(simd, f64::INFINITY),
            max: S::f64s::splat(simd, f64::NEG_INFINITY),
            zeros: Count::new(simd),
        }
    }

    #[inline(always)]
    fn add(&mut self, vector: S::f64s) {
        self.sum += vector;
        self.squares = vector.mul_add(vector, self.squares);
        self.min = self.min.min(vector);
        self.max = self.max.max(vector);
        self.zeros.add(vector.simd_eq(0.0));
    }

    /// `values` are those that were added.
    #[inline(always)]
    fn finish(self, values: &[f64]) -> Option<Moments> {
        let sums = Sums {
            sum: self.sum.reduce_sum(),
            squares: self.squares.reduce_sum(),
        };
        let moments = Moments {
            finite: values.len() as u64,
            min: self.min.reduce_min(),
            max: self.max.reduce_max(),
            zeros: self.zeros.total(),
            ..Moments::default()
        };
        with_sums(moments, sums, |pivot| sum_shifted(values, pivot))
    }
}
