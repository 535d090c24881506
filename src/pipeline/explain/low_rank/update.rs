//! The update AFTER − BEFORE as a matrix, with the noise that rounding would have left in it.
//!
//! Tensors are row-major and `nalgebra` is column-major, so rows are handed over as the columns of
//! their transpose, with no copy.

use nalgebra::{DMatrix, DMatrixViewMut};

use crate::error::Result;
use crate::kernel::FloatFormat;
use crate::pipeline::content::chunks;
use crate::pipeline::explain::changed_pair::ChangedPair;
use crate::view::{self, View};

/// Elements in one band of rows: 4 MiB as `f64`.
const BAND_ELEMENTS: usize = 1 << 19;
/// A band has enough rows for a matrix product to be efficient, and few enough for its projection
/// to be small.
const MIN_BAND_ROWS: usize = 16;
const MAX_BAND_ROWS: usize = 4096;

/// A product of low rank is summed in `f32` at best. This is its error, as a share of its typical size.
const SUMMING_ERROR: f64 = 4.0 * f32::EPSILON as f64;
/// Rounding to a spacing of 1 leaves an error that is uniform, with a variance of 1/12.
const UNIFORM_VARIANCE_DIVISOR: f64 = 12.0;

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

/// The expected squared rounding error of the rows that were read, and where anything changed.
pub(super) struct Noise {
    pub total: f64,
    worst_row: f64,
    by_column: Vec<f64>,
    pub changed_rows: usize,
    is_column_changed: Vec<bool>,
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
        for band in chunks(0..self.rows as u64, band_rows) {
            steps.clear();
            self.read(
                band.start as usize,
                band.count * self.columns,
                &mut steps,
                &mut noise,
            )?;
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
        let width = noise.by_column.len();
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

impl Noise {
    fn new(columns: usize) -> Self {
        Self {
            total: 0.0,
            worst_row: 0.0,
            by_column: vec![0.0; columns],
            changed_rows: 0,
            is_column_changed: vec![false; columns],
        }
    }

    /// Adds a row whose elements moved by `steps`, and were then rounded to `results` in `format`.
    fn add_row(&mut self, steps: &[f64], results: &[f64], format: FloatFormat) {
        let mean_square = steps.iter().map(|step| step * step).sum::<f64>() / steps.len() as f64;
        let summing_variance = mean_square * SUMMING_ERROR.powi(2);
        let mut row_variance = 0.0;
        for (column, (&step, &result)) in steps.iter().zip(results).enumerate() {
            // The sum was rounded once; the update itself perhaps twice, as a product and when scaled.
            let squared_spacings =
                format.spacing(result).powi(2) + 2.0 * format.spacing(step).powi(2);
            let variance = squared_spacings / UNIFORM_VARIANCE_DIVISOR + summing_variance;
            row_variance += variance;
            self.by_column[column] += variance;
            self.is_column_changed[column] |= step != 0.0;
        }
        self.total += row_variance;
        self.worst_row = self.worst_row.max(row_variance);
        if steps.iter().any(|&step| step != 0.0) {
            self.changed_rows += 1;
        }
    }

    pub fn worst_column(&self) -> f64 {
        self.by_column.iter().copied().fold(0.0, f64::max)
    }

    pub fn changed_columns(&self) -> usize {
        self.is_column_changed
            .iter()
            .filter(|&&changed| changed)
            .count()
    }

    /// No singular value of the noise alone is much above this.
    pub fn largest_singular_value(&self) -> f64 {
        self.worst_row.sqrt() + self.worst_column().sqrt()
    }
}
