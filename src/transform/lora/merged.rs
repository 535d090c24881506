//! A weight with a low-rank update added, computed as it is read.

use std::sync::Arc;

use crate::catalog::Dtype;
use crate::error::Result;
use crate::kernel::add_product;
use crate::view::{Buffer, Memo, Piece, Values, View, pieces};

/// `base + scale · left × right`, for a `[rows, rank]` left factor and a `[rank, columns]` right one.
pub(super) struct Merged {
    pub base: View,
    pub left: View,
    pub right: View,
    pub rows: u64,
    pub rank: usize,
    pub columns: u64,
    pub scale: f32,
    pub held: Memo,
}

impl Values for Merged {
    fn dtype(&self) -> &Dtype {
        &Dtype::F32
    }

    fn read(&self, start: u64, out: &mut [u8]) -> Result<()> {
        let out: &mut [f32] = bytemuck::cast_slice_mut(out);
        let Some(last) = (out.len() as u64).checked_sub(1) else {
            return Ok(());
        };
        self.base.read_f32(start, out)?;
        let (first_row, last_row, columns) = (
            start / self.columns,
            (start + last) / self.columns,
            self.columns as usize,
        );
        let left = self.left.take_f32(
            first_row * self.rank as u64,
            (last_row + 1 - first_row) as usize * self.rank,
        )?;
        let right = self.held.get(0, last + 1, self.rows * self.columns, || {
            self.right.take_f32(0, self.rank * columns)
        })?;
        for Piece {
            row,
            column,
            at,
            len,
        } in pieces(start, out.len(), self.columns)
        {
            let weights = &left.cast()[(row - first_row) as usize * self.rank..][..self.rank];
            add_product(
                &mut out[at..][..len],
                self.scale,
                weights,
                &right.cast()[column as usize..],
                columns,
            );
        }
        Ok(())
    }

    fn announce(&self) {
        [&self.left, &self.right, &self.base]
            .into_iter()
            .for_each(|view| view.announce());
    }
}

/// DoRA: each row, or each column, rescaled to the norm that the adapter gives it.
pub(super) struct Normed {
    pub merged: Merged,
    pub magnitudes: View,
    pub by_column: bool,
    /// The factor for each row or column. Finding them takes a pass over the weight.
    pub factors: std::sync::OnceLock<Result<Arc<Buffer>>>,
}

impl Normed {
    fn factors(&self) -> Result<Arc<Buffer>> {
        let (rows, columns, merged) = (
            self.merged.rows,
            self.merged.columns,
            &self.merged as &dyn Values,
        );
        let mut squares = vec![0.0f64; if self.by_column { columns } else { rows } as usize];
        for start in (0..rows * columns).step_by(1 << 15) {
            let values = merged.take(start, (rows * columns - start).min(1 << 15) as usize)?;
            for Piece {
                row,
                column,
                at,
                len,
            } in pieces(start, values.len() / 4, columns)
            {
                let values = values.cast::<f32>()[at..][..len]
                    .iter()
                    .map(|&value| f64::from(value).powi(2));
                match self.by_column {
                    true => squares[column as usize..]
                        .iter_mut()
                        .zip(values)
                        .for_each(|(sum, square)| *sum += square),
                    false => squares[row as usize] += values.sum::<f64>(),
                }
            }
        }
        let mut factors = self.magnitudes.take_f32(0, squares.len())?;
        factors
            .cast_mut::<f32>()
            .iter_mut()
            .zip(squares)
            .for_each(|(factor, squares)| *factor /= squares.sqrt() as f32);
        Ok(Arc::new(factors))
    }
}

impl Values for Normed {
    fn dtype(&self) -> &Dtype {
        &Dtype::F32
    }

    fn read(&self, start: u64, out: &mut [u8]) -> Result<()> {
        let factors = self.factors.get_or_init(|| self.factors()).clone()?;
        self.merged.read(start, out)?;
        let (out, factors): (&mut [f32], &[f32]) = (bytemuck::cast_slice_mut(out), factors.cast());
        for Piece {
            row,
            column,
            at,
            len,
        } in pieces(start, out.len(), self.merged.columns)
        {
            let values = out[at..][..len].iter_mut();
            match self.by_column {
                true => values
                    .zip(&factors[column as usize..])
                    .for_each(|(value, factor)| *value *= factor),
                false => values.for_each(|value| *value *= factors[row as usize]),
            }
        }
        Ok(())
    }

    fn announce(&self) {
        self.magnitudes.announce();
        self.merged.announce();
    }
}
