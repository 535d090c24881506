//! "Elements i..j of this tensor", whether they are stored or computed from other tensors.
//!
//! Views stack, and later stages cannot tell them from stored tensors. A view knows neither its
//! shape nor its length: its caller must keep every read within the tensor.

mod assembled;
mod buffer;
mod concatenated;
mod difference;
mod joined;
mod lookup;
mod map;
mod memo;
mod packed;
mod pieces;
mod rearrange;
mod reversed;
mod sliced;
mod stored;
mod strided;

use std::ops::Range;
use std::sync::Arc;

use bytemuck::cast_slice_mut;

pub(crate) use assembled::{BadCover, Block, Region, assembled, shape_of};
pub(crate) use buffer::Buffer;
pub(crate) use concatenated::{Shaped, concatenated};
pub(crate) use difference::{Differences, both_minus, minus, zeros};
pub(crate) use joined::Segment;
pub(crate) use lookup::{lookup, lookup_in};
pub(crate) use map::{as_f32, byte_swapped, derived, map_bytes, map_floats, rounded, scaled};
pub(crate) use memo::{Memo, Served};
pub(crate) use packed::{NibbleOrder, Packing, unpacked};
pub(crate) use pieces::{Piece, pieces};
pub(crate) use rearrange::Rearrange;
pub(crate) use reversed::reversed;
pub(crate) use sliced::sliced;
#[cfg(test)]
pub(crate) use stored::of;
pub(crate) use stored::stored;
pub(crate) use strided::{row_major, strided, transposed};

use crate::catalog::Dtype;
use crate::error::Result;
use crate::kernel::{Elements, vectorized};

/// A tensor's elements in row-major order.
pub(crate) trait Values: Send + Sync {
    /// The plain dtype, of 8 bits or more, in which elements are delivered.
    fn dtype(&self) -> &Dtype;

    /// Fills `out`, which is aligned for the dtype, with the elements from position `start` on.
    fn read(&self, start: u64, out: &mut [u8]) -> Result<()>;

    /// Tells the stores underneath that these values are next to be read.
    fn announce(&self);

    /// As [`Self::announce`], for some of the elements. A view that cannot tell where those lie
    /// announces all.
    fn announce_part(&self, _elements: Range<u64>) {
        self.announce();
    }
}

/// Values that threads and other views can share.
pub(crate) type View = Arc<dyn Values>;

impl dyn Values {
    /// `count` elements as they are delivered.
    pub fn take(&self, start: u64, count: usize) -> Result<Buffer> {
        let mut buffer = Buffer::new(count * self.dtype().size());
        self.read(start, &mut buffer)?;
        Ok(buffer)
    }

    /// Labels bytes that were read from this view with its dtype.
    pub fn elements<'a>(&'a self, bytes: &'a [u8]) -> Elements<'a> {
        Elements {
            dtype: self.dtype(),
            bytes,
        }
    }

    /// As [`Values::read`], converting as [`Elements::write_f32`] does.
    pub fn read_f32(&self, start: u64, out: &mut [f32]) -> Result<()> {
        if *self.dtype() == Dtype::F32 {
            return self.read(start, cast_slice_mut(out));
        }
        let bytes = self.take(start, out.len())?;
        self.elements(&bytes).write_f32(out);
        Ok(())
    }

    /// `count` elements as `f32`.
    pub fn take_f32(&self, start: u64, count: usize) -> Result<Buffer> {
        let mut buffer = Buffer::new(count * size_of::<f32>());
        self.read_f32(start, buffer.cast_mut())?;
        Ok(buffer)
    }

    /// `count` real elements as `f64`.
    pub fn take_f64(&self, start: u64, count: usize) -> Result<Buffer> {
        let mut buffer = Buffer::new(count * size_of::<f64>());
        let out = buffer.cast_mut::<f64>();
        if Elements::fits_f32(self.dtype()) {
            let floats = self.take_f32(start, count)?;
            vectorized(
                #[inline(always)]
                || {
                    for (value, &float) in out.iter_mut().zip(floats.cast::<f32>()) {
                        *value = float.into();
                    }
                },
            );
        } else {
            let bytes = self.take(start, count)?;
            for (value, number) in out.iter_mut().zip(self.elements(&bytes).numbers()) {
                *value = number.re;
            }
        }
        Ok(buffer)
    }
}
