//! Hashes values, and not their bytes: two tensors hash alike just if a comparison finds them equal.

use bytemuck::{bytes_of, cast_slice};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

use super::BLOCK;
use crate::kernel::Number;

/// The one NaN that stands for all. Rust does not promise the bits of its own constants.
const NAN_F32: f32 = f32::from_bits(0x7fc0_0000);
const NAN_F64: f64 = f64::from_bits(0x7ff8_0000_0000_0000);

/// Each is a sum of hashes that are seeded by their positions, so that parts merge in any order.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hashes {
    pub values: u128,
    /// Of the NaN and infinite elements alone. It tells whether they stayed while others changed.
    pub nonfinite: u128,
}

impl Hashes {
    pub(super) fn merge(&mut self, other: Self) {
        self.values = self.values.wrapping_add(other.values);
        self.nonfinite = self.nonfinite.wrapping_add(other.nonfinite);
    }

    /// Adds the block at `index`, which has no −0 and no other NaN than ours.
    pub(super) fn add_floats(&mut self, floats: &[f32], index: u64) {
        add_hash(&mut self.values, cast_slice(floats), index);
    }

    /// Adds the block at `index`. It is hashed as `f32`s if that loses nothing, whatever its dtype.
    pub(super) fn add_numbers(&mut self, numbers: &[Number], index: u64) {
        let floats: Option<Vec<f32>> = numbers.iter().copied().map(as_float).collect();
        match floats {
            Some(floats) => self.add_floats(&floats, index),
            None => {
                let triples: Vec<[f64; 3]> = numbers.iter().copied().map(as_triple).collect();
                add_hash(&mut self.values, cast_slice(&triples), index);
            }
        }
        for (position, &number) in (index * BLOCK as u64..).zip(numbers) {
            if !number.is_finite() {
                add_hash(&mut self.nonfinite, bytes_of(&as_triple(number)), position);
            }
        }
    }
}

fn add_hash(sum: &mut u128, bytes: &[u8], seed: u64) {
    *sum = sum.wrapping_add(XxHash3_128::oneshot_with_seed(seed, bytes));
}

/// Turns each −0 into 0, which is what adding 0 does.
#[inline(always)]
pub(super) fn unify_zeros(floats: &mut [f32]) {
    for float in floats {
        *float += 0.0;
    }
}

/// `None` if no `f32` has its value.
fn as_float(number: Number) -> Option<f32> {
    if number.is_nan() {
        return Some(NAN_F32);
    }
    let float = number.re as f32;
    (Number::real(float) == number).then_some(float + 0.0)
}

fn as_triple(number: Number) -> [f64; 3] {
    if number.is_nan() {
        return [NAN_F64, 0.0, 0.0];
    }
    [number.re + 0.0, number.im + 0.0, number.rest + 0.0]
}
