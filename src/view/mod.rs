//! "Elements i..j of this tensor", whether they are stored or computed from other tensors.
//!
//! Views stack, and later stages cannot tell them from stored tensors.

mod buffer;
mod map;
mod memo;
mod packed;
mod stored;
mod strided;

use std::sync::Arc;

pub(crate) use buffer::Buffer;
pub(crate) use map::{byte_swapped, derived, map_bytes, map_floats, rounded};
pub(crate) use memo::Memo;
pub(crate) use packed::{Packing, lookup, lookup_in, unpacked};
pub(crate) use stored::stored;
pub(crate) use strided::{row_major, strided, transposed};

use crate::catalog::Dtype;
use crate::error::Result;
use crate::kernel::Elements;

/// A tensor's elements in row-major order.
pub(crate) trait Values: Send + Sync {
    /// The plain dtype, of 8 bits or more, in which elements are delivered.
    fn dtype(&self) -> &Dtype;

    /// Fills `out`, which is aligned for the dtype, with the elements from number `start` on.
    fn read(&self, start: u64, out: &mut [u8]) -> Result<()>;

    /// Tells the stores underneath that these values are next to be read.
    fn announce(&self);
}

pub(crate) type View = Arc<dyn Values>;

impl dyn Values {
    /// `count` elements as they are delivered.
    pub fn take(&self, start: u64, count: usize) -> Result<Buffer> {
        let mut buffer = Buffer::new(count * self.dtype().size());
        self.read(start, &mut buffer)?;
        Ok(buffer)
    }

    pub fn elements<'a>(&'a self, bytes: &'a [u8]) -> Elements<'a> {
        Elements {
            dtype: self.dtype(),
            bytes,
        }
    }

    pub fn read_f32(&self, start: u64, out: &mut [f32]) -> Result<()> {
        if *self.dtype() == Dtype::F32 {
            return self.read(start, bytemuck::cast_slice_mut(out));
        }
        self.elements(&self.take(start, out.len())?).write_f32(out);
        Ok(())
    }

    /// `count` elements as `f32`.
    pub fn take_f32(&self, start: u64, count: usize) -> Result<Buffer> {
        let mut buffer = Buffer::new(count * 4);
        self.read_f32(start, buffer.cast_mut())?;
        Ok(buffer)
    }

    /// `count` real elements as `f64`.
    pub fn take_f64(&self, start: u64, count: usize) -> Result<Buffer> {
        let mut buffer = Buffer::new(count * 8);
        let out = buffer.cast_mut::<f64>().iter_mut();
        if Elements::fits_f32(self.dtype()) {
            out.zip(self.take_f32(start, count)?.cast::<f32>())
                .for_each(|(out, &value)| *out = value.into());
        } else {
            out.zip(self.elements(&self.take(start, count)?).numbers())
                .for_each(|(out, number)| *out = number.re);
        }
        Ok(buffer)
    }
}

/// The part of a run of elements that lies in one row.
#[derive(Clone, Copy)]
pub(crate) struct Piece {
    pub row: u64,
    pub column: u64,
    /// Where the piece starts in the run.
    pub at: usize,
    pub len: usize,
}

/// Cuts `count` elements from `start` at the ends of rows of `columns` elements.
pub(crate) fn pieces(start: u64, count: usize, columns: u64) -> impl Iterator<Item = Piece> {
    let (mut row, mut column, mut at) = (start / columns.max(1), start % columns.max(1), 0);
    std::iter::from_fn(move || {
        let len = (columns - column).min((count - at) as u64) as usize;
        let piece = Piece {
            row,
            column,
            at,
            len,
        };
        (row, column, at) = (row + 1, 0, at + len);
        (len > 0).then_some(piece)
    })
}

/// A view of values in memory.
#[cfg(test)]
pub(crate) fn of<T: bytemuck::Pod>(dtype: Dtype, values: &[T]) -> View {
    let bytes = bytemuck::cast_slice(values).to_vec();
    let len = bytes.len() as u64;
    stored(
        Arc::new(crate::store::Memory {
            name: "test".into(),
            bytes,
        }),
        0..len,
        &dtype,
    )
}
