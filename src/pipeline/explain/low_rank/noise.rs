//! The error that rounding would have left in an update, if it were of low rank and nothing else.

use crate::kernel::{FloatFormat, vectorized};

/// A product of low rank is summed in `f32` at best. This is its error, as a share of its typical size.
const SUMMING_ERROR: f64 = 4.0 * f32::EPSILON as f64;
/// Rounding to a spacing of 1 leaves an error that is uniform, with this variance.
const UNIFORM_VARIANCE: f64 = 1.0 / 12.0;

/// How many partial sums a row is added up in: enough to fill a vector register.
const LANES: usize = 8;

/// The expected squared rounding error of the rows that were read, and where anything changed.
pub(super) struct Noise {
    pub total: f64,
    worst_row: f64,
    by_column: Vec<f64>,
    pub changed_rows: usize,
    is_column_changed: Vec<bool>,
    /// Room for the variance of each element of one row.
    row: Vec<f64>,
}

impl Noise {
    pub fn new(columns: usize) -> Self {
        Self {
            total: 0.0,
            worst_row: 0.0,
            by_column: vec![0.0; columns],
            changed_rows: 0,
            is_column_changed: vec![false; columns],
            row: vec![0.0; columns],
        }
    }

    pub fn columns(&self) -> usize {
        self.by_column.len()
    }

    /// Adds a row whose elements moved by `steps`, and were then rounded to `results` in `format`.
    pub fn add_row(&mut self, steps: &[f64], results: &[f64], format: FloatFormat) {
        let row_variance = vectorized(
            #[inline(always)]
            || {
                write_variances(&mut self.row, steps, results, format);
                for (sum, variance) in self.by_column.iter_mut().zip(&self.row) {
                    *sum += variance;
                }
                for (is_changed, &step) in self.is_column_changed.iter_mut().zip(steps) {
                    *is_changed |= step != 0.0;
                }
                sum_of(&self.row, |variance| variance)
            },
        );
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

/// The expected squared error of each element of a row.
#[inline(always)]
fn write_variances(variances: &mut [f64], steps: &[f64], results: &[f64], format: FloatFormat) {
    let mean_square = sum_of(steps, |step| step * step) / steps.len() as f64;
    let summing_variance = mean_square * SUMMING_ERROR.powi(2);
    for (variance, (&step, &result)) in variances.iter_mut().zip(steps.iter().zip(results)) {
        // The sum was rounded once; the update itself perhaps twice, as a product and when scaled.
        let squared_spacings = format.spacing(result).powi(2) + 2.0 * format.spacing(step).powi(2);
        *variance = squared_spacings * UNIFORM_VARIANCE + summing_variance;
    }
}

/// The sum of each value's `term`. One running sum would wait for its own last addition.
#[inline(always)]
fn sum_of(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    let (groups, rest) = values.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for group in groups {
        for (sum, &value) in sums.iter_mut().zip(group) {
            *sum += term(value);
        }
    }
    for (sum, &value) in sums.iter_mut().zip(rest) {
        *sum += term(value);
    }
    sums.iter().sum()
}
