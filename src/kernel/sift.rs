//! Moves the few elements of a block that are NaN or infinite to its end, so that the fastest kernel
//! can take the rest. The new order depends on the block alone, so every run gives the same sums.

use std::cell::RefCell;

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{Level, Simd, dispatch, prelude::*, u16x32, u32x16};

use super::block::{BLOCK, Pair};
use super::elements::Elements;
use crate::catalog::Dtype;

/// How many elements are set apart at the end of a block, so that the rest fills whole vectors. A block
/// with more to move is left to the masked kernel.
const END_LEN: usize = 32;

/// The exponent's bits, which are all set in NaN and infinity, and in no other value.
const BF16_EXPONENT: u16 = 0x7f80;
const F16_EXPONENT: u16 = 0x7c00;
const F32_EXPONENT: u32 = 0x7f80_0000;

/// Memory for a copy of each side of a block.
#[repr(C, align(64))]
pub(super) struct Sieve {
    before: [u32; BLOCK],
    after: [u32; BLOCK],
}

/// A block in another order. Its positions mean nothing.
pub(super) struct Sifted<'a> {
    pub finite: Pair<'a>,
    /// The last [`END_LEN`] elements, among which are all that are not finite.
    pub end: Pair<'a>,
    /// The position in its tensor of each side's first NaN or infinity.
    pub first_in_before: Option<u64>,
    pub first_in_after: Option<u64>,
}

/// Lends this thread's sieve. `work` must not ask for it again.
pub(super) fn with_sieve<T>(work: impl FnOnce(&mut Sieve) -> T) -> T {
    thread_local! {
        static SIEVE: RefCell<Box<Sieve>> = RefCell::new(Box::new(Sieve {
            before: [0; BLOCK],
            after: [0; BLOCK],
        }));
    }
    SIEVE.with_borrow_mut(|sieve| work(sieve))
}

impl Sieve {
    /// `None` unless it is a whole block of the usual floats, with few to move.
    pub fn sift<'a>(&'a mut self, level: Level, block: Pair<'a>) -> Option<Sifted<'a>> {
        if block.before.len() != BLOCK {
            return None;
        }
        let in_before = nonfinite_indices(level, block.before)?;
        let in_after = nonfinite_indices(level, block.after)?;
        let position = |&index: &usize| block.start + index as u64;
        let first_in_before = in_before.first().map(position);
        let first_in_after = in_after.first().map(position);

        let mut indices = [in_before, in_after].concat();
        indices.sort_unstable();
        indices.dedup();
        if indices.len() > END_LEN {
            return None;
        }
        let [before_finite, before_end] = move_to_end(block.before, &indices, &mut self.before);
        let [after_finite, after_end] = move_to_end(block.after, &indices, &mut self.after);
        let pair = |before, after| Pair {
            before,
            after,
            start: block.start,
        };
        Some(Sifted {
            finite: pair(before_finite, after_finite),
            end: pair(before_end, after_end),
            first_in_before,
            first_in_after,
        })
    }
}

/// The indices of a side's NaNs and infinities, in order. `None` if they are too many, or its dtype is another.
fn nonfinite_indices(level: Level, side: Elements) -> Option<Vec<usize>> {
    dispatch!(level, simd => match side.dtype {
        Dtype::BF16 => indices_with_bits(simd, cast_slice(side.bytes), u16x32::splat(simd, BF16_EXPONENT)),
        Dtype::F16 => indices_with_bits(simd, cast_slice(side.bytes), u16x32::splat(simd, F16_EXPONENT)),
        Dtype::F32 => indices_with_bits(simd, cast_slice(side.bytes), u32x16::splat(simd, F32_EXPONENT)),
        _ => None,
    })
}

/// The indices of the words that have all the bits of `mask`.
#[inline(always)]
fn indices_with_bits<S: Simd, V: SimdInt<S>>(
    simd: S,
    words: &[V::Element],
    mask: V,
) -> Option<Vec<usize>> {
    let mut indices = Vec::new();
    for (number, chunk) in words.chunks_exact(V::LEN).enumerate() {
        let mut lanes = (V::from_slice(simd, chunk) & mask)
            .simd_eq(mask)
            .to_bitmask();
        while lanes != 0 {
            indices.push(number * V::LEN + lanes.trailing_zeros() as usize);
            lanes &= lanes - 1;
            if indices.len() > END_LEN {
                return None;
            }
        }
    }
    Some(indices)
}

/// Copies `side` to `room`, with the elements at the sorted `indices` among its last [`END_LEN`].
/// Returns what is before those, and then those.
fn move_to_end<'a>(
    side: Elements<'a>,
    indices: &[usize],
    room: &'a mut [u32],
) -> [Elements<'a>; 2] {
    let size = side.dtype.size();
    let bytes = &mut cast_slice_mut(room)[..side.bytes.len()];
    bytes.copy_from_slice(side.bytes);
    // From the back, so that the place which each takes is never that of one still to move.
    for (moved, &index) in indices.iter().rev().enumerate() {
        let place = BLOCK - 1 - moved;
        for byte in 0..size {
            bytes.swap(index * size + byte, place * size + byte);
        }
    }
    let (finite, end) = bytes.split_at((BLOCK - END_LEN) * size);
    [finite, end].map(|bytes| Elements { bytes, ..side })
}
