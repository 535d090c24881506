//! The arithmetic that every scheme shares: `(code − zero) · scale + bias`, block by block.
//!
//! The scales, zero points and biases each form a *grid* in row-major order, with one *cell* for each
//! block of codes. A column of the grid is a *group*.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::cast_slice_mut;
use fearless_simd::{Simd, dispatch, f32x16, prelude::*};

use super::shape::Size;
use crate::catalog::Dtype;
use crate::error::{Error, Result};
use crate::kernel::level;
use crate::view::{Buffer, Piece, Values, View, pieces};

/// Values that are decoded in one step: a vector of AVX-512, or two of AVX2.
const VECTOR_LEN: usize = 16;

/// A matrix of codes, with a grid of scales over it. Blocks at the edges may be partial.
pub(super) struct Affine {
    codes: View,
    columns: u64,
    /// Rows and columns of codes to one scale.
    block: Size,
    /// Cells in a row of the grid.
    groups: u64,
    scales: View,
    pub zeros: Option<View>,
    pub biases: Option<View>,
    /// Taken off every code, as well as its zero point.
    pub code_offset: f32,
    /// Set where groups may not be runs of columns.
    pub group_index: Option<GroupIndex>,
    /// One value that every scale is divided by.
    pub scale_divisor: Option<View>,
}

/// The group of each column: a `g_idx` part.
pub(super) struct GroupIndex {
    /// One `I32` for each column.
    pub groups: View,
    /// The name to blame for a bad one.
    pub name: String,
}

impl Affine {
    /// `code · scale`, for rows of `columns` codes. The public fields add the other terms.
    pub fn new(codes: View, columns: u64, block: Size, scales: View) -> Self {
        let block = block.at_least_one();
        Self {
            codes,
            columns,
            block,
            groups: columns.div_ceil(block.columns),
            scales,
            zeros: None,
            biases: None,
            code_offset: 0.0,
            group_index: None,
            scale_divisor: None,
        }
    }

    pub fn into_view(self) -> View {
        Arc::new(self)
    }
}

impl Values for Affine {
    fn dtype(&self) -> &Dtype {
        &Dtype::F32
    }

    fn read(&self, start: u64, out: &mut [u8]) -> Result<()> {
        let out: &mut [f32] = cast_slice_mut(out);
        if out.is_empty() {
            return Ok(());
        }
        let last = start + out.len() as u64 - 1;
        let buffers = self.read_cells(self.cells_between(start, last))?;
        let group_index = self.read_group_index()?;
        self.codes.read_f32(start, out)?;

        let cells = buffers.cells(self.code_offset);
        let pieces = pieces(start, out.len(), self.columns);
        if let Some(groups) = group_index {
            for piece in pieces {
                self.decode_by_index(piece, &cells, groups.cast(), &mut out[piece.range()]);
            }
            return Ok(());
        }
        dispatch!(level(), simd => for piece in pieces {
            self.decode_runs(simd, piece, &cells, &mut out[piece.range()]);
        });
        Ok(())
    }

    fn announce(&self) {
        for view in [&self.zeros, &self.biases, &self.scale_divisor]
            .into_iter()
            .flatten()
        {
            view.announce();
        }
        if let Some(index) = &self.group_index {
            index.groups.announce();
        }
        self.scales.announce();
        self.codes.announce();
    }
}

impl Affine {
    /// The cell of a group, for a row of codes.
    #[inline(always)]
    fn cell(&self, row: u64, group: u64) -> u64 {
        row / self.block.rows * self.groups + group
    }

    /// A run of cells that covers the codes from position `first` to position `last`.
    fn cells_between(&self, first: u64, last: u64) -> Range<u64> {
        let first_row = first / self.columns;
        let last_row = last / self.columns;
        if first_row == last_row && self.group_index.is_none() {
            let first_group = first % self.columns / self.block.columns;
            let last_group = last % self.columns / self.block.columns;
            return self.cell(first_row, first_group)..self.cell(last_row, last_group) + 1;
        }
        self.cell(first_row, 0)..self.cell(last_row, 0) + self.groups
    }

    fn read_cells(&self, cells: Range<u64>) -> Result<CellBuffers> {
        let read = |grid: &View| grid.take_f32(cells.start, (cells.end - cells.start) as usize);
        let mut scales = read(&self.scales)?;
        let zeros = self.zeros.as_ref().map(read).transpose()?;
        let biases = self.biases.as_ref().map(read).transpose()?;
        if let Some(divisor) = &self.scale_divisor {
            let divisor = divisor.take_f32(0, 1)?.cast::<f32>()[0];
            for scale in scales.cast_mut::<f32>() {
                *scale /= divisor;
            }
        }
        Ok(CellBuffers {
            first: cells.start,
            scales,
            zeros,
            biases,
        })
    }

