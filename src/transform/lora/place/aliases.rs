//! Tied parameters that the base stores under each of their names, as `torch.save` does. What an
//! adapter does to one name, it does to all.

use foldhash::HashSet;

use super::ties::other_name_of_bias;
use super::whole::{Destination, Whole};
use crate::checkpoint::{Origin, Tensor};
use crate::error::Result;
use crate::names::roles::{is_embedding, is_head};
use crate::transform::model_config::ModelConfig;

/// How many elements of two tensors are compared at a time.
const CHUNK_ELEMENTS: u64 = 1 << 20;

pub(in crate::transform::lora) struct Aliases<'a> {
    base: &'a [Tensor],
    origin: &'a Origin,
    /// The tensors that the adapter has its own copies of, which are tied to nothing.
    untied: HashSet<usize>,
}

impl<'a> Aliases<'a> {
    pub fn new(base: &'a [Tensor], origin: &'a Origin, wholes: &[Whole]) -> Self {
        let mut untied = HashSet::default();
        for whole in wholes {
            if let Destination::Existing(index) = whole.destination
                && whole.is_own_copy
            {
                untied.insert(index);
            }
        }
        Self {
            base,
            origin,
            untied,
        }
    }

    /// `index`, and the indexes of the tensors that are the same parameter.
    pub fn of(&self, index: usize) -> Result<Vec<usize>> {
        let mut indexes = vec![index];
        let Some(tensor) = self.base.get(index) else {
            return Ok(indexes);
        };
        let name = tensor.name();
        let can_be_tied = is_embedding(name) || is_head(name) || other_name_of_bias(name).is_some();
        if !can_be_tied || self.untied.contains(&index) {
            return Ok(indexes);
        }
        for (other_index, other) in self.base.iter().enumerate() {
            if other_index != index
                && !self.untied.contains(&other_index)
                && self.are_one_parameter(tensor, other)?
            {
                indexes.push(other_index);
            }
        }
        Ok(indexes)
    }

    fn are_one_parameter(&self, first: &Tensor, second: &Tensor) -> Result<bool> {
        if first.shape() != second.shape() || first.dtype() != second.dtype() {
            return Ok(false);
        }
        // An encoder and its decoder share their embedding, whatever the config says of the head.
        if is_embedding(first.name()) && is_embedding(second.name()) {
            return Ok(share_storage(first, second));
        }
        if !are_tied_by_config(first.name(), second.name()) {
            return Ok(false);
        }
        let Some(config) = ModelConfig::of(self.origin)? else {
            return Ok(share_storage(first, second));
        };
        // transformers 4 leaves the setting out where it is true.
        if *config.setting("tie_word_embeddings") == false {
            return Ok(false);
        }
        // transformers does not tie two tensors that a file has with different values.
        Ok(share_storage(first, second) || have_equal_values(first, second)?)
    }
}

/// Whether these are two of the names that `tie_word_embeddings` makes one parameter.
fn are_tied_by_config(first: &str, second: &str) -> bool {
    (is_embedding(first) && is_head(second))
        || (is_head(first) && is_embedding(second))
        || other_name_of_bias(first).is_some_and(|other| other == second)
}

fn share_storage(first: &Tensor, second: &Tensor) -> bool {
    let storage = first.descriptor.storage();
    storage.is_some() && storage == second.descriptor.storage()
}

/// For two tensors of one shape and dtype.
fn have_equal_values(first: &Tensor, second: &Tensor) -> Result<bool> {
    let elements = first.descriptor.elements();
    let (Some(first), Some(second)) = (first.values(), second.values()) else {
        return Ok(false);
    };
    for start in (0..elements).step_by(CHUNK_ELEMENTS as usize) {
        let count = CHUNK_ELEMENTS.min(elements - start) as usize;
        if first.take(start, count)?[..] != second.take(start, count)?[..] {
            return Ok(false);
        }
    }
    Ok(true)
}
