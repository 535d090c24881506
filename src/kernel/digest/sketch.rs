//! A linear map from a tensor to 256 numbers that keeps its norm, nearly.
//!
//! It has two stages. Each block is added into 4096 buckets, with random signs and a random rotation,
//! which costs one addition for each element. The buckets are then mixed and folded down. Going
//! straight to 256 buckets would let two changed elements cancel 16 times as often.

use super::BLOCK;
use super::random::{FOLD_SIGNS, MIXING_SIGNS, Part, Placement};
use crate::catalog::Dtype;
use crate::kernel::{Number, vectorized};

/// As many `f32`s as fit a tensor's 2 KB, in Base64, beside its name and statistics.
pub(super) const SKETCH_LEN: usize = 256;

/// How many numbers a tensor's sketch has. Where that is below 256, they are its own values.
pub(crate) fn sketch_len(dtype: &Dtype, count: u64) -> usize {
    if dtype.is_complex() {
        return SKETCH_LEN;
    }
    count.min(SKETCH_LEN as u64) as usize
}

/// NaN and infinity count as 0.
pub(super) enum Sketcher {
    Values(Vec<f64>),
    Buckets(Vec<f64>),
}

impl Sketcher {
    pub fn new(dtype: &Dtype, count: u64) -> Self {
        if sketch_len(dtype, count) < SKETCH_LEN {
            Self::Values(Vec::new())
        } else {
            Self::Buckets(vec![0.0; BLOCK])
        }
    }

    /// Adds the block at `index`, whose elements are finite.
    #[inline(always)]
    pub fn add_floats(&mut self, floats: &[f32], index: u64) {
        match self {
            Self::Values(values) => values.extend(floats.iter().copied().map(f64::from)),
            Self::Buckets(buckets) => scatter(floats, Placement::of(index, Part::Real), buckets),
        }
    }

    pub fn add_numbers(&mut self, numbers: &[Number], index: u64) {
        let finite_parts = |part: fn(&Number) -> f64| -> Vec<f64> {
            let or_zero = |number: &Number| {
                if number.is_finite() {
                    part(number)
                } else {
                    0.0
                }
            };
            numbers.iter().map(or_zero).collect()
        };
        let reals = finite_parts(|number| number.re);
        match self {
            Self::Values(values) => values.extend(reals),
            Self::Buckets(buckets) => {
                let imaginaries = finite_parts(|number| number.im);
                scatter(&reals, Placement::of(index, Part::Real), buckets);
                scatter(&imaginaries, Placement::of(index, Part::Imaginary), buckets);
            }
        }
    }

    pub fn finish(self) -> Vec<f64> {
        match self {
            Self::Values(values) => values,
            Self::Buckets(buckets) => mix_and_fold(buckets),
        }
    }
}

/// Adds element j, with its sign and the block's, into bucket (j + rotation) mod 4096.
#[inline(always)]
fn scatter<T: Copy + Into<f64>>(block: &[T], placement: Placement, buckets: &mut [f64]) {
    let unwrapped_len = block.len().min(BLOCK - placement.rotation);
    let (unwrapped, wrapped) = block.split_at(unwrapped_len);
    let (unwrapped_signs, wrapped_signs) = placement.element_signs.split_at(unwrapped_len);
    let (early_buckets, late_buckets) = buckets.split_at_mut(placement.rotation);
    add_signed(unwrapped, unwrapped_signs, placement.sign, late_buckets);
    add_signed(wrapped, wrapped_signs, placement.sign, early_buckets);
}

#[inline(always)]
fn add_signed<T: Copy + Into<f64>>(values: &[T], signs: &[f32], factor: f32, sums: &mut [f64]) {
    for ((sum, &value), &sign) in sums.iter_mut().zip(values).zip(signs) {
        *sum += value.into() * f64::from(sign * factor);
    }
}

/// Mixing spreads each bucket over all, so that the fold treats a sparse change like a dense one.
/// After a single round, a change to a few adjacent buckets would still repeat with the fold's period.
fn mix_and_fold(mut buckets: Vec<f64>) -> Vec<f64> {
    for signs in &MIXING_SIGNS {
        for (bucket, &sign) in buckets.iter_mut().zip(signs) {
            *bucket *= f64::from(sign);
        }
        vectorized(
            #[inline(always)]
            || walsh_hadamard(&mut buckets),
        );
    }

    // Each of the two transforms multiplies the norm by the root of its length.
    let scale = (BLOCK as f32).recip();
    let mut sketch = vec![0.0; SKETCH_LEN];
    for (run, signs) in buckets
        .chunks(SKETCH_LEN)
        .zip(FOLD_SIGNS.chunks(SKETCH_LEN))
    {
        add_signed(run, signs, scale, &mut sketch);
    }
    sketch
}

/// In place, in Sylvester's order and without scaling. The length is a power of two, from 8 on.
#[inline(always)]
fn walsh_hadamard(values: &mut [f64]) {
    // The first three steps stay within eight values, and are unrolled for those.
    for eight in values.as_chunks_mut::<8>().0 {
        butterflies(eight, 1);
        butterflies(eight, 2);
        butterflies(eight, 4);
    }
    for step in 3..values.len().ilog2() {
        butterflies(values, 1 << step);
    }
}

/// Replaces each two values that are `distance` apart by their sum and their difference.
#[inline(always)]
fn butterflies(values: &mut [f64], distance: usize) {
    for group in values.chunks_exact_mut(2 * distance) {
        let (firsts, seconds) = group.split_at_mut(distance);
        for (first, second) in firsts.iter_mut().zip(seconds) {
            let difference = *first - *second;
            *first += *second;
            *second = difference;
        }
    }
}
