//! The exact statistics of one side: its least and greatest values, and how many are zero.
//!
//! A result is meaningless if an element is not finite, which the sums tell.

use bytemuck::{cast_slice, pod_read_unaligned};
use fearless_simd::{Simd, prelude::*};

use crate::kernel::lane::Lane;

/// The sign of a 16-bit float.
const SIGN_BIT: u16 = 1 << 15;

/// The least and the greatest value, with the count of zeros that the same pass takes.
#[derive(Clone, Copy)]
pub(super) struct Extremes {
    pub min: f32,
    pub max: f32,
    pub zeros: u64,
}

impl Extremes {
    /// `values` must fill whole vectors of 16-bit lanes, and be no more than a block.
    #[inline(always)]
    pub fn of<S: Simd, T: Lane>(simd: S, values: &[T]) -> Self {
        if size_of::<T>() == size_of::<u16>()
            && let Some(extremes) = Self::by_bits(simd, values)
        {
            return extremes;
        }
        Self::by_value(simd, values)
    }

    #[inline(always)]
    pub fn add(&mut self, value: f32) {
        self.min = self.min.min(value);
        self.max = self.max.max(value);
        self.zeros += u64::from(value == 0.0);
    }

    #[inline(always)]
    fn by_value<S: Simd, T: Lane>(simd: S, values: &[T]) -> Self {
        let mut min = S::f32s::splat(simd, f32::INFINITY);
        let mut max = S::f32s::splat(simd, f32::NEG_INFINITY);
        let mut zeros = S::i32s::splat(simd, 0);
        for chunk in values.chunks_exact(S::f32s::LEN) {
            let vector = T::load(simd, chunk);
            min = min.min(vector);
            max = max.max(vector);
            zeros -= vector.simd_eq(0.0).to_vector();
        }
        Self {
            min: min.reduce_min(),
            max: max.reduce_max(),
            zeros: zeros.reduce_sum() as u64,
        }
    }

    /// Takes 16-bit floats as integers, twice as many to a vector. `None` if a sign is missing.
    ///
    /// Floats of one sign order as their bits do. So the greatest signed integer is the greatest
    /// positive float, and the greatest unsigned one is the most negative.
    #[inline(always)]
    fn by_bits<S: Simd, T: Lane>(simd: S, values: &[T]) -> Option<Self> {
        let mut signed_max = S::i16s::splat(simd, -1);
        let mut unsigned_max = S::u16s::splat(simd, 0);
        let mut zeros = S::i16s::splat(simd, 0);
        for chunk in cast_slice::<T, u16>(values).chunks_exact(S::u16s::LEN) {
            let bits = S::u16s::from_slice(simd, chunk);
            signed_max = signed_max.max(bits.cast_signed());
            unsigned_max = unsigned_max.max(bits);
            // Doubling shifts the sign out, so that −0 is counted too.
            zeros -= (bits + bits).simd_eq(0).to_vector();
        }
        let max_bits = signed_max.reduce_max().cast_unsigned();
        let min_bits = unsigned_max.reduce_max();
        let has_positive = max_bits & SIGN_BIT == 0;
        let has_negative = min_bits & SIGN_BIT != 0;
        if !has_positive || !has_negative {
            return None;
        }
        Some(Self {
            min: value_of::<T>(min_bits),
            max: value_of::<T>(max_bits),
            zeros: zeros.reduce_sum() as u64,
        })
    }
}

/// The value of a 16-bit float of type `T`.
#[inline(always)]
fn value_of<T: Lane>(bits: u16) -> f32 {
    pod_read_unaligned::<T>(&bits.to_le_bytes()).as_f32()
}
