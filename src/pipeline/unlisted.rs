//! Finds the renames by content among the tensors that were filtered out.
//!
//! A swap shows only in both its halves, and `--only` may have left one of them out.

use foldhash::HashSet;

use super::measure::{Measured, measure};
use super::options::Options;
use super::pairing::Pairing;
use super::{rematch, structure};
use crate::error::Result;
use crate::names::Which;
use crate::policy::Kind;
use crate::result::{RenamedBy, TensorDiff};
use crate::transform::Sides;

/// Reads only the leftovers of `all` that could have traded places with a listed tensor, and only
/// where the gate would let that rename pass.
pub(super) fn renames(
    sides: &Sides,
    all: &[Pairing],
    listed: &[Measured],
    options: &Options,
) -> Result<Vec<TensorDiff>> {
    let mut allowances = options.policy.all_allowances();
    if !allowances.any(|allowance| allowance.kind == Kind::Renamed) {
        return Ok(Vec::new());
    }
    let mut shapes = HashSet::default();
    let mut taken = HashSet::default();
    for tensor in listed {
        let pairing = tensor.structure.pairing;
        taken.extend(pairing.id(Which::Before).map(Pairing::Removed));
        taken.extend(pairing.id(Which::After).map(Pairing::Added));
        if is_renamed_by_content(&tensor.diff) {
            shapes.extend(tensor.tensors.after.map(|after| after.shape()));
        }
    }
    let mut leftovers = all.to_vec();
    leftovers.retain(|pairing| {
        let shape = match *pairing {
            Pairing::Paired(_) => return false,
            Pairing::Removed(id) => sides.before.catalog()[id].shape(),
            Pairing::Added(id) => sides.after.catalog()[id].shape(),
        };
        shapes.contains(shape) && !taken.contains(pairing)
    });
    if leftovers.is_empty() {
        return Ok(Vec::new());
    }

    let structures = structure::diff(sides.before.catalog(), sides.after.catalog(), leftovers);
    let measured = measure(sides, &structures, options)?;
    let paired = rematch::pair_by_content(sides, measured, options)?;
    let diffs = paired.into_iter().map(|tensor| tensor.diff);
    Ok(diffs.filter(is_renamed_by_content).collect())
}

fn is_renamed_by_content(tensor: &TensorDiff) -> bool {
    tensor.renamed_by == Some(RenamedBy::Content)
}
