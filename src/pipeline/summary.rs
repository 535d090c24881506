//! Adds up a checkpoint, and a comparison.

use super::measure::{Measured, Movement, Squares};
use super::options::Options;
use crate::checkpoint::Checkpoint;
use crate::names::roles;
use crate::result::{Input, ModelDrift, Status, Summary, TensorDiff, Totals, finite};

/// A checkpoint as it was opened, whatever was transformed or filtered out later.
pub(super) fn input(checkpoint: &Checkpoint) -> Input {
    let origin = checkpoint.origin();
    let tensors = checkpoint.catalog().tensors();
    Input {
        source: origin.source.clone(),
        revision: origin.revision.clone(),
        fingerprint: origin.is_fingerprint,
        totals: Totals::of(tensors),
        dtypes: Totals::by_dtype(tensors),
        malformed: origin.malformed.clone(),
    }
}

pub(super) fn summarize(listed: &[Measured], ignored: usize, options: &Options) -> Summary {
    let mut summary = Summary::empty();
    let mut drift = Drift::default();
    let mut of_model = Drift::default();
    for tensor in listed {
        count(&mut summary, &tensor.diff);
        drift.add(tensor);
        if !roles::is_trainer_state(&tensor.diff.name) {
            of_model.add(tensor);
        }
    }
    summary.ignored = ignored;
    if !options.structure_only {
        let overall = drift.figures();
        summary.max_abs = overall.max_abs;
        summary.rel_l2 = overall.rel_l2;
        summary.estimate = overall.estimate;
        summary.worst_tensor = drift.worst_tensor.map(str::to_owned);
    }
    if (1..drift.pairs).contains(&of_model.pairs) {
        summary.model = Some(of_model.figures());
    }
    summary
}

fn count(summary: &mut Summary, diff: &TensorDiff) {
    match diff.status {
        Status::Unchanged => summary.unchanged += 1,
        Status::Changed => summary.changed += 1,
        Status::Added => summary.added += 1,
        Status::Removed => summary.removed += 1,
        Status::Reshaped => summary.reshaped += 1,
        Status::NotCompared | Status::Unknown => summary.not_compared += 1,
    }
    summary.retyped += usize::from(diff.is_retyped());
    summary.renamed += usize::from(diff.is_renamed());
    summary.nonfinite += usize::from(diff.has_nonfinite());
}

/// How far all same-shape float pairs moved, taken together.
#[derive(Default)]
struct Drift<'a> {
    pairs: usize,
    max_abs: f64,
    squares: Squares,
    /// Takes the place of those two where a side is a fingerprint.
    movement: Option<Movement>,
    worst_rel_l2: f64,
    worst_tensor: Option<&'a str>,
}

impl<'a> Drift<'a> {
    fn add(&mut self, tensor: &'a Measured) {
        if !tensor.diff.counts_as_drift() {
            return;
        }
        self.pairs += 1;
        if let Some(delta) = &tensor.diff.delta {
            // A distance that is left out has overflowed.
            self.max_abs = self.max_abs.max(delta.max_abs.unwrap_or(f64::INFINITY));
            self.squares.add(tensor.squares);
        }
        if let Some(digested) = &tensor.digested
            && let Some(movement) = &digested.movement
        {
            self.movement.get_or_insert_default().add(movement);
        }
        if let Some(rel_l2) = tensor.diff.rel_l2()
            && rel_l2 > self.worst_rel_l2
        {
            self.worst_rel_l2 = rel_l2;
            self.worst_tensor = Some(&tensor.diff.name);
        }
    }

    fn figures(&self) -> ModelDrift {
        match &self.movement {
            Some(movement) => ModelDrift {
                max_abs: None,
                rel_l2: None,
                estimate: Some(movement.estimate()),
            },
            None => ModelDrift {
                max_abs: finite(self.max_abs),
                rel_l2: self.squares.rel_l2(self.max_abs),
                estimate: None,
            },
        }
    }
}
