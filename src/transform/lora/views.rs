//! A weight with a low-rank update added, computed as it is read.

use std::sync::{Arc, OnceLock};

use crate::catalog::Dtype;
use crate::error::Result;
use crate::kernel::add_product;
use crate::view::{Buffer, Memo, Served, Values, View, pieces};

/// Elements in one read of the pass that finds DoRA's norms: 128 KiB, as in a comparison.
const NORM_READ_ELEMENTS: u64 = 1 << 15;

/// The key of the one block that a merge memoizes.
const WHOLE_FACTOR: u64 = 0;

/// Which way round a weight is stored.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Orientation {
    /// As `nn.Linear` has it.
    OutputsByInputs,
    /// As `nn.Embedding` and GPT-2's `Conv1D` have it.
    InputsByOutputs,
}

/// `scale · left × right`.
pub(super) struct LowRankUpdate {
    /// `[rows, rank]`.
    pub left: View,
    /// `[rank, columns]`.
    pub right: View,
    pub rows: u64,
    pub rank: usize,
    pub columns: u64,
    pub scale: f32,
}

/// A weight plus an update.
pub(super) struct Merged {
    base: View,
    update: LowRankUpdate,
    /// Holds the right factor, all of which every read needs, until the whole weight is read.
    right_factor: Memo<Buffer>,
}

impl Merged {
    pub fn new(base: View, update: LowRankUpdate) -> Self {
        Self {
            base,
            update,
            right_factor: Memo::new(),
        }
    }

    fn elements(&self) -> u64 {
        self.update.rows * self.update.columns
    }
}

impl Values for Merged {
    fn dtype(&self) -> &Dtype {
        &Dtype::F32
    }

    fn read(&self, start: u64, out: &mut [u8]) -> Result<()> {
        let out: &mut [f32] = bytemuck::cast_slice_mut(out);
        if out.is_empty() {
            return Ok(());
        }
        self.base.read_f32(start, out)?;

        let LowRankUpdate {
            rank,
            columns,
            scale,
            ..
        } = self.update;
        let count = out.len() as u64;
        let first_row = start / columns;
        let rows = (start + count).div_ceil(columns) - first_row;
        let left = self
            .update
            .left
            .take_f32(first_row * rank as u64, rows as usize * rank)?;
        let read_right = || self.update.right.take_f32(0, rank * columns as usize);
        let served = Served {
            now: count,
            in_all: self.elements(),
        };
        let right = self.right_factor.get(WHOLE_FACTOR, served, read_right)?;

        for piece in pieces(start, out.len(), columns) {
            let left_row = &left.cast()[(piece.row - first_row) as usize * rank..][..rank];
            let right_columns = &right.cast()[piece.column as usize..];
            add_product(
                &mut out[piece.range()],
                scale,
                left_row,
                right_columns,
                columns as usize,
            );
        }
        Ok(())
    }

    fn announce(&self) {
        self.update.left.announce();
        self.update.right.announce();
        self.base.announce();
    }
}

/// DoRA: a merged weight in which each output is rescaled to the norm that the adapter gives it.
pub(super) struct Renormalized {
    merged: Merged,
    magnitudes: View,
    orientation: Orientation,
    /// The factor for each output. Finding them takes a pass over the weight.
    factors: OnceLock<Result<Arc<Buffer>>>,
}

impl Renormalized {
    pub fn new(merged: Merged, magnitudes: View, orientation: Orientation) -> Self {
        Self {
            merged,
            magnitudes,
            orientation,
            factors: OnceLock::new(),
        }
    }

    fn find_factors(&self) -> Result<Arc<Buffer>> {
        let squared_norms = self.squared_norms()?;
        let mut factors = self.magnitudes.take_f32(0, squared_norms.len())?;
        for (factor, squared_norm) in factors.cast_mut::<f32>().iter_mut().zip(squared_norms) {
            *factor /= squared_norm.sqrt() as f32;
        }
        Ok(Arc::new(factors))
    }

    /// The sum of squares of each output's weights.
    fn squared_norms(&self) -> Result<Vec<f64>> {
        let LowRankUpdate { rows, columns, .. } = self.merged.update;
        let outputs = match self.orientation {
            Orientation::OutputsByInputs => rows,
            Orientation::InputsByOutputs => columns,
        };
        let mut sums = vec![0.0; outputs as usize];
        let elements = self.merged.elements();
        for start in (0..elements).step_by(NORM_READ_ELEMENTS as usize) {
            let count = NORM_READ_ELEMENTS.min(elements - start) as usize;
            let buffer = <dyn Values>::take(&self.merged, start, count)?;
            for piece in pieces(start, count, columns) {
                let values = &buffer.cast::<f32>()[piece.range()];
                let squares = values.iter().map(|&value| f64::from(value).powi(2));
                match self.orientation {
                    Orientation::OutputsByInputs => {
                        sums[piece.row as usize] += squares.sum::<f64>()
                    }
                    Orientation::InputsByOutputs => {
                        for (sum, square) in sums[piece.column as usize..].iter_mut().zip(squares) {
                            *sum += square;
                        }
                    }
                }
            }
        }
        Ok(sums)
    }
}

impl Values for Renormalized {
    fn dtype(&self) -> &Dtype {
        &Dtype::F32
    }

    fn read(&self, start: u64, out: &mut [u8]) -> Result<()> {
        let factors = self.factors.get_or_init(|| self.find_factors()).clone()?;
        let factors: &[f32] = factors.cast();
        self.merged.read(start, out)?;

        let out: &mut [f32] = bytemuck::cast_slice_mut(out);
        for piece in pieces(start, out.len(), self.merged.update.columns) {
            let values = &mut out[piece.range()];
            match self.orientation {
                Orientation::OutputsByInputs => {
                    for value in values {
                        *value *= factors[piece.row as usize];
                    }
                }
                Orientation::InputsByOutputs => {
                    for (value, factor) in values.iter_mut().zip(&factors[piece.column as usize..])
                    {
                        *value *= factor;
                    }
                }
            }
        }
        Ok(())
    }

    fn announce(&self) {
        self.magnitudes.announce();
        self.merged.announce();
    }
}
