//! Everything that differs between two checkpoints.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Finding, Input, RenamedBy, Summary, TensorDiff};

/// Everything that differs between two checkpoints.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Diff {
    /// The first checkpoint.
    pub before: Input,
    /// The second checkpoint.
    pub after: Input,
    /// Whether only headers were read.
    pub structure_only: bool,
    /// The counts and the overall figures.
    pub summary: Summary,
    /// Every tensor that was selected, in natural name order.
    pub tensors: Vec<TensorDiff>,
    /// The rules that paired different names.
    pub renames: Vec<RenameRule>,
    /// The policy's maps, through which BEFORE was viewed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub maps: Vec<AppliedMap>,
    /// The header keys and config files that differ.
    pub metadata: Vec<MetadataChange>,
    /// With `--whole`: how many files were compared besides the checkpoints' own weights.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other_files: Option<usize>,
    /// Those of them that differ or are on one side only: how, by the path in the folder.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub differing_files: BTreeMap<String, String>,
    /// What happened, as far as it can be told.
    pub findings: Vec<Finding>,
    /// What a reader should know besides: files passed over, checks skipped.
    pub notes: Vec<String>,
}

/// A rule that paired tensors with different names.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RenameRule {
    /// `REGEX=TEXT`, as `--rename` takes it. The rules apply in the order listed.
    pub rule: String,
    /// How many names it rewrites.
    pub tensors: usize,
    /// Whether the user gave it or stdiff found it.
    pub by: RenamedBy,
}

/// One of the policy's maps, and how many tensors it gave.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct AppliedMap {
    /// Its names in BEFORE, as the policy has them.
    pub from: Vec<String>,
    /// Its names in AFTER. Empty if the name stays.
    pub to: Vec<String>,
    /// Its steps in order, such as `concat 0`, for people to read.
    pub steps: Vec<String>,
    /// How many tensors it gave.
    pub tensors: usize,
}

/// A header key, or a folder's config file, that differs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct MetadataChange {
    /// The key, or the file's name.
    pub key: String,
    /// Its text before; `None` if it was added.
    pub before: Option<String>,
    /// Its text after; `None` if it was removed.
    pub after: Option<String>,
}
