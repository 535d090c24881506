//! Second passes over a block, for the elements that its sums have shown to be there.

use fearless_simd::{Level, Simd, dispatch, prelude::*};

use crate::kernel::lane::load_padded;
use crate::kernel::{Tolerance, vectorized};

/// Elements that a search tests without stopping at a match, because only such a loop vectorizes.
const SEARCH_GROUP: usize = 64;

/// How many elements break the tolerance. The sides must be finite, and of one length.
pub(crate) fn count_outside(
    level: Level,
    before: &[f32],
    after: &[f32],
    tolerance: Tolerance,
) -> u64 {
    dispatch!(level, simd => count_outside_by_vector(simd, before, after, tolerance))
}

#[inline(always)]
fn count_outside_by_vector<S: Simd>(
    simd: S,
    before: &[f32],
    after: &[f32],
    tolerance: Tolerance,
) -> u64 {
    let before = before.chunks_exact(S::f32s::LEN);
    let after = after.chunks_exact(S::f32s::LEN);
    let before_rest = before.remainder();
    let after_rest = after.remainder();
    let mut count = OutsideCount::new(simd, tolerance);
    for (before, after) in before.zip(after) {
        count.add(
            S::f32s::from_slice(simd, before),
            S::f32s::from_slice(simd, after),
        );
    }
    if !before_rest.is_empty() {
        count.add(
            load_padded(simd, before_rest),
            load_padded(simd, after_rest),
        );
    }
    count.by_lane.reduce_sum() as u64
}

/// A running count of the elements outside a tolerance.
struct OutsideCount<S: Simd> {
    tolerance: Tolerance,
    by_lane: S::i64s,
}

impl<S: Simd> OutsideCount<S> {
    #[inline(always)]
    fn new(simd: S, tolerance: Tolerance) -> Self {
        Self {
            tolerance,
            by_lane: S::i64s::splat(simd, 0),
        }
    }

    #[inline(always)]
    fn add(&mut self, before: S::f32s, after: S::f32s) {
        let (before_low, before_high) = before.widen();
        let (after_low, after_high) = after.widen();
        self.add_widened(before_low, after_low);
        self.add_widened(before_high, after_high);
    }

    #[inline(always)]
    fn add_widened(&mut self, before: S::f64s, after: S::f64s) {
        // Not fused, so that a bound is rounded as the plain kernel and NumPy round it.
        let [first, second] = self.tolerance.bounds;
        let size = before.abs();
        let bound = (size * first.rtol + first.atol).min(size * second.rtol + second.atol);
        let distance = (after - before).abs();
        self.by_lane -= distance.simd_gt(bound).to_vector();
    }
}

/// The index of the first element that has moved by exactly `distance`.
pub(crate) fn find_distance<T: Copy + Into<f64>>(
    before: &[T],
    after: &[T],
    distance: f64,
) -> Option<usize> {
    vectorized(
        #[inline(always)]
        || {
            let start = find_group(before, after, distance)? * SEARCH_GROUP;
            let mut sides = before[start..].iter().zip(&after[start..]);
            let index = sides.position(|(&before, &after)| is_apart(before, after, distance))?;
            Some(start + index)
        },
    )
}

/// The index of the first group in which an element has moved by exactly `distance`.
#[inline(always)]
fn find_group<T: Copy + Into<f64>>(before: &[T], after: &[T], distance: f64) -> Option<usize> {
    let groups = before.chunks(SEARCH_GROUP).zip(after.chunks(SEARCH_GROUP));
    for (index, (before, after)) in groups.enumerate() {
        let mut matches = 0;
        for (&before, &after) in before.iter().zip(after) {
            matches += usize::from(is_apart(before, after, distance));
        }
        if matches > 0 {
            return Some(index);
        }
    }
    None
}

#[inline(always)]
fn is_apart<T: Into<f64>>(before: T, after: T, distance: f64) -> bool {
    (after.into() - before.into()).abs() == distance
}
