//! The exact part of the vector kernel: extremes, zeros and equal positions.
//!
//! Each function takes whole vectors of 16-bit lanes. A result is meaningless if an element is not
//! finite, which the sums tell.

use fearless_simd::{Simd, prelude::*};

use super::lanes::Lane;

#[derive(Clone, Copy)]
pub(super) struct Marks {
    pub min: f32,
    pub max: f32,
    pub zeros: u64,
}

/// 16-bit floats are taken as integers, twice as many to a vector.
#[inline(always)]
pub(super) fn marks<S: Simd, T: Lane>(simd: S, values: &[T]) -> Marks {
    if size_of::<T>() == 2
        && let Some(marks) = of_halves(simd, values)
    {
        return marks;
    }
    let infinity = S::f32s::splat(simd, f32::INFINITY);
    let (mut min, mut max, mut zeros) = (infinity, -infinity, S::i32s::splat(simd, 0));
    for vector in values.chunks_exact(S::f32s::LEN) {
        let vector = T::load(simd, vector);
        (min, max) = (min.min(vector), max.max(vector));
        zeros -= vector.simd_eq(0.0).to_vector();
    }
    Marks {
        min: min.reduce_min(),
        max: max.reduce_max(),
        zeros: zeros.reduce_sum() as u64,
    }
}

/// Floats of one sign order as their bits do. So the greatest signed integer is the greatest
/// positive float, and the greatest unsigned one the least negative. `None` if a sign is missing.
#[inline(always)]
fn of_halves<S: Simd, T: Lane>(simd: S, values: &[T]) -> Option<Marks> {
    let (mut signed, mut unsigned, mut zeros) = (
        S::i16s::splat(simd, -1),
        S::u16s::splat(simd, 0),
        S::i16s::splat(simd, 0),
    );
    for vector in bytemuck::cast_slice::<T, u16>(values).chunks_exact(S::u16s::LEN) {
        let bits = S::u16s::from_slice(simd, vector);
        (signed, unsigned) = (signed.max(bits.cast_signed()), unsigned.max(bits));
        zeros -= (bits + bits).simd_eq(0).to_vector();
    }
    let (positive, negative) = (
        u16::try_from(signed.reduce_max()).ok()?,
        unsigned.reduce_max(),
    );
    let value = |bits: u16| bytemuck::pod_read_unaligned::<T>(&bits.to_le_bytes()).get();
    (negative >= 0x8000).then(|| Marks {
        min: value(negative),
        max: value(positive),
        zeros: zeros.reduce_sum() as u64,
    })
}

/// How many positions are equal. With `by_bits` the sides are one 16-bit dtype, and not both have zeros.
#[inline(always)]
pub(super) fn equal<S: Simd, X: Lane, Y: Lane>(
    simd: S,
    before: &[X],
    after: &[Y],
    by_bits: bool,
) -> u64 {
    if by_bits {
        let (xs, ys) = (
            bytemuck::cast_slice::<X, u16>(before),
            bytemuck::cast_slice::<Y, u16>(after),
        );
        let mut count = S::i16s::splat(simd, 0);
        for (x, y) in xs
            .chunks_exact(S::u16s::LEN)
            .zip(ys.chunks_exact(S::u16s::LEN))
        {
            count -= S::u16s::from_slice(simd, x)
                .simd_eq(S::u16s::from_slice(simd, y))
                .to_vector();
        }
        return count.reduce_sum() as u64;
    }
    let mut count = S::i32s::splat(simd, 0);
    for (x, y) in before
        .chunks_exact(S::f32s::LEN)
        .zip(after.chunks_exact(S::f32s::LEN))
    {
        count -= X::load(simd, x).simd_eq(Y::load(simd, y)).to_vector();
    }
    count.reduce_sum() as u64
}
