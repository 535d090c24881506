//! Adds up a checkpoint, and a comparison.

use super::measure::{Measured, Squares};
use super::options::Options;
use crate::checkpoint::Checkpoint;
use crate::result::{Input, Status, Summary, Totals, finite};

/// A checkpoint as it was opened, whatever was transformed or filtered out later.
pub(super) fn input(checkpoint: &Checkpoint) -> Input {
    let origin = checkpoint.origin();
    let tensors = checkpoint.catalog().tensors();
    Input {
        source: origin.source.clone(),
        revision: origin.revision.clone(),
        totals: Totals::of(tensors),
        dtypes: Totals::by_dtype(tensors),
        malformed: origin.malformed.clone(),
    }
}

pub(super) fn summarize(listed: &[Measured], ignored: usize, options: &Options) -> Summary {
    let diffs = || listed.iter().map(|tensor| &tensor.diff);
    let count = |status| diffs().filter(|diff| diff.status == status).count();
    let drift = if options.structure_only {
        Drift::default()
    } else {
        Drift::of(listed)
    };
    Summary {
        unchanged: count(Status::Unchanged),
        changed: count(Status::Changed),
        added: count(Status::Added),
        removed: count(Status::Removed),
        reshaped: count(Status::Reshaped),
        not_compared: count(Status::NotCompared),
        retyped: diffs().filter(|diff| diff.is_retyped()).count(),
        renamed: diffs().filter(|diff| diff.is_renamed()).count(),
        ignored,
        nonfinite: diffs().filter(|diff| diff.has_nonfinite()).count(),
        max_abs: drift.max_abs,
        rel_l2: drift.rel_l2,
        worst_tensor: drift.worst_tensor,
    }
}

/// How far all same-shape float pairs moved, taken together.
#[derive(Default)]
struct Drift {
    max_abs: Option<f64>,
    rel_l2: Option<f64>,
    worst_tensor: Option<String>,
}

impl Drift {
    fn of(listed: &[Measured]) -> Self {
        let mut max_abs = 0.0f64;
        let mut squares = Squares::default();
        let mut worst_rel_l2 = 0.0;
        let mut worst_tensor = None;
        for tensor in listed {
            let Some(delta) = tensor.diff.drift() else {
                continue;
            };
            // A distance that is left out has overflowed.
            max_abs = max_abs.max(delta.max_abs.unwrap_or(f64::INFINITY));
            squares.add(tensor.squares);
            if let Some(rel_l2) = delta.rel_l2
                && rel_l2 > worst_rel_l2
            {
                worst_rel_l2 = rel_l2;
                worst_tensor = Some(&tensor.diff.name);
            }
        }
        Self {
            max_abs: finite(max_abs),
            rel_l2: squares.rel_l2(max_abs),
            worst_tensor: worst_tensor.cloned(),
        }
    }
}
