//! How much of an adapter's update one block holds.

use fearless_simd::{Level, Simd, dispatch, prelude::*};

use crate::kernel::AppliedSums;
use crate::kernel::lane::load_padded;

/// The sums of three slices of one length. `None` if an element is not finite.
pub(crate) fn applied(
    level: Level,
    base: &[f32],
    merged: &[f32],
    after: &[f32],
) -> Option<AppliedSums> {
    let sums = dispatch!(level, simd => sum_by_vector(simd, base, merged, after));
    if (sums.products + sums.update_squares).is_finite() {
        Some(sums)
    } else {
        None
    }
}

#[inline(always)]
fn sum_by_vector<S: Simd>(simd: S, base: &[f32], merged: &[f32], after: &[f32]) -> AppliedSums {
    let base = base.chunks_exact(S::f32s::LEN);
    let merged = merged.chunks_exact(S::f32s::LEN);
    let after = after.chunks_exact(S::f32s::LEN);
    let base_rest = base.remainder();
    let merged_rest = merged.remainder();
    let after_rest = after.remainder();
    let mut sums = VectorAppliedSums::new(simd);
    for ((base, merged), after) in base.zip(merged).zip(after) {
        sums.add(
            S::f32s::from_slice(simd, base),
            S::f32s::from_slice(simd, merged),
            S::f32s::from_slice(simd, after),
        );
    }
    if !base_rest.is_empty() {
        sums.add(
            load_padded(simd, base_rest),
            load_padded(simd, merged_rest),
            load_padded(simd, after_rest),
        );
    }
    sums.reduce()
}

/// Running [`AppliedSums`], a set for each lane.
struct VectorAppliedSums<S: Simd> {
    products: S::f64s,
    update_squares: S::f64s,
}

impl<S: Simd> VectorAppliedSums<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self {
            products: S::f64s::splat(simd, 0.0),
            update_squares: S::f64s::splat(simd, 0.0),
        }
    }

    #[inline(always)]
    fn add(&mut self, base: S::f32s, merged: S::f32s, after: S::f32s) {
        let (base_low, base_high) = base.widen();
        let (merged_low, merged_high) = merged.widen();
        let (after_low, after_high) = after.widen();
        let update_low = merged_low - base_low;
        let update_high = merged_high - base_high;
        let change_low = after_low - base_low;
        let change_high = after_high - base_high;
        self.products += change_low.mul_add(update_low, change_high * update_high);
        self.update_squares += update_low.mul_add(update_low, update_high * update_high);
    }

    /// Adds up the lanes.
    #[inline(always)]
    fn reduce(self) -> AppliedSums {
        AppliedSums {
            products: self.products.reduce_sum(),
            update_squares: self.update_squares.reduce_sum(),
        }
    }
}
