//! The statistics of one block of two tensors, and of their difference.
//!
//! Throughout, `B` is the element type of before, and `A` that of after.

use bytemuck::cast_slice;
use fearless_simd::{Level, Simd, dispatch, prelude::*};

use super::floats::Floats;
use super::side::{finish, split_whole_vectors};
use super::sums::{Sums, VectorSums};
use crate::kernel::lane::{Lane, is_same_type};
use crate::kernel::{Difference, PairMoments};

/// Where one side's sum of squares is this many times the other's, it drowns the other in any sum
/// of the two.
const DROWNING_RATIO: f64 = 1e6;

/// `None` if an element is not finite. Positions and tolerances are left to the caller.
pub(crate) fn compare(level: Level, before: Floats, after: Floats) -> Option<PairMoments> {
    match before {
        Floats::F32(before) => compare_to(level, before, after),
        Floats::BF16(before) => compare_to(level, before, after),
        Floats::F16(before) => compare_to(level, before, after),
    }
}

fn compare_to<B: Lane>(level: Level, before: &[B], after: Floats) -> Option<PairMoments> {
    match after {
        Floats::F32(after) => compare_slices(level, before, after),
        Floats::BF16(after) => compare_slices(level, before, after),
        Floats::F16(after) => compare_slices(level, before, after),
    }
}

fn compare_slices<B: Lane, A: Lane>(
    level: Level,
    before: &[B],
    after: &[A],
) -> Option<PairMoments> {
    dispatch!(level, simd => pair_moments(simd, before, after))
}

#[inline(always)]
fn pair_moments<S: Simd, B: Lane, A: Lane>(
    simd: S,
    before: &[B],
    after: &[A],
) -> Option<PairMoments> {
    let (before_whole, before_rest) = split_whole_vectors::<S, B>(before);
    let (after_whole, after_rest) = split_whole_vectors::<S, A>(after);
    let mut sums = sum_whole_vectors(simd, before_whole, after_whole);
    let before_moments = finish(simd, before, sums.before)?;
    let after_moments = finish(simd, after, sums.after)?;

    // 0 and −0 are the only equal finite values whose bits differ.
    let same_16_bit_type = size_of::<B>() == size_of::<u16>() && is_same_type::<B, A>();
    let both_have_zeros = before_moments.zeros > 0 && after_moments.zeros > 0;
    let mut equal = if same_16_bit_type && !both_have_zeros {
        count_equal_bits(simd, cast_slice(before_whole), cast_slice(after_whole))
    } else {
        count_equal_values(simd, before_whole, after_whole)
    };

    for (before, after) in before_rest.iter().zip(after_rest) {
        let distance = (f64::from(after.as_f32()) - f64::from(before.as_f32())).abs();
        equal += u64::from(distance == 0.0);
        sums.distances.add(distance);
        sums.max_distance = sums.max_distance.max(distance);
    }

    let mut difference = Difference {
        finite: before_moments.finite,
        changed: before_moments.finite - equal,
        max_abs: sums.max_distance,
        distances: sums.distances.sum,
        squares: sums.distances.squares,
        before_squares: before_moments.squares,
        after_squares: after_moments.squares,
        ..Difference::default()
    };
    difference.products = match inner_product_from_squares(&difference) {
        Some(products) => products,
        None => inner_product(before, after),
    };
    Some(PairMoments {
        before: before_moments,
        after: after_moments,
        difference,
    })
}

/// What one pass over both sides gives.
struct PairSums {
    before: Sums,
    after: Sums,
    distances: Sums,
    max_distance: f64,
}

#[inline(always)]
fn sum_whole_vectors<S: Simd, B: Lane, A: Lane>(simd: S, before: &[B], after: &[A]) -> PairSums {
    let mut before_sums = VectorSums::new(simd);
    let mut after_sums = VectorSums::new(simd);
    let mut distance_sums = VectorSums::new(simd);
    let mut max_distance = S::f64s::splat(simd, 0.0);
    let step = S::u16s::LEN;
    for (before, after) in before.chunks_exact(step).zip(after.chunks_exact(step)) {
        let before = B::load_two::<S, A>(simd, before);
        let after = A::load_two::<S, B>(simd, after);
        for index in 0..2 {
            let (before_low, before_high) = before[index].widen();
            let (after_low, after_high) = after[index].widen();
            let distance_low = (after_low - before_low).abs();
            let distance_high = (after_high - before_high).abs();
            before_sums.add(before_low, before_high);
            after_sums.add(after_low, after_high);
            distance_sums.add(distance_low, distance_high);
            max_distance = max_distance.max(distance_low.max(distance_high));
        }
    }
    PairSums {
        before: before_sums.reduce(),
        after: after_sums.reduce(),
        distances: distance_sums.reduce(),
        max_distance: max_distance.reduce_max(),
    }
}

/// How many positions have the same bits. A vector holds twice as many of these as of `f32`.
#[inline(always)]
fn count_equal_bits<S: Simd>(simd: S, before: &[u16], after: &[u16]) -> u64 {
    let lanes = S::u16s::LEN;
    let mut count = S::i16s::splat(simd, 0);
    for (before, after) in before.chunks_exact(lanes).zip(after.chunks_exact(lanes)) {
        let before = S::u16s::from_slice(simd, before);
        let after = S::u16s::from_slice(simd, after);
        count -= before.simd_eq(after).to_vector();
    }
    count.reduce_sum() as u64
}

#[inline(always)]
fn count_equal_values<S: Simd, B: Lane, A: Lane>(simd: S, before: &[B], after: &[A]) -> u64 {
    let lanes = S::f32s::LEN;
    let mut count = S::i32s::splat(simd, 0);
    for (before, after) in before.chunks_exact(lanes).zip(after.chunks_exact(lanes)) {
        let before = B::load(simd, before);
        let after = A::load(simd, after);
        count -= before.simd_eq(after).to_vector();
    }
    count.reduce_sum() as u64
}

/// The inner product follows from the three sums of squares, unless one side drowns the other.
#[inline(always)]
fn inner_product_from_squares(difference: &Difference) -> Option<f64> {
    let before = difference.before_squares;
    let after = difference.after_squares;
    if before == 0.0 || after == 0.0 {
        return Some(0.0);
    }
    if before.max(after) / before.min(after) >= DROWNING_RATIO {
        return None;
    }
    Some((before + after - difference.squares) / 2.0)
}

/// It is rarely needed, so it is compiled once and not inlined.
#[inline(never)]
fn inner_product<B: Lane, A: Lane>(before: &[B], after: &[A]) -> f64 {
    before
        .iter()
        .zip(after)
        .map(|(before, after)| f64::from(before.as_f32()) * f64::from(after.as_f32()))
        .sum()
}
