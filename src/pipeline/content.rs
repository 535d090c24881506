//! Compares and hashes runs of values by what they are, whatever dtype they are stored in.

use std::ops::Range;

use twox_hash::XxHash3_128;

use crate::error::Result;
use crate::kernel::{self, Elements};
use crate::view::{Buffer, View};

/// Elements in one read: 128 KiB as `f32`, which stays in the L2 cache.
pub(super) const CHUNK_ELEMENTS: usize = 1 << 15;

/// Some consecutive elements, as a view's `take` wants them.
#[derive(Clone, Copy)]
pub(super) struct Chunk {
    pub start: u64,
    pub count: usize,
}

/// Cuts a range of elements into chunks of `size`. The last may be shorter.
pub(super) fn chunks(elements: Range<u64>, size: usize) -> impl Iterator<Item = Chunk> {
    let end = elements.end;
    elements.step_by(size).map(move |start| Chunk {
        start,
        count: (end - start).min(size as u64) as usize,
    })
}

/// `count` elements of a view, from `start` on.
#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    pub view: &'a View,
    pub start: u64,
    pub count: u64,
}

impl<'a> Run<'a> {
    /// The first `count` elements of a view.
    pub fn first(view: &'a View, count: u64) -> Self {
        Self {
            view,
            start: 0,
            count,
        }
    }

    /// Whether it holds the same values as `other`. NaN equals NaN, and −0 equals 0.
    pub fn equals(self, other: Run) -> Result<bool> {
        if self.count != other.count {
            return Ok(false);
        }
        for Chunk { start, count } in chunks(0..self.count, CHUNK_ELEMENTS) {
            let own_buffer = self.view.take(self.start + start, count)?;
            let other_buffer = other.view.take(other.start + start, count)?;
            let own = self.view.elements(&own_buffer);
            let others = other.view.elements(&other_buffer);
            // Equal bytes settle it without any arithmetic.
            if own != others
                && kernel::compare(own, others, 0, None, None)
                    .difference
                    .changed
                    > 0
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A hash that equal runs share. It is for shortlists: [`Self::equals`] has the last word.
    pub fn hash(self) -> Result<u128> {
        let mut hash = 0u128;
        for Chunk { start, count } in chunks(0..self.count, CHUNK_ELEMENTS) {
            let words = hashable(self.view, self.start + start, count)?;
            hash = hash.rotate_left(1) ^ XxHash3_128::oneshot_with_seed(start, &words);
        }
        Ok(hash)
    }
}

/// Four bytes for each of `count` values, which are equal for equal values.
///
/// They are the value as an `f32`, with one zero and one NaN.
pub(super) fn hashable(view: &View, start: u64, count: usize) -> Result<Buffer> {
    let mut buffer = view.take_f32(start, count)?;
    let values = buffer.cast_mut::<f32>();
    for value in values.iter_mut() {
        // Adding 0 turns −0 into 0.
        *value = if value.is_nan() {
            f32::NAN
        } else {
            *value + 0.0
        };
    }
    if Elements::fits_f32(view.dtype()) {
        return Ok(buffer);
    }

    // What `f32` cannot hold is mixed in, or wide values that are close would all hash alike.
    let wide = view.take(start, count)?;
    for (value, number) in values.iter_mut().zip(view.elements(&wide).numbers()) {
        if number.is_finite() {
            let lost = (number.re - f64::from(*value)) + number.rest + number.im + 0.0;
            let [low, high]: [u32; 2] = bytemuck::cast(lost);
            *value = f32::from_bits(value.to_bits() ^ low ^ high);
        }
    }
    Ok(buffer)
}
