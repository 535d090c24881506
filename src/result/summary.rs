//! The totals of a checkpoint and of a comparison.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Estimate;
use crate::catalog::{Dtype, TensorDescriptor};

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

    pub(crate) fn of<'a>(tensors: impl IntoIterator<Item = &'a TensorDescriptor>) -> Self {
        let mut totals = Self::default();
        for tensor in tensors {
            totals.add(tensor.elements(), tensor.bytes());
        }
        totals
    }

    pub(crate) fn by_dtype<'a>(
        tensors: impl IntoIterator<Item = &'a TensorDescriptor>,
    ) -> BTreeMap<Dtype, Self> {
        let mut by_dtype = BTreeMap::<Dtype, Self>::new();
        for tensor in tensors {
            let totals = by_dtype.entry(tensor.dtype().clone()).or_default();
            totals.add(tensor.elements(), tensor.bytes());
        }
        by_dtype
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
    /// Whether it is a fingerprint, and so has no values.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub fingerprint: bool,
    /// What it holds.
    #[serde(flatten)]
    pub totals: Totals,
    /// The same for each dtype.
    pub dtypes: BTreeMap<Dtype, Totals>,
    /// Why loaders would reject it, or disagree on it. BEFORE has those of an adapter or a base too.
    pub malformed: Vec<String>,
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
    /// What stands for `rel_l2` where a side is a fingerprint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Estimate>,
    /// The pair among them with the highest `rel_l2`, unless none moved.
    pub worst_tensor: Option<String>,
    /// Where those pairs include a trainer's state beside the model: the drift of the model alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelDrift>,
}

/// The overall figures without optimizer state and step counters, which are known by their names.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ModelDrift {
    /// The largest distance.
    pub max_abs: Option<f64>,
    /// ‖after − before‖ / ‖before‖.
    pub rel_l2: Option<f64>,
    /// What stands for `rel_l2` where a side is a fingerprint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Estimate>,
}

impl Summary {
    /// The overall drift, measured or estimated.
    pub(crate) fn drift(&self) -> Option<f64> {
        match &self.estimate {
            Some(estimate) => estimate.rel_l2,
            None => self.rel_l2,
        }
    }

    /// That of no tensors.
    pub(crate) fn empty() -> Self {
        Self {
            unchanged: 0,
            changed: 0,
            added: 0,
            removed: 0,
            reshaped: 0,
            not_compared: 0,
            retyped: 0,
            renamed: 0,
            ignored: 0,
            nonfinite: 0,
            max_abs: None,
            rel_l2: None,
            estimate: None,
            worst_tensor: None,
            model: None,
        }
    }
}
