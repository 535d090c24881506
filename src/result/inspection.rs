//! What one checkpoint holds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Finding, Stats, Totals};
use crate::catalog::Dtype;

/// What one checkpoint holds. It serializes as `stdiff.inspect/1`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Inspection {
    pub(crate) schema: InspectionSchema,
    /// Its path or address.
    pub source: String,
    /// The commit that a Hub repository was read at.
    pub revision: Option<String>,
    /// The totals of the tensors listed.
    pub summary: Totals,
    /// The same for each dtype.
    pub dtypes: BTreeMap<Dtype, Totals>,
    /// How many tensors were filtered out.
    pub ignored: usize,
    /// The keys and values in its headers.
    pub metadata: BTreeMap<String, String>,
    /// Its tensors.
    pub tensors: Vec<InspectedTensor>,
    /// What stands out in their values.
    pub findings: Vec<Finding>,
    /// Why loaders would reject it, or disagree on it.
    pub malformed: Vec<String>,
    /// What a reader should know besides.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum InspectionSchema {
    #[serde(rename = "stdiff.inspect/1")]
    V1,
}

/// One line of an [`Inspection`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct InspectedTensor {
    /// Its name.
    pub name: String,
    /// Its dtype.
    pub dtype: Dtype,
    /// Its shape.
    pub shape: Vec<u64>,
    /// The bytes that it takes.
    pub bytes: u64,
    /// Its values, if they were asked for and could be decoded.
    pub stats: Option<Stats>,
}
