//! One tile, in bands that the threads which are waiting for it gather between them.
//!
//! A tile is cut along the axis whose indices lie farthest apart in the source, so no read of the
//! source is the shorter for it. Seen as a matrix, the tile is then its bands side by side.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use super::axis::{Axis, element_count, row_major};
use super::gather::{STAGE_BYTES, gather};
use crate::error::Result;
use crate::view::{Buffer, View, pieces};

/// A band is this large at most, unless one index of its axis is larger.
const BAND_BYTES: usize = STAGE_BYTES as usize;
/// Enough for the largest tile. Fresh memory costs more to map than to fill.
const MAX_SPARE_BANDS: usize = 128;

/// Buffers of [`BAND_BYTES`]. Threads share them, since one may free what the others filled.
static SPARE_BANDS: Mutex<Vec<Buffer>> = Mutex::new(Vec::new());

pub(super) struct Bands {
    source: View,
    /// Where the tile's first element lies in the source.
    offset: u64,
    /// Of the whole tile, in the view's order.
    axes: Vec<Axis>,
    band_axis: usize,
    /// How many indices of that axis a band has. The last may have fewer.
    band_indices: u64,
    bands: Vec<OnceLock<Result<Buffer>>>,
    /// How many bands some thread has set out to gather.
    claimed: AtomicUsize,
}

impl Bands {
    /// Nothing is read yet. The target strides of `axes` must be row-major.
    pub fn new(source: View, offset: u64, axes: Vec<Axis>) -> Self {
        let reach = |&index: &usize| (axes[index].len > 1, axes[index].source_stride);
        let band_axis = (0..axes.len()).max_by_key(reach).unwrap_or(0);
        let len = axes[band_axis].len;
        let bytes_per_index = element_count(&axes) / len * source.dtype().size() as u64;
        let band_indices = (BAND_BYTES as u64 / bytes_per_index).max(1);
        let count = len.div_ceil(band_indices);
        Self {
            source,
            offset,
            axes,
            band_axis,
            band_indices,
            bands: (0..count).map(|_| OnceLock::new()).collect(),
            claimed: AtomicUsize::new(0),
        }
    }

    /// Fills `out` with the tile's elements from `start` on.
    pub fn read(&self, start: u64, out: &mut [u8]) -> Result<()> {
        self.help_to_gather();
        let size = self.source.dtype().size();
        let axis = self.axes[self.band_axis];
        let columns = axis.len * axis.target_stride;
        let band_columns = self.band_indices * axis.target_stride;
        for row in pieces(start, out.len() / size, columns) {
            let row_out = &mut out[row.range().start * size..];
            for part in pieces(row.column, row.len, band_columns) {
                let index = part.row;
                let band = self.band(index as usize).as_ref().map_err(Clone::clone)?;
                let width = self.indices_in(index) * axis.target_stride;
                let position = (row.row * width + part.column) as usize;
                let bytes = &band[position * size..][..part.len * size];
                row_out[part.range().start * size..][..bytes.len()].copy_from_slice(bytes);
            }
        }
        Ok(())
    }

    /// Gathers bands until each has been claimed by some thread.
    fn help_to_gather(&self) {
        while self.claimed.load(Relaxed) < self.bands.len() {
            let index = self.claimed.fetch_add(1, Relaxed);
            if index < self.bands.len() {
                self.band(index);
            }
        }
    }

    /// Waits for it, if another thread is gathering it.
    fn band(&self, index: usize) -> &Result<Buffer> {
        self.bands[index].get_or_init(|| self.gather_band(index as u64))
    }

    fn indices_in(&self, band: u64) -> u64 {
        let left = self.axes[self.band_axis].len - band * self.band_indices;
        left.min(self.band_indices)
    }

    fn gather_band(&self, band: u64) -> Result<Buffer> {
        let mut axes = self.axes.clone();
        axes[self.band_axis].len = self.indices_in(band);
        let shape: Vec<u64> = axes.iter().map(|axis| axis.len).collect();
        for (axis, stride) in axes.iter_mut().zip(row_major(&shape)) {
            axis.target_stride = stride;
        }
        let offset = self.offset + band * self.band_indices * axes[self.band_axis].source_stride;
        let len = element_count(&axes) as usize * self.source.dtype().size();

        let mut buffer = buffer_of_at_least(len);
        gather(&self.source, offset, axes, &mut buffer[..len])?;
        Ok(buffer)
    }
}

impl Drop for Bands {
    fn drop(&mut self) {
        let Ok(mut spare) = SPARE_BANDS.lock() else {
            return;
        };
        for band in self.bands.drain(..) {
            if let Some(Ok(buffer)) = band.into_inner()
                && buffer.len() == BAND_BYTES
                && spare.len() < MAX_SPARE_BANDS
            {
                spare.push(buffer);
            }
        }
    }
}

fn buffer_of_at_least(len: usize) -> Buffer {
    if len > BAND_BYTES {
        return Buffer::new(len);
    }
    let spare = SPARE_BANDS.lock().expect("no reader panics").pop();
    spare.unwrap_or_else(|| Buffer::fresh(BAND_BYTES))
}
