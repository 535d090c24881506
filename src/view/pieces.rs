//! Cuts a run of a matrix's elements at the ends of its rows.

use std::iter;
use std::ops::Range;

/// The part of a run of elements that lies in one row.
#[derive(Clone, Copy)]
pub(crate) struct Piece {
    /// Where the piece starts in the matrix.
    pub row: u64,
    pub column: u64,
    /// Where the piece starts in the run.
    offset: usize,
    pub len: usize,
}

impl Piece {
    /// The indices of its elements in the run.
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.offset..self.offset + self.len
    }
}

/// Cuts `count` elements from `start` at the ends of rows of `columns` elements.
pub(crate) fn pieces(start: u64, count: usize, columns: u64) -> impl Iterator<Item = Piece> {
    let mut row = start / columns.max(1);
    let mut column = start % columns.max(1);
    let mut done = 0;
    iter::from_fn(move || {
        let left_in_row = columns - column;
        let left_in_run = (count - done) as u64;
        let len = left_in_row.min(left_in_run) as usize;
        if len == 0 {
            return None;
        }
        let piece = Piece {
            row,
            column,
            offset: done,
            len,
        };
        row += 1;
        column = 0;
        done += len;
        Some(piece)
    })
}
