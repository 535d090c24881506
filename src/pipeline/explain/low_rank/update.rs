//! The update AFTER − BEFORE as a matrix, with the noise that rounding would have left in it.

use faer::{Mat, MatRef};

use crate::error::Result;
use crate::kernel::FloatFormat;
use crate::view::View;

/// Elements in one band of rows.
const BAND: usize = 1 << 19;

pub(super) struct Update {
    pub before: View,
    pub after: View,
    pub rows: usize,
    pub columns: usize,
    pub format: FloatFormat,
}

/// The expected squared rounding error, by row and by column, and where anything changed.
pub(super) struct Noise {
    pub total: f64,
    pub worst_row: f64,
    pub columns: Vec<f64>,
    pub changed_rows: usize,
    pub changed_columns: Vec<bool>,
}

impl Noise {
    pub fn new(columns: usize) -> Self {
        Self {
            total: 0.0,
            worst_row: 0.0,
            columns: vec![0.0; columns],
            changed_rows: 0,
            changed_columns: vec![false; columns],
        }
    }

    pub fn worst_column(&self) -> f64 {
        self.columns.iter().copied().fold(0.0, f64::max)
    }
}

impl Update {
    /// Appends `count` differences from element `start` on, which are whole rows as wide as `noise`.
    pub fn read(
        &self,
        start: usize,
        count: usize,
        out: &mut Vec<f64>,
        noise: &mut Noise,
    ) -> Result<()> {
        let (before, after) = (
            self.before.take_f64(start as u64, count)?,
            self.after.take_f64(start as u64, count)?,
        );
        let width = noise.columns.len();
        for (old, new) in before
            .cast::<f64>()
            .chunks(width)
            .zip(after.cast::<f64>().chunks(width))
        {
            let from = out.len();
            out.extend(old.iter().zip(new).map(|(x, y)| y - x));
            let (steps, mut in_row) = (&out[from..], 0.0);
            // A product of low rank is summed in `f32` at best, with errors that scale with its typical size.
            let summing = steps.iter().map(|step| step * step).sum::<f64>() / width as f64
                * (4.0 * f64::from(f32::EPSILON)).powi(2);
            for ((&step, &y), (column, changed)) in steps
                .iter()
                .zip(new)
                .zip(noise.columns.iter_mut().zip(&mut noise.changed_columns))
            {
                // The sum was rounded once; the update itself perhaps twice, as a product and when scaled.
                let variance = (self.format.spacing(y).powi(2)
                    + 2.0 * self.format.spacing(step).powi(2))
                    / 12.0
                    + summing;
                (*column, in_row) = (*column + variance, in_row + variance);
                *changed |= step != 0.0;
            }
            noise.total += in_row;
            noise.worst_row = noise.worst_row.max(in_row);
            noise.changed_rows += usize::from(steps.iter().any(|&step| step != 0.0));
        }
        Ok(())
    }

    /// Visits the whole update in bands of rows, and returns its noise.
    pub fn bands(&self, mut visit: impl FnMut(MatRef<f64>)) -> Result<Noise> {
        let (mut noise, mut values) = (Noise::new(self.columns), Vec::new());
        let height = (BAND / self.columns).clamp(16, 4096);
        for first in (0..self.rows).step_by(height) {
            let rows = height.min(self.rows - first);
            values.clear();
            self.read(
                first * self.columns,
                rows * self.columns,
                &mut values,
                &mut noise,
            )?;
            visit(MatRef::from_row_major_slice(&values, rows, self.columns));
        }
        Ok(noise)
    }

    /// The first `columns` of `rows` rows that are spread evenly over the update.
    pub fn sample(&self, rows: usize, columns: usize) -> Result<(Mat<f64>, Noise)> {
        let (mut noise, mut values) = (Noise::new(columns), Vec::with_capacity(rows * columns));
        for row in 0..rows {
            self.read(
                row * self.rows / rows * self.columns,
                columns,
                &mut values,
                &mut noise,
            )?;
        }
        Ok((
            MatRef::from_row_major_slice(&values, rows, columns).to_owned(),
            noise,
        ))
    }
}
