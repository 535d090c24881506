//! The job that lists one checkpoint.

use super::explain;
use super::measure::{Measured, measure};
use super::options::Options;
use super::pairing::Pairing;
use super::{replicas, select, structure};
use crate::catalog::TensorId;
use crate::checkpoint::Checkpoint;
use crate::error::Result;
use crate::names::{Names, Which};
use crate::policy::{Matcher, Policy};
use crate::result::{InspectedTensor, Inspection, InspectionSchema, Totals};
use crate::transform::Sides;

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
    let catalog = checkpoint.catalog();
    let mut listed = selected(checkpoint, &options.common.policy)?;
    if options.file_order {
        listed.sort_by_key(|&id| checkpoint.tensor(id).history.position);
    }

    let sides = Sides {
        before: checkpoint.clone(),
        after: checkpoint.clone(),
    };
    let mut measured = Vec::new();
    if options.stats {
        measured = measure_as_added(&sides, &listed, &options.common)?;
    }
    let depth = Options {
        structure_only: !options.stats,
        threads: options.common.threads,
        ..Options::default()
    };
    let disagreement = replicas::check(checkpoint.origin(), &depth)?;
    checkpoint.verify()?;

    let descriptors = || listed.iter().map(|&id| &catalog[id]);
    let tensors = descriptors()
        .enumerate()
        .map(|(index, tensor)| InspectedTensor {
            name: tensor.name().to_owned(),
            dtype: tensor.dtype().clone(),
            shape: tensor.shape().to_vec(),
            bytes: tensor.bytes(),
            stats: measured
                .get(index)
                .and_then(|tensor| tensor.stats(Which::After).cloned()),
        });
    let origin = checkpoint.origin();
    let mut inspection = Inspection {
        schema: InspectionSchema::V1,
        source: origin.source.clone(),
        revision: origin.revision.clone(),
        summary: Totals::of(descriptors()),
        dtypes: Totals::by_dtype(descriptors()),
        ignored: catalog.tensors().len() - listed.len(),
        metadata: origin.metadata.clone(),
        tensors: tensors.collect(),
        findings: explain::of_one_checkpoint(&measured),
        malformed: origin.malformed.clone(),
        notes: origin.notes.clone(),
    };
    if let Some(disagreement) = disagreement {
        inspection.malformed.push(disagreement.fault);
        inspection.findings.push(disagreement.finding);
    }
    Ok(inspection)
}

/// The tensors that the policy's `only` and `ignore` leave. The rest of it does not apply.
pub(super) fn selected(checkpoint: &Checkpoint, policy: &Policy) -> Result<Vec<TensorId>> {
    let catalog = checkpoint.catalog();
    let names = |id: TensorId| Names::single(catalog[id].name());
    // With no filter, a checkpoint without tensors is listed, and is no error.
    if !policy.only.is_empty() || !policy.ignore.is_empty() {
        let filters = Policy {
            only: policy.only.clone(),
            ignore: policy.ignore.clone(),
            ..Policy::default()
        };
        let all_names: Vec<Names> = catalog.ids().map(names).collect();
        select::refuse_idle_patterns(&filters, &all_names)?;
    }
    let matcher = Matcher::new(policy);
    Ok(catalog
        .ids()
        .filter(|&id| matcher.selects(names(id)))
        .collect())
}

/// A tensor's statistics are those that a comparison would give it if it had been added.
fn measure_as_added<'a>(
    sides: &'a Sides,
    ids: &[TensorId],
    common: &Options,
) -> Result<Vec<Measured<'a>>> {
    let options = Options {
        threads: common.threads,
        progress: common.progress.clone(),
        cancel: common.cancel.clone(),
        ..Options::default()
    };
    let pairings = ids.iter().copied().map(Pairing::Added).collect();
    let structures = structure::diff(sides.before.catalog(), sides.after.catalog(), pairings);
    measure(sides, &structures, &options)
}
