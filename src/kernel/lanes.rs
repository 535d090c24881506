//! The element types that the vector kernel loads straight from a read buffer.

use std::any::TypeId;

use fearless_simd::{Level, Simd, dispatch, prelude::*};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::{Elements, level};
use crate::catalog::Dtype;

pub(super) trait Lane: bytemuck::Pod {
    fn get(self) -> f32;

    /// One vector's worth of values.
    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[Self]) -> S::f32s {
        let mut vector = S::f32s::splat(simd, 0.0);
        vector
            .as_mut_slice()
            .iter_mut()
            .zip(values)
            .for_each(|(lane, value)| *lane = value.get());
        vector
    }

    /// Two vectors' worth, in the same order as `Other` loads them beside this type.
    #[inline(always)]
    fn load_two<S: Simd, Other: Lane>(simd: S, values: &[Self]) -> [S::f32s; 2] {
        if TypeId::of::<(Self, Other)>() == TypeId::of::<(bf16, bf16)>() {
            // The even and the odd elements, for one instruction each.
            let pairs: S::u32s = S::u16s::from_slice(simd, bytemuck::cast_slice(values)).bitcast();
            return [
                S::f32s::from_bits(pairs << 16),
                S::f32s::from_bits(pairs & 0xffff_0000),
            ];
        }
        let (first, second) = values.split_at(S::f32s::LEN);
        [Self::load(simd, first), Self::load(simd, second)]
    }
}

impl Lane for f32 {
    #[inline(always)]
    fn get(self) -> f32 {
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
    fn get(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << 16)
    }
}

impl Lane for f16 {
    #[inline(always)]
    fn get(self) -> f32 {
        self.to_f32()
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[Self]) -> S::f32s {
        fearless_simd::kernel!(
            #[inline(always)]
            fn convert(avx2: Avx2, halves: [u16; 8]) -> [f32; 8] {
                bytemuck::cast(core::arch::x86_64::_mm256_cvtph_ps(bytemuck::cast(halves)))
            }
        );
        let mut vector = S::f32s::splat(simd, 0.0);
        match simd.level().as_avx2() {
            Some(avx2) => {
                for (out, halves) in vector
                    .as_mut_slice()
                    .as_chunks_mut()
                    .0
                    .iter_mut()
                    .zip(values.as_chunks::<8>().0)
                {
                    *out = convert(avx2, halves.map(f16::to_bits));
                }
            }
            None => vector
                .as_mut_slice()
                .iter_mut()
                .zip(values)
                .for_each(|(lane, value)| *lane = value.get()),
        }
        vector
    }
}

/// A block in a form that the vector kernel takes.
#[derive(Clone, Copy)]
pub(super) enum Lanes<'a> {
    F32(&'a [f32]),
    BF16(&'a [bf16]),
    F16(&'a [f16]),
}

impl<'a> Lanes<'a> {
    /// Other narrow dtypes are widened into `room` first. `None` for a dtype that `f32` cannot hold.
    pub fn of(level: Level, block: Elements<'a>, room: &'a mut [f32]) -> Option<Self> {
        match block.dtype {
            Dtype::BF16 => Some(Self::BF16(bytemuck::cast_slice(block.bytes))),
            Dtype::F16 if converts_halves(level) => {
                Some(Self::F16(bytemuck::cast_slice(block.bytes)))
            }
            _ => block.exact_f32(room).map(Self::F32),
        }
    }
}

#[cfg(target_arch = "x86_64")]
fn converts_halves(level: Level) -> bool {
    level.as_avx2().is_some()
}

#[cfg(not(target_arch = "x86_64"))]
fn converts_halves(_: Level) -> bool {
    false
}

/// Converts a slice. On x86 `half` makes a call for every eight values, which costs more than they do.
pub(super) fn widen_halves(values: &[f16], out: &mut [f32]) {
    #[inline(always)]
    fn whole_vectors<S: Simd>(simd: S, values: &[f16], out: &mut [f32]) -> usize {
        let vectors = values
            .chunks_exact(S::f32s::LEN)
            .zip(out.chunks_exact_mut(S::f32s::LEN));
        vectors.for_each(
            #[inline(always)]
            |(values, out)| f16::load(simd, values).store_slice(out),
        );
        values.len() - values.len() % S::f32s::LEN
    }
    let done = if converts_halves(level()) {
        dispatch!(level(), simd => whole_vectors(simd, values, out))
    } else {
        0
    };
    values[done..].convert_to_f32_slice(&mut out[done..]);
}

/// Evaluates `$body` with `$values` bound to the block's slice, whatever its type.
macro_rules! with_lanes {
    ($lanes:expr, |$values:ident| $body:expr) => {
        match $lanes {
            Lanes::F32($values) => $body,
            Lanes::BF16($values) => $body,
            Lanes::F16($values) => $body,
        }
    };
}
pub(super) use with_lanes;
