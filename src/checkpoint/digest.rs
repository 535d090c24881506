//! What a fingerprint holds in the place of a tensor's values.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kernel::Hashes;

pub(crate) struct Digest {
    pub hashes: Hashes,
    pub stats: DigestStats,
    /// The row-major position of the first NaN or infinity.
    pub first_nonfinite: Option<u64>,
    /// `None` if the values are too large for one.
    pub sketch: Option<Vec<f32>>,
}

/// The statistics of the finite elements, and the counts of the others, as in a report.
// A type of its own, since a report may gain fields and this version of the fingerprint may not.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct DigestStats {
    pub mean: Option<f64>,
    pub std: Option<f64>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub l2: Option<f64>,
    pub nan: u64,
    pub inf: u64,
    pub zeros: u64,
}

/// The stored tensors that a quantized weight stands for.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct KeptParts {
    pub names: BTreeSet<String>,
    /// How the names of its scales end.
    pub scales: BTreeSet<String>,
    /// The tensors and settings that tell a loader to apply those.
    pub markers: BTreeSet<String>,
}
