//! Lists one checkpoint.

use crate::checkpoint::Checkpoint;
use crate::error::Result;
use crate::pipeline::align::Pairing;
use crate::pipeline::diff::Options;
use crate::pipeline::explain::{self};
use crate::pipeline::measure::{self as compare, Row};
use crate::policy::Names;
use crate::result::Totals;
use crate::result::{InspectedTensor, Inspection};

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

/// Lists a checkpoint's tensors, from its headers alone unless statistics are asked for.
///
/// # Errors
/// If the patterns select nothing, or values are asked for and cannot be read.
pub fn inspect(checkpoint: &Checkpoint, options: &InspectOptions) -> Result<Inspection> {
    let mut policy = crate::policy::Policy::default();
    (policy.only, policy.ignore) = (
        options.common.policy.only.clone(),
        options.common.policy.ignore.clone(),
    );
    let all = checkpoint.tensors();
    if !(policy.only.is_empty() && policy.ignore.is_empty()) {
        policy.coverage(
            &all.iter()
                .map(|tensor| Names(None, Some(tensor.name())))
                .collect::<Vec<_>>(),
        )?;
    }
    let mut chosen: Vec<_> = all
        .iter()
        .filter(|tensor| policy.selects(Names(None, Some(tensor.name()))))
        .collect();
    if options.file_order {
        chosen.sort_by_key(|tensor| tensor.position);
    }
    let mut rows = Vec::new();
    if options.stats {
        rows.extend(chosen.iter().map(|&tensor| {
            Row::new(Pairing {
                before: None,
                after: Some(tensor),
                renamed_by: None,
            })
        }));
        compare::measure(&mut rows, &policy, false, options.common.pass())?;
    }
    checkpoint.verify()?;
    let tensors = chosen
        .iter()
        .enumerate()
        .map(|(at, tensor)| InspectedTensor {
            name: tensor.name().to_owned(),
            dtype: tensor.dtype().clone(),
            shape: tensor.shape().to_vec(),
            bytes: tensor.descriptor.bytes(),
            stats: rows.get(at).and_then(|row| Some(row.side(true)?.1.clone())),
        });
    let (summary, dtypes) = Totals::of(chosen.iter().map(|tensor| &tensor.descriptor));
    Ok(Inspection {
        schema: crate::result::InspectionSchema::V1,
        source: checkpoint.source().to_owned(),
        revision: checkpoint.revision.clone(),
        summary,
        dtypes,
        ignored: all.len() - chosen.len(),
        metadata: checkpoint.metadata().clone(),
        tensors: tensors.collect(),
        findings: explain::nonfinite(&rows)
            .into_iter()
            .chain(explain::inert_adapter(&rows))
            .collect(),
        malformed: checkpoint.contents.malformed.clone(),
        notes: checkpoint.contents.notes.clone(),
    })
}
