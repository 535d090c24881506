//! The figures of one tensor, and of a pair.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One tensor's values. A complex tensor's are its magnitudes.
///
/// The five statistics are over the finite elements. They are `None` if there are none, or if
/// `F64` values are so large or small that their squares leave the range.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Stats {
    /// The mean.
    pub mean: Option<f64>,
    /// The standard deviation, dividing by n.
    pub std: Option<f64>,
    /// The least value.
    pub min: Option<f64>,
    /// The greatest value.
    pub max: Option<f64>,
    /// The Euclidean norm.
    pub l2: Option<f64>,
    /// How many elements are NaN.
    pub nan: u64,
    /// How many are infinite.
    pub inf: u64,
    /// How many are zero.
    pub zeros: u64,
}

/// How a pair of tensors differs.
///
/// Distances are of after − before, over the positions that are finite on both sides. A figure is
/// `None` where it is undefined or out of `f64`'s range.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Delta {
    /// How many positions were compared.
    pub compared: u64,
    /// How many of them differ. NaN equals NaN, and −0 equals 0.
    pub changed: u64,
    /// How many of those have NaN or infinity on either side.
    pub nonfinite_changed: u64,
    /// How many NaN or infinite values lie in the part that a resized tensor gained, or came with an adapter.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub nonfinite_added: u64,
    /// The largest distance.
    pub max_abs: Option<f64>,
    /// The first position, in row-major order, with that distance, unless it is 0.
    pub max_abs_index: Option<Vec<u64>>,
    /// The mean distance.
    pub mean_abs: Option<f64>,
    /// The root of the mean squared distance.
    pub rmse: Option<f64>,
    /// ‖after − before‖ / ‖before‖; 0 if nothing differs.
    pub rel_l2: Option<f64>,
    /// The cosine of the angle between the two.
    pub cosine: Option<f64>,
    /// After's mean minus before's.
    pub mean: Option<f64>,
    /// After's standard deviation minus before's.
    pub std: Option<f64>,
    /// After's least value minus before's.
    pub min: Option<f64>,
    /// After's greatest value minus before's.
    pub max: Option<f64>,
    /// With `atol`, `rtol` or `close`: how many positions break them.
    pub outside: Option<u64>,
    /// The first of those.
    pub first_outside: Option<Box<Outlier>>,
    /// With `max-ulps`: the largest distance, in steps of the coarser dtype.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_ulps: Option<u64>,
    /// With an adapter: how much of its update AFTER holds. 1 is merged, 0 skipped, 2 merged twice.
    pub applied: Option<f64>,
    /// With an adapter: the Euclidean norm of its update.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub update_l2: Option<f64>,
    /// With an adapter: how far the worst element is from the merge, beyond rounding, as a share of
    /// the update's largest element.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_residual: Option<f64>,
}

/// How a pair differs where a side is a fingerprint.
///
/// The figures are `None` where they are undefined, as from all zeros, or cannot be estimated.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Estimate {
    /// About ‖after − before‖ / ‖before‖; 0 if nothing differs.
    pub rel_l2: Option<f64>,
    /// The true figure is between this and `high` for more than 99% of tensors.
    pub low: Option<f64>,
    /// What `max-rel-l2` judges.
    pub high: Option<f64>,
    /// About ‖after − before‖.
    pub l2: Option<f64>,
    /// Whether any value differs. This is exact.
    pub differs: bool,
    /// Whether NaN or infinity is new, moved or gone. This is exact too.
    pub nonfinite_differs: bool,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// One element outside the tolerance.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Outlier {
    /// Its position.
    pub index: Vec<u64>,
    /// Its value before.
    pub before: f64,
    /// Its value after.
    pub after: f64,
}

/// `None` for NaN and infinity, which JSON cannot hold; and 0 for −0.
pub(crate) fn finite(value: f64) -> Option<f64> {
    value.is_finite().then_some(value + 0.0)
}

impl Stats {
    pub(crate) fn nonfinite(&self) -> u64 {
        self.nan + self.inf
    }

    /// Whether the finite elements, if there are any, are all one value.
    pub(crate) fn is_constant(&self) -> bool {
        self.min == self.max
    }

    /// Whether each of the finite ones among `elements` is 0 or one other value.
    pub(crate) fn is_mask(&self, elements: u64) -> bool {
        /// The accuracy of a sum of squares.
        const NORM_TOLERANCE: f64 = 1e-9;

        let other = match (self.min, self.max) {
            (Some(0.0), Some(other)) | (Some(other), Some(0.0)) => other.abs(),
            _ => return false,
        };
        // Any element between the two would leave the norm short of this.
        let others = elements - self.zeros - self.nonfinite();
        let norm_of_mask = other * (others as f64).sqrt();
        self.l2
            .is_some_and(|norm| norm >= norm_of_mask * (1.0 - NORM_TOLERANCE))
    }
}

impl Delta {
    /// Whether the mean moved by more than this `share` of the RMS distance. It moves by all of it
    /// only if every element moved by one amount.
    pub(crate) fn mean_shift_exceeds(&self, share: f64) -> bool {
        match (self.mean, self.rmse) {
            (Some(mean), Some(rmse)) => mean.abs() > share * rmse,
            _ => false,
        }
    }

    /// The changed positions that are finite on both sides.
    pub(crate) fn finite_changed(&self) -> u64 {
        self.changed.saturating_sub(self.nonfinite_changed)
    }
}

/// How large a pair's differences are and where they lie, small enough to keep for every tensor.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub(crate) struct Profile {
    /// The binary exponent of the first bin. Smaller differences are counted in it too.
    pub exponent: i32,
    /// How many values fell, and how many rose, by an amount in each octave.
    pub fell: Vec<u64>,
    pub rose: Vec<u64>,
    pub extent: Extent,
    /// A character for each cell: `.` for no change, `!` for a non-finite one, and `A` to `Z` for its
    /// largest distance as a share of the tensor's.
    pub cells: String,
}

/// The rows and columns of elements in a [`Profile`]'s map, and in each of its cells.
///
/// A page holds one for each tensor, so it is written as an array, without the names.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(into = "[u64; 4]")]
pub(crate) struct Extent {
    pub rows: u64,
    pub columns: u64,
    pub cell_rows: u64,
    pub cell_columns: u64,
}

impl From<Extent> for [u64; 4] {
    fn from(extent: Extent) -> Self {
        [
            extent.rows,
            extent.columns,
            extent.cell_rows,
            extent.cell_columns,
        ]
    }
}