    /// The group of every column, unless the groups are the plain runs, which decode faster.
    fn read_group_index(&self) -> Result<Option<Buffer>> {
        let Some(index) = &self.group_index else {
            return Ok(None);
        };
        let buffer = index.groups.take(0, self.columns as usize)?;
        // Read as unsigned, a negative group is out of range too.
        let groups = buffer.cast::<u32>();
        let highest = groups.iter().copied().fold(0, u32::max);
        if u64::from(highest) >= self.groups {
            let count = self.groups;
            let cause = format!("it names a group outside the {count} that have scales");
            return Err(Error::invalid(cause).in_file(&index.name));
        }
        if are_plain_runs(groups, self.block.columns as usize) {
            return Ok(None);
        }
        Ok(Some(buffer))
    }

    /// Decodes part of a row in place, where each column names its group.
    ///
    /// The lookups do not vectorize, and the loop takes fewer instructions in a function of its own.
    #[inline(never)]
    fn decode_by_index(&self, piece: Piece, cells: &Cells, groups: &[u32], values: &mut [f32]) {
        let row_start = self.cell(piece.row, 0);
        for (value, &group) in values.iter_mut().zip(&groups[piece.column as usize..]) {
            *value = cells.get(row_start + u64::from(group)).decode(*value);
        }
    }

    /// Decodes part of a row in place, where each group is a run of columns.
    #[inline(always)]
    fn decode_runs<S: Simd>(&self, simd: S, piece: Piece, cells: &Cells, mut values: &mut [f32]) {
        let group_len = self.block.columns;
        let mut cell = self.cell(piece.row, piece.column / group_len);
        // The piece may start inside a group.
        let mut run_len = group_len - piece.column % group_len;
        while !values.is_empty() {
            let (run, rest) = values.split_at_mut(run_len.min(values.len() as u64) as usize);
            cells.get(cell).decode_all(simd, run);
            values = rest;
            cell += 1;
            run_len = group_len;
        }
    }
}

/// Whether the first `group_len` columns are in group 0, the next in group 1, and so on.
fn are_plain_runs(groups: &[u32], group_len: usize) -> bool {
    for (expected, run) in (0..).zip(groups.chunks(group_len)) {
        // The whole run is tested without stopping, so that the loop is vectorized.
        let differing_bits = run.iter().fold(0, |bits, group| bits | (group ^ expected));
        if differing_bits != 0 {
            return false;
        }
    }
    true
}

/// A run of the grid's cells from `first` on, as it was read.
struct CellBuffers {
    first: u64,
    scales: Buffer,
    zeros: Option<Buffer>,
    biases: Option<Buffer>,
}

impl CellBuffers {
    fn cells(&self, code_offset: f32) -> Cells<'_> {
        Cells {
            first: self.first,
            scales: self.scales.cast(),
            zeros: self.zeros.as_ref().map(Buffer::cast),
            biases: self.biases.as_ref().map(Buffer::cast),
            code_offset,
        }
    }
}

/// The same run as slices of `f32`, so that the buffers are not cast again for each cell.
struct Cells<'a> {
    first: u64,
    scales: &'a [f32],
    zeros: Option<&'a [f32]>,
    biases: Option<&'a [f32]>,
    code_offset: f32,
}

impl Cells<'_> {
    #[inline(always)]
    fn get(&self, cell: u64) -> Cell {
        let index = (cell - self.first) as usize;
        Cell {
            zero: self.code_offset + self.zeros.map_or(0.0, |zeros| zeros[index]),
            scale: self.scales[index],
            bias: self.biases.map_or(0.0, |biases| biases[index]),
        }
    }
}

/// What decodes one block.
#[derive(Clone, Copy)]
struct Cell {
    zero: f32,
    scale: f32,
    bias: f32,
}

impl Cell {
    #[inline(always)]
    fn decode(self, code: f32) -> f32 {
        (code - self.zero) * self.scale + self.bias
    }

    /// It rounds as [`Self::decode`] does: neither fuses the product with the sum.
    #[inline(always)]
    fn decode_all<S: Simd>(self, simd: S, values: &mut [f32]) {
        // Groups are short, so the loop is cut into vectors by hand.
        let (vectors, rest) = values.as_chunks_mut::<VECTOR_LEN>();
        for vector in vectors {
            let codes = f32x16::from_slice(simd, vector);
            ((codes - self.zero) * self.scale + self.bias).store_slice(vector);
        }
        for value in rest {
            *value = self.decode(*value);
        }
    }
}
