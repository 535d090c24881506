//! The update AFTER − BEFORE as a matrix, with the noise that rounding would have left in it.
//!
//! Tensors are row-major and `nalgebra` is column-major, so rows are handed over as the columns of
//! their transpose, with no copy.

use nalgebra::{DMatrix, DMatrixViewMut};

use super::noise::Noise;
use crate::error::Result;
use crate::kernel::FloatFormat;
use crate::pipeline::content::chunks;
use crate::pipeline::explain::changed_pair::ChangedPair;
use crate::view::{self, View};

/// Elements in one band of rows: 4 MiB as `f64`.
const BAND_ELEMENTS: usize = 1 << 19;
/// A band is filled by reads of 128 KiB, whose buffers are reused and stay in the cache.
const READ_ELEMENTS: usize = 1 << 14;
/// A band has enough rows for a matrix product to be efficient, and few enough for its projection
/// to be small.
const MIN_BAND_ROWS: usize = 16;
const MAX_BAND_ROWS: usize = 4096;

pub(super) struct Update {
    before: View,
    after: View,
    pub rows: usize,
    pub columns: usize,
    /// The format that AFTER was rounded to.
    format: FloatFormat,
}

/// A few rows and columns of an update.
pub(super) struct Sample {
    pub transposed: DMatrix<f64>,
    pub noise: Noise,
}

impl Update {
    /// `None` unless both sides are floats, and all finite.
    pub fn of(pair: &ChangedPair) -> Option<Self> {
        if pair.before.nonfinite() > 0 || pair.after.nonfinite() > 0 {
            return None;
        }
        Some(Self {
            before: pair.views.before.clone(),
            after: pair.views.after.clone(),
            rows: pair.rows() as usize,
            columns: pair.columns() as usize,
            format: pair.rounding()?,
        })
    }

    pub fn transposed(self) -> Self {
        let shape = [self.rows as u64, self.columns as u64];
        Self {
            before: view::transposed(self.before, &shape),
            after: view::transposed(self.after, &shape),
            rows: self.columns,
            columns: self.rows,
            format: self.format,
        }
    }

    /// Visits the transpose of each band of rows, which it may overwrite. Returns the noise of all.
    pub fn for_each_band(&self, mut visit: impl FnMut(DMatrixViewMut<f64>)) -> Result<Noise> {
        let mut noise = Noise::new(self.columns);
        let mut steps = Vec::new();
        let band_rows = (BAND_ELEMENTS / self.columns).clamp(MIN_BAND_ROWS, MAX_BAND_ROWS);
        let rows_in_read = (READ_ELEMENTS / self.columns).max(1);
        for band in chunks(0..self.rows as u64, band_rows) {
            steps.clear();
            for rows in chunks(band.start..band.start + band.count as u64, rows_in_read) {
                self.read(
                    rows.start as usize,
                    rows.count * self.columns,
                    &mut steps,
                    &mut noise,
                )?;
            }
            visit(DMatrixViewMut::from_slice(
                &mut steps,
                self.columns,
                band.count,
            ));
        }
        Ok(noise)
    }

    /// The first `columns` of `rows` rows that are spread evenly over the update.
    pub fn sample(&self, rows: usize, columns: usize) -> Result<Sample> {
        let mut noise = Noise::new(columns);
        let mut steps = Vec::with_capacity(rows * columns);
        for index in 0..rows {
            self.read(index * self.rows / rows, columns, &mut steps, &mut noise)?;
        }
        Ok(Sample {
            transposed: DMatrix::from_vec(columns, rows, steps),
            noise,
        })
    }

    /// Appends `count` differences from the start of `first_row` on. They are whole rows as wide as `noise`.
    fn read(
        &self,
        first_row: usize,
        count: usize,
        steps: &mut Vec<f64>,
        noise: &mut Noise,
    ) -> Result<()> {
        let start = (first_row * self.columns) as u64;
        let before = self.before.take_f64(start, count)?;
        let after = self.after.take_f64(start, count)?;
        let width = noise.columns();
        let before_rows = before.cast::<f64>().chunks(width);
        let after_rows = after.cast::<f64>().chunks(width);
        for (before_row, after_row) in before_rows.zip(after_rows) {
            let row_start = steps.len();
            steps.extend(
                before_row
                    .iter()
                    .zip(after_row)
                    .map(|(before, after)| after - before),
            );
            noise.add_row(&steps[row_start..], after_row, self.format);
        }
        Ok(())
    }
}
