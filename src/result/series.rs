//! Drift along a run of checkpoints.

use serde::{Deserialize, Serialize};

use super::{Report, Summary, Verdict};

/// Drift along a run. It serializes as `stdiff.series/1`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Series {
    pub(crate) schema: SeriesSchema,
    /// The first checkpoint.
    pub first: String,
    /// One step for each checkpoint after it.
    pub steps: Vec<Step>,
    /// The drift of each family of tensors, such as `model.layers.*.mlp.up_proj.weight`.
    pub families: Vec<Curve>,
    /// The drift of each layer, such as `model.layers.3`.
    pub layers: Vec<Curve>,
    /// The first checkpoint that fails the gate.
    pub first_failure: Option<String>,
    /// The first in which NaN or infinity appeared.
    pub first_nonfinite: Option<String>,
    /// The first in which a tensor that had been moving stood still.
    pub first_stalled: Option<String>,
    /// Doubts about the order, and parts of the policy that had nothing to check.
    pub warnings: Vec<String>,
    /// What a reader should know of the checkpoints, such as the weight files that were passed over.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The first failure, with the tensors that failed.
    #[serde(skip)]
    pub(crate) failure: Option<Box<Report>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum SeriesSchema {
    #[serde(rename = "stdiff.series/1")]
    V1,
}

/// One checkpoint of a [`Series`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Step {
    /// Its path or address.
    pub source: String,
    /// Its comparison with the first checkpoint.
    pub from_first: Summary,
    /// Its comparison with the previous one.
    pub from_previous: Summary,
    /// The family that moved most since the previous one. One that got NaN or infinity comes first, and
    /// one that [starts near zero](Curve::starts_near_zero) is measured against the model's matrices.
    pub top_family: Option<String>,
    /// The tensors that have more NaN, or more infinite values, than before.
    pub new_nonfinite: Vec<String>,
    /// How many tensors have diverged: they hold NaN or infinity that the first checkpoint did not, or nothing
    /// but NaN. A mask that is added with its infinities does not count.
    #[serde(default)]
    pub diverged: usize,
    /// The tensors that moved in the previous step, and not in this one.
    pub stalled: Vec<String>,
    /// Its verdict, if the steps are gated.
    pub gate: Option<Verdict>,
}

impl Step {
    pub(crate) fn has_estimates(&self) -> bool {
        self.from_first.estimate.is_some() || self.from_previous.estimate.is_some()
    }
}

/// The relative L2 distance of some tensors, taken together, at each step. It is an estimate where
/// the step's summary has one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Curve {
    /// The family's pattern, or the layer's name.
    pub name: String,
    /// From the first checkpoint; `None` where that is undefined.
    pub from_first: Vec<Option<f64>>,
    /// From the previous one.
    pub from_previous: Vec<Option<f64>>,
    /// Whether its values start at zero or near it, as biases do. Its drift then tells of its growth.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub starts_near_zero: bool,
}
