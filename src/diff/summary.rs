//! The totals of a checkpoint and of a comparison.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::catalog::{Dtype, TensorDescriptor};
use crate::checkpoint::Checkpoint;
use crate::compare::Row;
use crate::figures;
use crate::structure::Status;

/// How much some tensors hold.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Totals {
    /// How many tensors.
    pub tensors: usize,
    /// How many elements: the parameter count.
    pub elements: u64,
    /// How many bytes they take.
    pub bytes: u64,
}

impl Totals {
    pub(crate) fn add(&mut self, elements: u64, bytes: u64) {
        self.tensors += 1;
        self.elements = self.elements.saturating_add(elements);
        self.bytes = self.bytes.saturating_add(bytes);
    }

    /// The totals of all `tensors`, and of each dtype.
    pub(crate) fn of<'a>(tensors: impl Iterator<Item = &'a TensorDescriptor>) -> (Self, BTreeMap<Dtype, Self>) {
        let (mut all, mut by_dtype) = (Self::default(), BTreeMap::<Dtype, Self>::new());
        for tensor in tensors {
            all.add(tensor.elements(), tensor.bytes());
            by_dtype.entry(tensor.dtype().clone()).or_default().add(tensor.elements(), tensor.bytes());
        }
        (all, by_dtype)
    }
}

/// One of the checkpoints in a report, whole, whatever was filtered out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Input {
    /// Its path or address.
    pub source: String,
    /// The commit that a Hub repository was read at.
    pub revision: Option<String>,
    /// What it holds.
    #[serde(flatten)]
    pub totals: Totals,
    /// The same for each dtype.
    pub dtypes: BTreeMap<Dtype, Totals>,
    /// Why loaders would reject it, or disagree on it.
    pub malformed: Vec<String>,
}

impl Input {
    pub(crate) fn new(checkpoint: &Checkpoint) -> Self {
        let (totals, dtypes) = Totals::of(checkpoint.tensors().iter().map(|tensor| &tensor.descriptor));
        let (source, revision) = (checkpoint.source().to_owned(), checkpoint.revision.clone());
        Self { source, revision, totals, dtypes, malformed: checkpoint.contents.malformed.clone() }
    }
}

/// A comparison in numbers. The first six counts add up to the number of tensors listed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Summary {
    /// Pairs with equal values.
    pub unchanged: usize,
    /// Pairs of one shape whose values differ.
    pub changed: usize,
    /// Tensors that only AFTER has.
    pub added: usize,
    /// Tensors that only BEFORE has.
    pub removed: usize,
    /// Pairs whose shapes differ.
    pub reshaped: usize,
    /// Pairs of one shape whose values were not compared.
    pub not_compared: usize,
    /// Pairs whose dtypes differ, whatever their status.
    pub retyped: usize,
    /// Pairs whose names differ, whatever their status.
    pub renamed: usize,
    /// Tensors that were filtered out.
    pub ignored: usize,
    /// Tensors with NaN or infinity in AFTER.
    pub nonfinite: usize,
    /// The largest distance in any same-shape float pair.
    pub max_abs: Option<f64>,
    /// ‖after − before‖ / ‖before‖ over all those pairs together: the overall drift.
    pub rel_l2: Option<f64>,
    /// The pair among them with the highest `rel_l2`, unless none moved.
    pub worst_tensor: Option<String>,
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
