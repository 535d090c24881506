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
    rounding: f64,
) -> Option<AppliedSums> {
    let sums = dispatch!(level, simd => sum_by_vector(simd, base, merged, after, rounding));
    if (sums.products + sums.update_squares).is_finite() {
        Some(sums)
    } else {
        None
    }
}

#[inline(always)]
fn sum_by_vector<S: Simd>(
    simd: S,
    base: &[f32],
    merged: &[f32],
    after: &[f32],
    rounding: f64,
) -> AppliedSums {
    let base = base.chunks_exact(S::f32s::LEN);
    let merged = merged.chunks_exact(S::f32s::LEN);
    let after = after.chunks_exact(S::f32s::LEN);
    let base_rest = base.remainder();
    let merged_rest = merged.remainder();
    let after_rest = after.remainder();
    let mut sums = VectorAppliedSums::new(simd, rounding);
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
    update_max: S::f64s,
    residual_max: S::f64s,
    rounding: S::f64s,
}

impl<S: Simd> VectorAppliedSums<S> {
    #[inline(always)]
    fn new(simd: S, rounding: f64) -> Self {
        Self {
            products: S::f64s::splat(simd, 0.0),
            update_squares: S::f64s::splat(simd, 0.0),
            update_max: S::f64s::splat(simd, 0.0),
            residual_max: S::f64s::splat(simd, 0.0),
            rounding: S::f64s::splat(simd, rounding),
        }
    }

    #[inline(always)]
    fn add(&mut self, base: S::f32s, merged: S::f32s, after: S::f32s) {
        let (base_low, base_high) = base.widen();
        let (merged_low, merged_high) = merged.widen();
        let (after_low, after_high) = after.widen();
        self.add_wide(base_low, merged_low, after_low);
        self.add_wide(base_high, merged_high, after_high);
    }

    #[inline(always)]
    fn add_wide(&mut self, base: S::f64s, merged: S::f64s, after: S::f64s) {
        let update = merged - base;
        self.products = (after - base).mul_add(update, self.products);
        self.update_squares = update.mul_add(update, self.update_squares);
        self.update_max = self.update_max.max(update.abs());
        let residual = (after - merged).abs() - self.rounding * merged.abs();
        self.residual_max = self.residual_max.max(residual);
    }

    /// Adds up the lanes.
    #[inline(always)]
    fn reduce(self) -> AppliedSums {
        AppliedSums {
            products: self.products.reduce_sum(),
            update_squares: self.update_squares.reduce_sum(),
            update_max: self.update_max.reduce_max(),
            residual_max: self.residual_max.reduce_max(),
            nonfinite_from_update: 0,
        }
    }
}
