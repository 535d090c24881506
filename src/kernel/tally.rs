//! Counts how large a pair's differences are, and where in the tensor they lie.
//!
//! A difference is handled as the bits of an `f32`. The top nine are its histogram bin, and without
//! the sign they order as the distances do.

use std::ops::{Range, RangeInclusive};

use serde::{Deserialize, Serialize};

use super::block::{BLOCK, Pair};
use super::cpu::vectorized;
use super::float::FloatFormat;
use super::number::Number;

/// The most cells along each side of a matrix's map.
const CELLS_PER_SIDE: u64 = 16;
/// The most cells in the map of a flattened tensor.
const FLAT_CELLS: u64 = 64;
/// The widths that are mapped as a matrix. A tally keeps a word for each column, so 4 MiB at most.
const MATRIX_COLUMNS: RangeInclusive<u64> = 2..=1 << 20;

/// How many exponents an `f32` has. There is a bin for each, for either sign.
const EXPONENTS: usize = 256;
const BINS: usize = 2 * EXPONENTS;
/// Neighbours mostly hit one bin, and in a single histogram each increment would wait for the last.
const HISTOGRAM_COPIES: usize = 4;

/// A coarse map of a tensor, seen as a matrix of `rows` by `columns` elements.
///
/// With one column, the cells are consecutive runs of the flattened tensor.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Grid {
    pub rows: u64,
    pub columns: u64,
    /// Rows and columns of elements in one cell. The cells at the edges may have fewer.
    pub cell_rows: u64,
    pub cell_columns: u64,
}

impl Grid {
    /// The rows are the first axis that is longer than 1, and the columns are all that follow it.
    pub fn of(shape: &[u64]) -> Self {
        let elements = shape.iter().product::<u64>().max(1);
        let rows = shape.iter().copied().find(|&len| len > 1).unwrap_or(1);
        let columns = elements / rows;
        if MATRIX_COLUMNS.contains(&columns) {
            Self {
                rows,
                columns,
                cell_rows: rows.div_ceil(CELLS_PER_SIDE),
                cell_columns: columns.div_ceil(CELLS_PER_SIDE),
            }
        } else {
            Self {
                rows: elements,
                columns: 1,
                cell_rows: elements.div_ceil(FLAT_CELLS),
                cell_columns: 1,
            }
        }
    }

    fn cells_down(self) -> usize {
        self.rows.div_ceil(self.cell_rows) as usize
    }

    fn cells_across(self) -> usize {
        self.columns.div_ceil(self.cell_columns) as usize
    }
}

/// A histogram of differences by sign and binary exponent, and the largest one in each cell.
pub(crate) struct Tally {
    grid: Grid,
    histograms: Box<[[u32; BINS]; HISTOGRAM_COPIES]>,
    /// The band, or row of cells, that the last element lay in.
    band: usize,
    /// The bits of the largest distance in each column of that band, since the last flush.
    column_peaks: Vec<u32>,
    cells: Vec<f32>,
}

impl Tally {
    pub fn new(grid: Grid) -> Self {
        Self {
            grid,
            histograms: Box::new([[0; BINS]; HISTOGRAM_COPIES]),
            band: 0,
            column_peaks: vec![0; grid.columns as usize],
            cells: vec![0.0; grid.cells_down() * grid.cells_across()],
        }
    }

    /// Adds one block of finite values, which begins at position `start`.
    pub(super) fn add_finite(&mut self, before: &[f32], after: &[f32], start: u64) {
        let mut differences = [0; BLOCK];
        let differences = &mut differences[..before.len()];
        vectorized(
            #[inline(always)]
            || {
                let sides = before.iter().zip(after);
                for (difference, (before, after)) in differences.iter_mut().zip(sides) {
                    // Infinity is kept for a non-finite change, so an overflow is clamped.
                    *difference = (after - before).clamp(f32::MIN, f32::MAX).to_bits();
                }
            },
        );
        self.add_to_histograms(differences);
        self.add_to_cells(differences, start);
    }

    /// Adds one block of any values.
    pub(super) fn add_any(&mut self, block: Pair) {
        let differences: Vec<u32> = block
            .numbers()
            .map(|(before, after)| difference_as_f32(before, after).to_bits())
            .collect();
        self.add_to_histograms(&differences);
        self.add_to_cells(&differences, block.start);
    }

