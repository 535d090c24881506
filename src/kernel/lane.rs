//! Loads elements into vectors of `f32`, straight from a read buffer.

use std::any::TypeId;

use bytemuck::{Pod, cast_slice};
use fearless_simd::{Level, Simd, dispatch, prelude::*};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::cpu::level;

/// A `bf16` is the upper half of the `f32` with the same value.
const BF16_SHIFT: u32 = 16;
const BF16_MASK: u32 = u32::MAX << BF16_SHIFT;

/// An element type that the vector kernel takes as it is stored.
pub(super) trait Lane: Pod {
    fn as_f32(self) -> f32;

    /// Loads one vector's worth of values.
    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[Self]) -> S::f32s {
        load_one_by_one(simd, values)
    }

    /// Loads two vectors' worth, in the same order as `Other` loads them beside this type.
    #[inline(always)]
    fn load_two<S: Simd, Other: Lane>(simd: S, values: &[Self]) -> [S::f32s; 2] {
        if is_same_type::<Self, bf16>() && is_same_type::<Other, bf16>() {
            // The even and the odd elements, for one instruction each.
            let pairs: S::u32s = S::u16s::from_slice(simd, cast_slice(values)).bitcast();
            let even = S::f32s::from_bits(pairs << BF16_SHIFT);
            let odd = S::f32s::from_bits(pairs & BF16_MASK);
            return [even, odd];
        }
        let (first, second) = values.split_at(S::f32s::LEN);
        [Self::load(simd, first), Self::load(simd, second)]
    }
}

impl Lane for f32 {
    #[inline(always)]
    fn as_f32(self) -> f32 {
        self
    }

    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[Self]) -> S::f32s {
        S::f32s::from_slice(simd, values)
    }
}

impl Lane for bf16 {
    /// A shift: `half`'s own conversion also quiets NaN, which keeps it from being vectorized.
    #[inline(always)]
    fn as_f32(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << BF16_SHIFT)
    }
}

impl Lane for f16 {
    #[inline(always)]
    fn as_f32(self) -> f32 {
        self.to_f32()
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[Self]) -> S::f32s {
        fearless_simd::kernel!(
            #[inline(always)]
            fn convert_eight(avx2: Avx2, bits: [u16; 8]) -> [f32; 8] {
                bytemuck::cast(core::arch::x86_64::_mm256_cvtph_ps(bytemuck::cast(bits)))
            }
        );
        let Some(avx2) = simd.level().as_avx2() else {
            return load_one_by_one(simd, values);
        };
        let mut vector = S::f32s::splat(simd, 0.0);
        let (outputs, _) = vector.as_mut_slice().as_chunks_mut::<8>();
        let (inputs, _) = values.as_chunks::<8>();
        for (output, input) in outputs.iter_mut().zip(inputs) {
            *output = convert_eight(avx2, input.map(f16::to_bits));
        }
        vector
    }
}

/// A constant once the types are known, so the branch that it guards costs nothing.
#[inline(always)]
pub(super) fn is_same_type<A: Lane, B: Lane>() -> bool {
    TypeId::of::<A>() == TypeId::of::<B>()
}

#[inline(always)]
fn load_one_by_one<S: Simd, T: Lane>(simd: S, values: &[T]) -> S::f32s {
    let mut vector = S::f32s::splat(simd, 0.0);
    for (lane, value) in vector.as_mut_slice().iter_mut().zip(values) {
        *lane = value.as_f32();
    }
    vector
}

/// Loads fewer values than fill a vector, and pads them with zeros, which add nothing to a sum.
#[inline(always)]
pub(super) fn load_padded<S: Simd>(simd: S, values: &[f32]) -> S::f32s {
    let mut vector = S::f32s::splat(simd, 0.0);
    vector.as_mut_slice()[..values.len()].copy_from_slice(values);
    vector
}

/// Whether [`Lane::load`] converts `f16` with a vector instruction at this level.
#[cfg(target_arch = "x86_64")]
pub(super) fn loads_f16(level: Level) -> bool {
    level.as_avx2().is_some()
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn loads_f16(_: Level) -> bool {
    false
}

/// Converts a slice. On x86 `half` makes a call for every eight values, which costs more than they do.
pub(super) fn widen_f16(values: &[f16], out: &mut [f32]) {
    let done = if loads_f16(level()) {
        dispatch!(level(), simd => widen_whole_vectors(simd, values, out))
    } else {
        0
    };
    values[done..].convert_to_f32_slice(&mut out[done..]);
}

/// Returns how many values were converted.
#[inline(always)]
fn widen_whole_vectors<S: Simd>(simd: S, values: &[f16], out: &mut [f32]) -> usize {
    let lanes = S::f32s::LEN;
    for (input, output) in values.chunks_exact(lanes).zip(out.chunks_exact_mut(lanes)) {
        f16::load(simd, input).store_slice(output);
    }
    values.len() - values.len() % lanes
}
