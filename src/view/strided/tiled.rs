//! A strided view that is read a tile at a time.

use super::axis::{Axis, source_span};
use super::bands::Bands;
use super::gather::{GAP_BYTES, STAGE_BYTES, stride_across_read_gaps};
use crate::catalog::Dtype;
use crate::error::Result;
use crate::view::{Memo, Served, Values, View};

/// The usual limit on a tile. Each reading thread holds a few.
const TILE_BYTES: u64 = 8 << 20;
/// The limit on a tile of very long rows.
const LARGE_TILE_BYTES: u64 = 16 << 20;
/// The larger limit holds where the usual one would shorten the reads of the source more than this many times.
const MAX_READ_SHORTENING: u64 = 4;
/// A remote store keeps this much of what has been read, without being told to.
const REREAD_UNANNOUNCED_BYTES: u64 = 8 << 20;
/// More passes than this are not announced. They only have to outnumber the tiles that threads
/// gather at one time, so that the store does not let go of the source during the first.
const MAX_ANNOUNCED_PASSES: u64 = 64;

/// A tile is consecutive elements of the view: one index of each axis before `cut_axis`, up to `tile_indices`
/// indices of that one, and all of the rest.
pub(super) struct Tiled {
    source: View,
    /// Where the view's first element lies in the source.
    offset: u64,
    /// In the view's order, so that the target strides are row-major.
    axes: Vec<Axis>,
    cut_axis: usize,
    tile_indices: u64,
    tiles: Memo<Bands>,
}

/// The place of one tile.
#[derive(Clone, Copy)]
struct Tile {
    /// The position of its first element in the view.
    start: u64,
    /// How many elements it holds.
    len: u64,
}

impl Tiled {
    /// There must be at least one axis, and none of length 0.
    pub fn new(source: View, offset: u64, axes: Vec<Axis>) -> Self {
        let size = source.dtype().size() as u64;
        let tile_len = tile_bytes(&axes, size) / size;
        let cut_axis = axes
            .iter()
            .position(|axis| axis.target_stride <= tile_len)
            .unwrap_or(axes.len() - 1);
        let cut = axes[cut_axis];
        Self {
            source,
            offset,
            axes,
            cut_axis,
            tile_indices: (tile_len / cut.target_stride).min(cut.len),
            tiles: Memo::new(),
        }
    }

    fn tile_holding(&self, position: u64) -> Tile {
        let cut = self.axes[self.cut_axis];
        let index = index_along(cut, position);
        let index_in_tile = index % self.tile_indices;
        let position_in_tile = index_in_tile * cut.target_stride + position % cut.target_stride;
        // The last tile along the axis may be shorter.
        let first_index = index - index_in_tile;
        let indices = self.tile_indices.min(cut.len - first_index);
        Tile {
            start: position - position_in_tile,
            len: indices * cut.target_stride,
        }
    }

    fn bands_of(&self, tile: Tile) -> Bands {
        let mut offset = self.offset;
        for &axis in &self.axes[..=self.cut_axis] {
            offset += index_along(axis, tile.start) * axis.source_stride;
        }
        let mut axes = self.axes[self.cut_axis..].to_vec();
        axes[0].len = tile.len / axes[0].target_stride;
        Bands::new(self.source.clone(), offset, axes)
    }

    /// How many times over a large source is read.
    ///
    /// As a rule each element is read once, for its own tile. But where the source's rows are
    /// short, each tile reads them whole, with the elements of the other tiles.
    fn passes_over_source(&self) -> u64 {
        let size = self.dtype().size() as u64;
        let mut tile = self.axes[self.cut_axis..].to_vec();
        tile[0].len = self.tile_indices;
        if source_span(&tile) * size <= REREAD_UNANNOUNCED_BYTES {
            return 1;
        }
        let Some(row_stride) = stride_across_read_gaps(tile, size) else {
            return 1;
        };
        let mut passes = 1;
        for (index, axis) in self.axes[..=self.cut_axis].iter().enumerate() {
            let indices_per_tile = if index == self.cut_axis {
                self.tile_indices
            } else {
                1
            };
            if axis.source_stride < row_stride {
                passes *= axis.len.div_ceil(indices_per_tile);
            }
        }
        passes
    }
}

impl Values for Tiled {
    fn dtype(&self) -> &Dtype {
        self.source.dtype()
    }

    fn read(&self, mut start: u64, mut out: &mut [u8]) -> Result<()> {
        let size = self.dtype().size();
        while !out.is_empty() {
            let tile = self.tile_holding(start);
            let skipped = start - tile.start;
            let count = (tile.len - skipped).min((out.len() / size) as u64);
            let build = || Ok(self.bands_of(tile));
            let served = Served {
                now: count,
                in_all: tile.len,
            };
            let bands = self.tiles.get(tile.start, served, build)?;

            let (part, rest) = out.split_at_mut(count as usize * size);
            bands.read(skipped, part)?;
            start += count;
            out = rest;
        }
        Ok(())
    }

    fn announce(&self) {
        for _ in 0..self.passes_over_source().min(MAX_ANNOUNCED_PASSES) {
            self.source.announce();
        }
    }
}

/// The index along `axis` of a position in the view.
fn index_along(axis: Axis, position: u64) -> u64 {
    position / axis.target_stride % axis.len
}

/// The tile is as small as it can be while the source is read in long pieces.
///
/// In a transpose, a tile of k rows of the view takes k adjacent elements from each row of the
/// source. So k is chosen to make those reads long, and the tile then holds k whole rows.
fn tile_bytes(axes: &[Axis], element_size: u64) -> u64 {
    let innermost_in_source = axes
        .iter()
        .filter(|axis| axis.source_stride > 0)
        .min_by_key(|axis| axis.source_stride);
    let Some(axis) = innermost_in_source else {
        return STAGE_BYTES;
    };
    // A read is long once its bytes cost as much as the call itself.
    let read_len = axis.len.min(GAP_BYTES / element_size);
    let bytes_for_long_reads = (axis.target_stride * element_size).saturating_mul(read_len);
    let limit = if bytes_for_long_reads / MAX_READ_SHORTENING > TILE_BYTES {
        LARGE_TILE_BYTES
    } else {
        TILE_BYTES
    };
    bytes_for_long_reads.clamp(STAGE_BYTES, limit)
}
