//! Lists one checkpoint.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::align::Pairing;
use crate::catalog::Dtype;
use crate::checkpoint::Checkpoint;
use crate::compare::{self, Row};
use crate::diff::{Options, Totals};
use crate::error::Result;
use crate::explain::{self, Finding};
use crate::figures::Stats;
use crate::policy::Names;

/// How to list a checkpoint.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct InspectOptions {
    /// Of these, the policy's `only` and `ignore`, the threads and the progress callback apply.
    pub common: Options,
    /// Read the values, and describe each tensor's.
    pub stats: bool,
    /// List tensors in the order of their data, not of their names.
    pub file_order: bool,
}

/// What one checkpoint holds. It serializes as `stdiff.inspect/1`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Inspection {
    schema: Schema,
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
enum Schema {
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

/// Lists a checkpoint's tensors, from its headers alone unless statistics are asked for.
///
/// # Errors
/// If the patterns select nothing, or values are asked for and cannot be read.
pub fn inspect(checkpoint: &Checkpoint, options: &InspectOptions) -> Result<Inspection> {
    let mut policy = crate::policy::Policy::default();
    (policy.only, policy.ignore) = (options.common.policy.only.clone(), options.common.policy.ignore.clone());
    let all = checkpoint.tensors();
    if !(policy.only.is_empty() && policy.ignore.is_empty()) {
        policy.coverage(&all.iter().map(|tensor| Names(None, Some(tensor.name()))).collect::<Vec<_>>())?;
    }
    let mut chosen: Vec<_> = all.iter().filter(|tensor| policy.selects(Names(None, Some(tensor.name())))).collect();
    if options.file_order {
        chosen.sort_by_key(|tensor| tensor.position);
    }
    let mut rows = Vec::new();
    if options.stats {
        rows.extend(
            chosen.iter().map(|&tensor| Row::new(Pairing { before: None, after: Some(tensor), renamed_by: None })),
        );
        compare::measure(&mut rows, &policy, false, options.common.pass())?;
    }
    checkpoint.verify()?;
    let tensors = chosen.iter().enumerate().map(|(at, tensor)| InspectedTensor {
        name: tensor.name().to_owned(),
        dtype: tensor.dtype().clone(),
        shape: tensor.shape().to_vec(),
        bytes: tensor.descriptor.bytes(),
        stats: rows.get(at).and_then(|row| Some(row.side(true)?.1.clone())),
    });
    let (summary, dtypes) = Totals::of(chosen.iter().map(|tensor| &tensor.descriptor));
    Ok(Inspection {
        schema: Schema::V1,
        source: checkpoint.source().to_owned(),
        revision: checkpoint.revision.clone(),
        summary,
        dtypes,
        ignored: all.len() - chosen.len(),
        metadata: checkpoint.metadata().clone(),
        tensors: tensors.collect(),
        findings: explain::nonfinite(&rows).into_iter().chain(explain::inert_adapter(&rows)).collect(),
        malformed: checkpoint.contents.malformed.clone(),
        notes: checkpoint.contents.notes.clone(),
    })
}
