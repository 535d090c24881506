//! Where in one tensor the differences lie.

use serde::{Deserialize, Serialize};

use super::{Input, TensorDiff};

/// Where in one tensor the differences lie. It serializes as `stdiff.show/1`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Closeup {
    pub(crate) schema: CloseupSchema,
    /// The first checkpoint.
    pub before: Input,
    /// The second checkpoint.
    pub after: Input,
    /// Its row, as in a diff.
    pub tensor: TensorDiff,
    /// The finite elements that moved furthest, the furthest first.
    pub largest: Vec<MovedElement>,
    /// The first elements where NaN or infinity is new or gone.
    pub nonfinite: Vec<NonfiniteElement>,
    /// The slices along the chosen axis. `None` if no values were compared, or there is no axis.
    pub slices: Option<Slices>,
    /// The attention heads, where `config.json` tells which slices those are.
    pub heads: Option<Slices>,
    /// What a reader should know besides.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum CloseupSchema {
    #[serde(rename = "stdiff.show/1")]
    V1,
}

/// An element that is finite on both sides, and changed. A complex one's figures are magnitudes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MovedElement {
    /// Its position.
    pub index: Vec<u64>,
    /// Its value before.
    pub before: f64,
    /// Its value after.
    pub after: f64,
    /// after − before; `None` if that is out of `f64`'s range.
    pub delta: Option<f64>,
}

/// An element that changed, and is NaN or infinite on a side. Its values are text, as JSON has no NaN.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NonfiniteElement {
    /// Its position.
    pub index: Vec<u64>,
    /// Its value before: a number, `NaN`, `inf` or `-inf`.
    pub before: String,
    /// Its value after.
    pub after: String,
}

/// A tensor, cut across one axis into equal slices.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Slices {
    /// The axis, counted from 0.
    pub axis: usize,
    /// How many slices there are.
    pub count: u64,
    /// How many indices of the axis each one spans.
    pub width: u64,
    /// How many of them changed.
    pub changed: u64,
    /// The changed ones that moved most, by `l2`.
    pub top: Vec<MovedSlice>,
}

/// A slice that changed. Its figures are over the positions that are finite on both sides.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MovedSlice {
    /// Its number, counted from 0.
    pub index: u64,
    /// Its token, if the axis is the vocabulary. For a head of a fused weight, such as `k 3`: which it is.
    pub label: Option<String>,
    /// ‖after − before‖.
    pub l2: Option<f64>,
    /// That, divided by ‖before‖.
    pub rel_l2: Option<f64>,
}