    pub fn finish(mut self) -> Spread {
        self.flush_band();
        Spread {
            rose: self.counts(0..EXPONENTS),
            fell: self.counts(EXPONENTS..BINS),
            cells: self.cells,
        }
    }

    fn add_to_histograms(&mut self, differences: &[u32]) {
        let (groups, rest) = differences.as_chunks::<HISTOGRAM_COPIES>();
        for group in groups {
            for (histogram, &difference) in self.histograms.iter_mut().zip(group) {
                histogram[bin_of(difference)] += 1;
            }
        }
        for &difference in rest {
            self.histograms[0][bin_of(difference)] += 1;
        }
    }

    /// The counts in these bins, over all copies of the histogram.
    fn counts(&self, bins: Range<usize>) -> Vec<u64> {
        let count = |bin: usize| {
            self.histograms
                .iter()
                .map(|copy| u64::from(copy[bin]))
                .sum()
        };
        bins.map(count).collect()
    }

    /// Cuts the differences at the ends of bands, and raises the peaks of each band's columns.
    fn add_to_cells(&mut self, mut differences: &[u32], mut position: u64) {
        let band_len = self.grid.cell_rows * self.grid.columns;
        while !differences.is_empty() {
            let band = (position / band_len) as usize;
            if band != self.band {
                self.flush_band();
                self.band = band;
            }
            let left_in_band = (band_len - position % band_len) as usize;
            let (in_band, rest) = differences.split_at(left_in_band.min(differences.len()));
            let first_column = (position % self.grid.columns) as usize;
            let peaks = &mut self.column_peaks[..];
            vectorized(
                #[inline(always)]
                || raise_columns(peaks, first_column, in_band),
            );
            position += in_band.len() as u64;
            differences = rest;
        }
    }

    /// Moves the columns' peaks into the cells of the current band.
    fn flush_band(&mut self) {
        let cells = &mut self.cells[self.band * self.grid.cells_across()..];
        let peaks_by_cell = self
            .column_peaks
            .chunks_mut(self.grid.cell_columns as usize);
        for (cell, peaks) in cells.iter_mut().zip(peaks_by_cell) {
            let peak = peaks.iter().copied().max().unwrap_or(0);
            *cell = cell.max(f32::from_bits(peak));
            peaks.fill(0);
        }
    }
}

/// `after − before`, which is zero only for equal values and infinite only for a non-finite change.
fn difference_as_f32(before: Number, after: Number) -> f32 {
    if before.same(after) {
        return 0.0;
    }
    let Some(distance) = before.distance(after) else {
        return f32::INFINITY;
    };
    let magnitude = (distance as f32).clamp(f32::MIN_POSITIVE, f32::MAX);
    magnitude.copysign(after.minus(before).re as f32)
}

/// The sign and the exponent of a difference.
#[inline(always)]
fn bin_of(difference: u32) -> usize {
    (difference >> FloatFormat::F32.mantissa) as usize
}

/// A difference without its sign. Positive floats order as their bits do.
#[inline(always)]
fn distance_of(difference: u32) -> u32 {
    const SIGN_BIT: u32 = 1 << 31;
    difference & !SIGN_BIT
}

/// Raises each column's peak to the differences that fall in it. They wrap around at the last column.
#[inline(always)]
fn raise_columns(peaks: &mut [u32], first_column: usize, differences: &[u32]) {
    if let [peak] = peaks {
        let distances = differences.iter().copied().map(distance_of);
        *peak = distances.fold(*peak, u32::max);
        return;
    }
    let left_in_row = peaks.len() - first_column;
    let (first_row, rest) = differences.split_at(left_in_row.min(differences.len()));
    raise_each(&mut peaks[first_column..], first_row);
    for row in rest.chunks(peaks.len()) {
        raise_each(peaks, row);
    }
}

#[inline(always)]
fn raise_each(peaks: &mut [u32], differences: &[u32]) {
    for (peak, &difference) in peaks.iter_mut().zip(differences) {
        *peak = (*peak).max(distance_of(difference));
    }
}

/// What a [`Tally`] counted.
#[derive(Serialize, Deserialize)]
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
