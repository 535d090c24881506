//! Finds each parameter in the flat vectors of the ranks.
//!
//! ```text
//!                  rank 0         rank 1
//! stages 1 and 2   [a a a a b]    [b b c c -]     a group is joined, and then cut
//! stage 3          [a a b b c]    [a a b - c]     each parameter is cut, and padded
//! ```

use super::flat::Flat;
use super::model_state::{ModelState, Parameter};
use super::partition::Partition;
use crate::checkpoint::Tensor;
use crate::error::{Error, Result};

/// The trained parameters of stages 1 and 2.
pub(super) fn from_groups(groups: &[Vec<Parameter>], ranks: &[Partition]) -> Result<Vec<Tensor>> {
    for rank in ranks {
        if rank.vectors.len() != groups.len() {
            return Err(mismatch("number of groups").in_file(rank.store.name()));
        }
    }
    let mut tensors = Vec::new();
    for (index, group) in groups.iter().enumerate() {
        let parts = Vec::from_iter(ranks.iter().map(|rank| rank.vectors[index].clone()));
        let vector = Flat::join(&parts)?;
        let mut offset = 0u64;
        for (parameter, gap) in group.iter().zip(gaps(&ranks[0], index, group)?) {
            let tensor = vector.parameter(offset, parameter);
            tensors.push(tensor.map_err(|error| error.of_tensor(&parameter.name))?);
            offset = (offset + parameter.elements).saturating_add(gap);
        }
        // A group is padded to an even length on each rank, and older releases keep that padding.
        let alignment = 2 * ranks.len() as u64;
        if offset.div_ceil(alignment) != vector.len.div_ceil(alignment) {
            return Err(mismatch("number of elements"));
        }
    }
    Ok(tensors)
}

/// The gap after each parameter of a group.
fn gaps(rank: &Partition, index: usize, group: &[Parameter]) -> Result<Vec<u64>> {
    let Some(gaps_by_group) = &rank.gaps else {
        return Ok(vec![0; group.len()]);
    };
    match gaps_by_group.get(index) {
        Some(gaps) if gaps.len() == group.len() => Ok(gaps.clone()),
        _ => Err(mismatch("number of parameters").in_file(rank.store.name())),
    }
}

/// The trained parameters of stage 3.
pub(super) fn from_pieces(groups: &[Vec<Parameter>], ranks: &[Partition]) -> Result<Vec<Tensor>> {
    let parameters = || groups.iter().flatten();
    let piece_len = |parameter: &Parameter| parameter.elements.div_ceil(ranks.len() as u64);
    let total = parameters().map(piece_len).fold(0, u64::saturating_add);
    let mut vectors = Vec::new();
    for rank in ranks {
        let vector = Flat::join(&rank.vectors)?;
        if vector.len != total {
            return Err(mismatch("number of elements").in_file(rank.store.name()));
        }
        vectors.push(vector);
    }

    let mut tensors = Vec::new();
    let mut offset = 0;
    for parameter in parameters() {
        let len = piece_len(parameter);
        let mut pieces = Vec::new();
        for vector in &vectors {
            pieces.push(vector.run(offset, len)?);
            // The ranks after this one hold only padding.
            if pieces.len() as u64 * len >= parameter.elements {
                break;
            }
        }
        tensors.push(Flat::join(&pieces)?.parameter(0, parameter)?);
        offset += len;
    }
    Ok(tensors)
}

/// A frozen parameter. `states` is one model file that has all of it, or each rank's in stage 3.
pub(super) fn frozen(parameter: &Parameter, states: &[ModelState]) -> Result<Tensor> {
    let mut pieces = Vec::new();
    for state in states {
        let in_file = |error: Error| error.of_tensor(&parameter.name).in_file(state.store.name());
        let Some(fragment) = state.fragments.get(&parameter.name) else {
            return Err(in_file(Error::invalid("its fragment is missing")));
        };
        if states.len() == 1 && fragment.shape() == parameter.shape {
            return Ok(fragment.clone());
        }
        let piece = Flat::of(fragment).map_err(in_file)?;
        if piece.len != parameter.elements.div_ceil(states.len() as u64) {
            let cause = format!(
                "its fragment of {} elements does not fit its shape",
                piece.len
            );
            return Err(in_file(Error::invalid(cause)));
        }
        pieces.push(piece);
    }
    Flat::join(&pieces)?.parameter(0, parameter)
}

fn mismatch(what: &str) -> Error {
    Error::invalid(format!(
        "the optimizer's files and the model's file disagree on the {what}"
    ))
}
