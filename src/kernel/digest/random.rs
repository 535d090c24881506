//! The sketch's signs and rotations. They are the outputs of SplitMix64 from the seed 0, by number.

use super::BLOCK;

/// The first outputs fill these tables, in this order. Each block takes a run of the first.
static ELEMENT_SIGNS: [f32; 2 * BLOCK] = signs(0);
pub(super) static MIXING_SIGNS: [[f32; BLOCK]; 2] = [signs(2 * BLOCK), signs(3 * BLOCK)];
pub(super) static FOLD_SIGNS: [f32; BLOCK] = signs(4 * BLOCK);
/// The outputs from here on go to the blocks, two to each.
const FIRST_FOR_BLOCKS: u64 = 5 * BLOCK as u64;

#[derive(Clone, Copy)]
pub(super) enum Part {
    Real = 0,
    Imaginary = 1,
}

/// How a block is laid on the buckets.
#[derive(Clone, Copy)]
pub(super) struct Placement {
    pub sign: f32,
    /// The bucket of its first element.
    pub rotation: usize,
    /// One for each element. With the same for all blocks, two of one rotation could cancel whole.
    pub element_signs: &'static [f32],
}

impl Placement {
    pub fn of(block_index: u64, part: Part) -> Self {
        let output = split_mix(FIRST_FOR_BLOCKS + 2 * block_index + part as u64);
        let rotation = output % BLOCK as u64;
        let first_sign = output / BLOCK as u64 % BLOCK as u64;
        Self {
            sign: sign_of(output),
            rotation: rotation as usize,
            element_signs: &ELEMENT_SIGNS[first_sign as usize..][..BLOCK],
        }
    }
}

const fn signs<const LEN: usize>(first_output: usize) -> [f32; LEN] {
    let mut signs = [0.0; LEN];
    let mut index = 0;
    while index < LEN {
        signs[index] = sign_of(split_mix((first_output + index) as u64));
        index += 1;
    }
    signs
}

/// −1 if the top bit is set.
const fn sign_of(output: u64) -> f32 {
    if output.cast_signed() < 0 { -1.0 } else { 1.0 }
}

/// The generator's output with this number, counted from 0. The constants are its own.
const fn split_mix(number: u64) -> u64 {
    let mut bits = (number + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
