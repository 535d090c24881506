//! Counts how large a pair's differences are, and where in the tensor they lie.

use super::{BLOCK, Number, vectorized};

const SIDE: u64 = 16;

/// A coarse map of a tensor, seen as a matrix of `rows` by `columns` elements.
///
/// With one column, the cells are consecutive runs of the flattened tensor.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Grid {
    pub rows: u64,
    pub columns: u64,
    pub cell_rows: u64,
    pub cell_columns: u64,
}

impl Grid {
    pub fn of(shape: &[u64]) -> Self {
        let elements = shape.iter().product::<u64>().max(1);
        let rows = shape.iter().copied().find(|&len| len > 1).unwrap_or(1);
        match elements / rows {
            columns @ 2..=1_048_576 => Self {
                rows,
                columns,
                cell_rows: rows.div_ceil(SIDE),
                cell_columns: columns.div_ceil(SIDE),
            },
            _ => Self {
                rows: elements,
                columns: 1,
                cell_rows: elements.div_ceil(4 * SIDE),
                cell_columns: 1,
            },
        }
    }

    /// Cells down and across.
    pub fn size(self) -> (usize, usize) {
        (
            self.rows.div_ceil(self.cell_rows) as usize,
            self.columns.div_ceil(self.cell_columns) as usize,
        )
    }
}

/// A histogram of differences by sign and binary exponent, and the largest one in each cell.
pub(crate) struct Tally {
    grid: Grid,
    /// Indexed by the top nine bits of the difference as an `f32`. Four copies, because
    /// neighbours mostly hit one bin and each increment would wait for the last.
    bins: Box<[[u32; 512]; 4]>,
    /// The bits of the largest distance in each column since the last flush, all in one band of cells.
    peaks: Vec<u32>,
    band: usize,
    cells: Vec<f32>,
}

impl Tally {
    pub fn new(grid: Grid) -> Self {
        let (down, across) = grid.size();
        Self {
            grid,
            bins: Box::new([[0; 512]; 4]),
            peaks: vec![0; grid.columns as usize],
            band: 0,
            cells: vec![0.0; down * across],
        }
    }

    /// Adds one block of finite values.
    pub(super) fn add(&mut self, before: &[f32], after: &[f32], start: u64) {
        let mut steps = [0; BLOCK];
        let steps = &mut steps[..before.len()];
        vectorized(
            #[inline(always)]
            || {
                for (step, (x, y)) in steps.iter_mut().zip(before.iter().zip(after)) {
                    *step = (y - x).clamp(f32::MIN, f32::MAX).to_bits();
                }
            },
        );
        self.count(steps, start);
    }

    /// Adds one block of any values. A non-finite change counts as an infinite difference.
    pub(super) fn add_numbers(
        &mut self,
        pairs: impl Iterator<Item = (Number, Number)>,
        start: u64,
    ) {
        let step = |(x, y): (Number, Number)| match x.distance(y) {
            _ if x.same(y) => 0.0,
            Some(distance) => (distance as f32)
                .clamp(f32::MIN_POSITIVE, f32::MAX)
                .copysign(x.step_to(y).re as f32),
            None => f32::INFINITY,
        };
        self.count(
            &pairs.map(step).map(f32::to_bits).collect::<Vec<_>>(),
            start,
        );
    }

    fn count(&mut self, steps: &[u32], start: u64) {
        let (fours, rest) = steps.as_chunks::<4>();
        for four in fours {
            for (bins, step) in self.bins.iter_mut().zip(four) {
                bins[(step >> 23) as usize] += 1;
            }
        }
        for step in rest {
            self.bins[0][(step >> 23) as usize] += 1;
        }

        let Grid {
            columns, cell_rows, ..
        } = self.grid;
        let (mut at, mut steps) = (start, steps);
        while !steps.is_empty() {
            let band_len = cell_rows * columns;
            if (at / band_len) as usize != self.band {
                self.flush();
                self.band = (at / band_len) as usize;
            }
            let in_band;
            (in_band, steps) = steps.split_at(steps.len().min((band_len - at % band_len) as usize));
            let (peaks, column) = (&mut self.peaks[..], (at % columns) as usize);
            vectorized(
                #[inline(always)]
                || raise(peaks, column, in_band),
            );
            at += in_band.len() as u64;
        }
    }

    fn flush(&mut self) {
        let cells = &mut self.cells[self.band * self.grid.size().1..];
        for (cell, peaks) in cells
            .iter_mut()
            .zip(self.peaks.chunks_mut(self.grid.cell_columns as usize))
        {
            *cell = cell.max(f32::from_bits(peaks.iter().copied().max().unwrap_or(0)));
            peaks.fill(0);
        }
    }

    pub fn finish(mut self) -> Spread {
        self.flush();
        let count = |bin: usize| self.bins.iter().map(|bins| u64::from(bins[bin])).sum();
        Spread {
            rose: (0..256).map(count).collect(),
            fell: (256..512).map(count).collect(),
            cells: self.cells,
        }
    }
}

/// What a [`Tally`] counted.
pub(crate) struct Spread {
    /// How many values rose, by the biased `f32` exponent of the difference: 256 counts.
    pub rose: Vec<u64>,
    /// The same for the values that fell.
    pub fell: Vec<u64>,
    /// The largest distance in each cell of the grid, in row-major order.
    pub cells: Vec<f32>,
}

impl Spread {
    /// Adds the counts of other elements of the same tensor.
    pub fn merge(&mut self, other: &Self) {
        for (count, more) in self.rose.iter_mut().zip(&other.rose) {
            *count += more;
        }
        for (count, more) in self.fell.iter_mut().zip(&other.fell) {
            *count += more;
        }
        for (cell, distance) in self.cells.iter_mut().zip(&other.cells) {
            *cell = cell.max(*distance);
        }
    }
}

/// Raises each column's peak to the steps that fall in it. Positive floats order as their bits do.
#[inline(always)]
fn raise(peaks: &mut [u32], column: usize, steps: &[u32]) {
    const SIZE: u32 = 0x7fff_ffff;
    if let [peak] = peaks {
        *peak = steps.iter().fold(*peak, |peak, step| peak.max(step & SIZE));
        return;
    }
    let (first, rest) = steps.split_at(steps.len().min(peaks.len() - column));
    peaks[column..]
        .iter_mut()
        .zip(first)
        .for_each(|(peak, step)| *peak = (*peak).max(step & SIZE));
    for row in rest.chunks(peaks.len()) {
        peaks
            .iter_mut()
            .zip(row)
            .for_each(|(peak, step)| *peak = (*peak).max(step & SIZE));
    }
}
