//! One tensor's entry in a report.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Delta, Estimate, Profile, Stats, finite};
use crate::catalog::Dtype;
use crate::names::{Names, Which};

/// What became of a tensor. Being retyped or renamed is apart from this.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// The same shape, and every value is equal.
    Unchanged,
    /// The same shape, and some value differs.
    Changed,
    /// Only AFTER has it.
    Added,
    /// Only BEFORE has it.
    Removed,
    /// The shapes differ.
    Reshaped,
    /// The same shape, and the values were not compared.
    NotCompared,
    /// One that a later release wrote, in a report that was read back.
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

/// How the values of a reshaped pair were lined up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ComparedAs {
    /// One axis changed, and the part that both have was compared.
    Overlap,
    /// The last two axes are swapped.
    Transposed,
    /// As many elements in another shape, compared in row-major order.
    Flat,
    /// The same axes in another order, other than a swap of the last two.
    Permuted,
    /// One that a later release wrote, in a report that was read back.
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

/// What a tensor's figures are of, in a comparison of updates.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MeasuredAs {
    /// An adapter's ΔW, or the tensor minus the base's.
    Update,
    /// The tensor as it is, for want of a base to subtract.
    Weight,
    /// One that a later release wrote, in a report that was read back.
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

/// What paired two tensors that have different names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RenamedBy {
    /// A rename in the policy.
    User,
    /// A format's own naming, such as GGUF's.
    Format,
    /// A wrapper or a spelling that stdiff inferred.
    Rule,
    /// Equal values.
    Content,
    /// One that a later release wrote, in a report that was read back.
    #[serde(other)]
    #[schemars(skip)]
    Unknown,
}

/// A tensor as one checkpoint has it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Side {
    /// Its name.
    pub name: String,
    /// Its dtype.
    pub dtype: Dtype,
    /// Its shape.
    pub shape: Vec<u64>,
    /// Its values, if they were read and could be decoded. A tensor that is stored as parts and not
    /// decoded has them only if a part holds NaN or infinity, and then only those counts.
    pub stats: Option<Stats>,
}

/// One tensor across both checkpoints.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TensorDiff {
    /// AFTER's name, if it has one.
    pub name: String,
    /// What became of it.
    pub status: Status,
    /// `None` if it was added.
    pub before: Option<Side>,
    /// `None` if it was removed.
    pub after: Option<Side>,
    /// `None` if the values were not compared, or only as bytes or with a fingerprint.
    pub delta: Option<Delta>,
    /// What stands for `delta` where a side is a fingerprint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimate: Option<Box<Estimate>>,
    /// For a reshaped pair: how its values were lined up.
    pub compared_as: Option<ComparedAs>,
    /// For a permuted pair: the axis of BEFORE that each axis of AFTER is, as `numpy.transpose` takes them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub axes: Option<Vec<usize>>,
    /// Why the values were not compared, or have no figures.
    pub reason: Option<String>,
    /// For a quantized pair of one dtype that is retyped all the same: a stored part that differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retyped_part: Option<String>,
    /// For a pair with two names: what paired them.
    pub renamed_by: Option<RenamedBy>,
    /// The tensors of BEFORE that a map made it from. Its side `before` is what the map gave.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mapped_from: Vec<String>,
    /// For an added or removed tensor: one that stayed, and that it equals on its own side.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tied_to: Option<String>,
    /// Whether an adapter was merged into BEFORE's tensor.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adapted: bool,
    /// Whether the adapter gave BEFORE's tensor another shape, as for a grown vocabulary.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub resized_by_adapter: bool,
    /// With `--updates` or `--base`: what its statistics and its `delta` are of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measured_as: Option<MeasuredAs>,
    /// For the HTML report alone.
    #[serde(skip)]
    pub(crate) profile: Option<Box<Profile>>,
}

impl Side {
    /// The product of its shape.
    pub fn elements(&self) -> u64 {
        self.shape
            .iter()
            .fold(1, |product, &len| product.saturating_mul(len))
    }

    /// Whether its values were read, and none is anything but zero.
    pub(crate) fn is_all_zeros(&self) -> bool {
        self.stats
            .as_ref()
            .is_some_and(|stats| stats.zeros == self.elements())
    }

    pub(crate) fn nonfinite(&self) -> u64 {
        self.stats.as_ref().map_or(0, Stats::nonfinite)
    }
}

impl TensorDiff {
    /// Whether both sides have it, with different dtypes or with a [`retyped_part`](Self::retyped_part).
    pub fn is_retyped(&self) -> bool {
        self.sides().is_some_and(|(before, after)| {
            before.dtype != after.dtype || self.retyped_part.is_some()
        })
    }

