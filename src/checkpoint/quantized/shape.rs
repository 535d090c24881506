//! The shapes of quantized weights: rows of codes, and the blocks of them that share a scale.

use serde_json::Value;

use super::config::positive;
use super::decode_error::{DecodeResult, undecodable};

/// The size of a matrix, or of a block in one.
#[derive(Clone, Copy)]
pub(super) struct Size {
    pub rows: u64,
    pub columns: u64,
}

impl Size {
    /// A group: a block of `columns` neighbours in one row.
    pub fn group(columns: u64) -> Self {
        Self { rows: 1, columns }
    }

    /// A block as a config gives it: `[rows, columns]`.
    pub fn from_setting(setting: &Value) -> DecodeResult<Self> {
        if let Some(rows) = positive(&setting[0])
            && let Some(columns) = positive(&setting[1])
        {
            return Ok(Self { rows, columns });
        }
        Err(undecodable(format_args!("blocks of {setting}")))
    }

    /// A block that can be divided by. One that spans an empty matrix would have a side of 0.
    pub fn at_least_one(self) -> Self {
        Self {
            rows: self.rows.max(1),
            columns: self.columns.max(1),
        }
    }

    /// How many blocks cover this matrix, down and across. Those at the edges may be partial.
    pub fn in_blocks(self, block: Self) -> Self {
        let block = block.at_least_one();
        Self {
            rows: self.rows.div_ceil(block.rows),
            columns: self.columns.div_ceil(block.columns),
        }
    }
}

/// A shape with at least one axis, seen as rows that run along its last.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    /// Every axis but the last.
    pub leading: &'a [u64],
    pub columns: u64,
}

impl<'a> Rows<'a> {
    /// `None` for a scalar.
    pub fn of(shape: &'a [u64]) -> Option<Self> {
        let (&columns, leading) = shape.split_last()?;
        Some(Self { leading, columns })
    }

    /// As many rows, of another length.
    pub fn with_columns(self, columns: u64) -> Self {
        Self { columns, ..self }
    }

    pub fn shape(self) -> Vec<u64> {
        [self.leading, &[self.columns]].concat()
    }

    /// The matrix that the last two axes make. A vector is a matrix of one row.
    pub fn matrix(self) -> Size {
        Size {
            rows: self.leading.last().copied().unwrap_or(1),
            columns: self.columns,
        }
    }

    /// The axes before the matrix, along which experts are stacked.
    pub fn stack(self) -> &'a [u64] {
        match self.leading {
            [stack @ .., _] => stack,
            [] => &[],
        }
    }

    /// The shape of a part that has one value for each block of each matrix.
    pub fn grid_shape(self, block: Size) -> Vec<u64> {
        let grid = self.matrix().in_blocks(block);
        [self.stack(), &[grid.rows, grid.columns]].concat()
    }

    /// A stack is decoded as one tall matrix, so no block may reach from one matrix into the next.
    pub fn check_stack_of_whole_blocks(self, block: Size) -> DecodeResult<()> {
        let ends_in_whole_block = self.matrix().rows.is_multiple_of(block.at_least_one().rows);
        if self.stack().is_empty() || ends_in_whole_block {
            Ok(())
        } else {
            Err(undecodable("stacked matrices that end in partial blocks"))
        }
    }
}
