//! The vector kernel for what the others leave: any real values as `f64`, with NaN and infinity among them.
//!
//! Each loop puts a harmless value in the place of one that is not finite. A run that does not fill its
//! last vector is padded with NaN, which then counts for nothing else either.

use fearless_simd::{Level, Simd, dispatch, prelude::*};

use super::central::with_sums;
use super::sums::{Count, Sums, sum_shifted};
use crate::kernel::{Difference, Moments, PairMoments, Tolerance};

/// The statistics of a block that begins at position `start`. `None` if a sum overflows.
pub(crate) fn describe(level: Level, values: &[f64], start: u64) -> Option<Moments> {
    let mut moments = dispatch!(level, simd => side_moments(simd, values))?;
    if moments.finite < values.len() as u64 {
        let index = values.iter().position(|value| !value.is_finite())?;
        moments.first_nonfinite = Some(start + index as u64);
    }
    Some(moments)
}

/// As [`describe`], for a pair. Positions of differences and tolerances are left to the caller.
pub(crate) fn compare(
    level: Level,
    before: &[f64],
    after: &[f64],
    start: u64,
) -> Option<PairMoments> {
    Some(PairMoments {
        before: describe(level, before, start)?,
        after: describe(level, after, start)?,
        difference: dispatch!(level, simd => difference(simd, before, after))?,
    })
}

/// How many of the elements that are finite on both sides break the tolerance.
pub(crate) fn count_outside(
    level: Level,
    before: &[f64],
    after: &[f64],
    tolerance: Tolerance,
) -> u64 {
    dispatch!(level, simd => count_outside_by_vector(simd, before, after, tolerance))
}

#[inline(always)]
fn side_moments<S: Simd>(simd: S, values: &[f64]) -> Option<Moments> {
    let zero = S::f64s::splat(simd, 0.0);
    let infinity = S::f64s::splat(simd, f64::INFINITY);
    let mut sum = zero;
    let mut squares = zero;
    let mut min = infinity;
    let mut max = -infinity;
    let mut finite = Count::new(simd);
    let mut infinite = Count::new(simd);
    let mut zeros = Count::new(simd);
    for_each_vector(
        simd,
        [values],
        #[inline(always)]
        |[vector]| {
            let size = vector.abs();
            let is_finite = size.simd_lt(infinity);
            let value = is_finite.select(vector, zero);
            sum += value;
            squares = value.mul_add(value, squares);
            min = min.min(is_finite.select(vector, infinity));
            max = max.max(is_finite.select(vector, -infinity));
            finite.add(is_finite);
            infinite.add(size.simd_eq(infinity));
            zeros.add(vector.simd_eq(zero));
        },
    );

    let sums = Sums {
        sum: sum.reduce_sum(),
        squares: squares.reduce_sum(),
    };
    let mut moments = Moments {
        finite: finite.total(),
        min: min.reduce_min(),
        max: max.reduce_max(),
        zeros: zeros.total(),
        inf: infinite.total(),
        ..Moments::default()
    };
    moments.nan = values.len() as u64 - moments.finite - moments.inf;
    with_sums(moments, sums, |pivot| sum_shifted(values, pivot))
}

#[inline(always)]
fn difference<S: Simd>(simd: S, before: &[f64], after: &[f64]) -> Option<Difference> {
    let zero = S::f64s::splat(simd, 0.0);
    let mut max_abs = zero;
    let mut distances = zero;
    let mut squares = zero;
    let mut before_squares = zero;
    let mut after_squares = zero;
    let mut products = zero;
    let mut finite = Count::new(simd);
    let mut changed = Count::new(simd);
    let mut finite_changed = Count::new(simd);
    for_each_vector(
        simd,
        [before, after],
        #[inline(always)]
        |[before, after]| {
            let either_is_a_number = before.simd_eq(before) | after.simd_eq(after);
            let is_changed = !before.simd_eq(after) & either_is_a_number;
            let is_finite = before.is_finite() & after.is_finite();
            finite.add(is_finite);
            changed.add(is_changed);
            finite_changed.add(is_changed & is_finite);

            let before = is_finite.select(before, zero);
            let after = is_finite.select(after, zero);
            let distance = (after - before).abs();
            max_abs = max_abs.max(distance);
            distances += distance;
            squares = distance.mul_add(distance, squares);
            before_squares = before.mul_add(before, before_squares);
            after_squares = after.mul_add(after, after_squares);
            products = before.mul_add(after, products);
        },
    );

    let difference = Difference {
        finite: finite.total(),
        changed: changed.total(),
        nonfinite_changed: changed.total() - finite_changed.total(),
        max_abs: max_abs.reduce_max(),
        distances: distances.reduce_sum(),
        squares: squares.reduce_sum(),
        before_squares: before_squares.reduce_sum(),
        after_squares: after_squares.reduce_sum(),
        products: products.reduce_sum(),
        ..Difference::default()
    };
    difference.squares.is_finite().then_some(difference)
}

#[inline(always)]
fn count_outside_by_vector<S: Simd>(
    simd: S,
    before: &[f64],
    after: &[f64],
    tolerance: Tolerance,
) -> u64 {
    let [first, second] = tolerance.bounds;
    let mut outside = Count::new(simd);
    for_each_vector(
        simd,
        [before, after],
        #[inline(always)]
        |[before, after]| {
            // Not fused, so that a bound is rounded as the plain kernel and NumPy round it.
            let size = before.abs();
            let bound = (size * first.rtol + first.atol).min(size * second.rtol + second.atol);
            let distance = (after - before).abs();
            outside.add(distance.simd_gt(bound) & distance.is_finite());
        },
    );
    outside.total()
}

/// Gives `step` a vector from each of some runs of one length, until they end.
#[inline(always)]
fn for_each_vector<S: Simd, const RUNS: usize>(
    simd: S,
    runs: [&[f64]; RUNS],
    mut step: impl FnMut([S::f64s; RUNS]),
) {
    let lanes = S::f64s::LEN;
    let len = runs[0].len();
    let whole = len - len % lanes;
    let all_nan = [S::f64s::splat(simd, f64::NAN); RUNS];
    let mut vectors = all_nan;
    for start in (0..whole).step_by(lanes) {
        for (vector, run) in vectors.iter_mut().zip(runs) {
            *vector = S::f64s::from_slice(simd, &run[start..start + lanes]);
        }
        step(vectors);
    }
    if whole < len {
        let mut padded = all_nan;
        for (vector, run) in padded.iter_mut().zip(runs) {
            vector.as_mut_slice()[..len - whole].copy_from_slice(&run[whole..]);
        }
        step(padded);
    }
}
