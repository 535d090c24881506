//! The totals of a checkpoint and of a comparison.

use crate::checkpoint::Checkpoint;
use crate::pipeline::measure::Row;
use crate::result as figures;
use crate::result::Status;
use crate::result::{Input, Summary, Totals};

impl Input {
    pub(crate) fn new(checkpoint: &Checkpoint) -> Self {
        let (totals, dtypes) =
            Totals::of(checkpoint.tensors().iter().map(|tensor| &tensor.descriptor));
        let (source, revision) = (checkpoint.source().to_owned(), checkpoint.revision.clone());
        Self {
            source,
            revision,
            totals,
            dtypes,
            malformed: checkpoint.contents.malformed.clone(),
        }
    }
}

impl Summary {
    pub(crate) fn new(rows: &[Row], ignored: usize, values_read: bool) -> Self {
        let count = |keep: &dyn Fn(&Row) -> bool| rows.iter().filter(|row| keep(row)).count();
        let with = |status| count(&|row| row.diff.status == status);
        let (mut max_abs, mut squares, mut worst) = (0.0f64, [0.0; 2], (0.0, None));
        for (row, delta) in rows.iter().filter_map(|row| Some((row, row.diff.drift()?))) {
            max_abs = max_abs.max(delta.max_abs.unwrap_or(f64::INFINITY));
            squares = [squares[0] + row.squares[0], squares[1] + row.squares[1]];
            if let Some(drift) = delta.rel_l2.filter(|&drift| drift > worst.0) {
                worst = (drift, Some(&row.diff.name));
            }
        }
        Self {
            unchanged: with(Status::Unchanged),
            changed: with(Status::Changed),
            added: with(Status::Added),
            removed: with(Status::Removed),
            reshaped: with(Status::Reshaped),
            not_compared: with(Status::NotCompared),
            retyped: count(&|row| row.diff.is_retyped()),
            renamed: count(&|row| row.diff.is_renamed()),
            ignored,
            nonfinite: count(&|row| row.first_nonfinite.is_some()),
            max_abs: figures::finite(max_abs).filter(|_| values_read),
            rel_l2: figures::rel_l2(squares[0], squares[1], max_abs).filter(|_| values_read),
            worst_tensor: worst.1.cloned(),
        }
    }
}
