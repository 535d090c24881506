//! Block scales in the tiled order that cuBLAS multiplies with.
//!
//! The grid is padded to whole tiles of 128 rows by 4 groups, which are stored in row-major order.
//! Within a tile, the scale of row `r` and group `g` is at `r % 32 · 16 + r / 32 · 4 + g`.

use super::shape::Size;
use crate::view::{self, View};

const TILE: Size = Size {
    rows: 128,
    columns: 4,
};
/// A tile is four bands of this many rows, interleaved.
const BAND_ROWS: u64 = 32;
const BANDS: u64 = TILE.rows / BAND_ROWS;

/// The size in which a grid is stored.
pub(super) fn padded(grid: Size) -> Size {
    Size {
        rows: grid.rows.next_multiple_of(TILE.rows),
        columns: grid.columns.next_multiple_of(TILE.columns),
    }
}

/// The grid in row-major order, from `tiled`, which has its padded size.
pub(super) fn untiled(tiled: View, grid: Size) -> View {
    let tiles = grid.in_blocks(TILE);
    let tile_len = TILE.rows * TILE.columns;
    let shape = [tiles.rows, BANDS, BAND_ROWS, tiles.columns, TILE.columns];
    let strides = [
        tiles.columns * tile_len,
        TILE.columns,
        BANDS * TILE.columns,
        tile_len,
        1,
    ];
    let with_padding = view::strided(tiled, 0, &shape, &strides);
    let row_stride = padded(grid).columns;
    view::strided(
        with_padding,
        0,
        &[grid.rows, grid.columns],
        &[row_stride, 1],
    )
}