    /// Whether both sides have it, under different names.
    pub fn is_renamed(&self) -> bool {
        self.sides()
            .is_some_and(|(before, after)| before.name != after.name)
    }

    pub(crate) fn side(&self, side: Which) -> Option<&Side> {
        match side {
            Which::Before => self.before.as_ref(),
            Which::After => self.after.as_ref(),
        }
    }

    /// BEFORE's side and AFTER's, if it is a pair.
    pub(crate) fn sides(&self) -> Option<(&Side, &Side)> {
        self.before.as_ref().zip(self.after.as_ref())
    }

    /// AFTER's side, or BEFORE's if it was removed.
    pub(crate) fn latest(&self) -> Option<&Side> {
        self.after.as_ref().or(self.before.as_ref())
    }

    pub(crate) fn names(&self) -> Names<'_> {
        Names {
            before: self.before.as_ref().map(|side| side.name.as_str()),
            after: self.after.as_ref().map(|side| side.name.as_str()),
            sources: &self.mapped_from,
        }
    }

    /// Whether both sides are integers: a step counter, which would drown the weights in a ranking.
    pub(crate) fn is_integer(&self) -> bool {
        self.sides()
            .is_some_and(|(before, after)| before.dtype.is_integer() && after.dtype.is_integer())
    }

    /// Whether any value that was compared differs, NaN and infinity included.
    pub(crate) fn moved(&self) -> bool {
        match (&self.delta, &self.estimate) {
            (Some(delta), _) => delta.changed > 0,
            (None, Some(estimate)) => estimate.differs,
            (None, None) => self.status == Status::Changed,
        }
    }

    /// Whether it has a `delta` or an `estimate`.
    pub(crate) fn has_figures(&self) -> bool {
        self.delta.is_some() || self.estimate.is_some()
    }

    /// Measured or estimated, for people to read. A verdict goes by the bounds.
    pub(crate) fn rel_l2(&self) -> Option<f64> {
        match &self.estimate {
            Some(estimate) => estimate.rel_l2,
            None => self.delta.as_ref()?.rel_l2,
        }
    }

    /// What `rel_l2` is at most.
    pub(crate) fn highest_rel_l2(&self) -> Option<f64> {
        match &self.estimate {
            Some(estimate) => estimate.high,
            None => self.rel_l2(),
        }
    }

    /// What `rel_l2` is at least.
    pub(crate) fn lowest_rel_l2(&self) -> Option<f64> {
        match &self.estimate {
            Some(estimate) => estimate.low,
            None => self.rel_l2(),
        }
    }

    /// One statistic of AFTER minus that of BEFORE.
    pub(crate) fn shift_of(&self, statistic: fn(&Stats) -> Option<f64>) -> Option<f64> {
        let (before, after) = self.sides()?;
        finite(statistic(after.stats.as_ref()?)? - statistic(before.stats.as_ref()?)?)
    }

    /// Whether NaN or infinity is new, moved or gone among the values that were compared.
    pub(crate) fn nonfinite_moved(&self) -> bool {
        match (&self.delta, &self.estimate) {
            (Some(delta), _) => delta.nonfinite_changed > 0,
            (None, Some(estimate)) => estimate.nonfinite_differs,
            (None, None) => false,
        }
    }

    /// Whether NaN or infinity is new, moved or gone. Where values were not compared, any in AFTER
    /// is new, and any in BEFORE's tensor of the same shape may be gone.
    pub(crate) fn has_new_nonfinite(&self) -> bool {
        if let Some(delta) = &self.delta {
            return delta.nonfinite_changed + delta.nonfinite_added > 0;
        }
        if let Some(estimate) = &self.estimate {
            return estimate.nonfinite_differs;
        }
        let had_nonfinite = self
            .before
            .as_ref()
            .is_some_and(|side| side.nonfinite() > 0);
        match self.status {
            Status::Unchanged => false,
            Status::Changed | Status::NotCompared => had_nonfinite || self.has_nonfinite(),
            _ => self.has_nonfinite(),
        }
    }

    /// Whether AFTER has any NaN or infinity.
    pub(crate) fn has_nonfinite(&self) -> bool {
        self.after.as_ref().is_some_and(|side| side.nonfinite() > 0)
    }

    /// Whether it has figures that count towards the whole checkpoint's.
    pub(crate) fn counts_as_drift(&self) -> bool {
        self.has_figures() && self.status != Status::Reshaped && !self.is_integer()
    }
}
