//! Lists the tensors that torch left out because they equal another, as two new `LayerNorm`s' do.

use foldhash::HashMap;

use super::is_made_up;
use super::uses::Uses;
use crate::checkpoint::Tensor;
use crate::checkpoint::format::onnx::FREELY_REPEATED_ELEMENTS;
use crate::checkpoint::format::tally::check_items;
use crate::error::{Error, Result};

/// A copy takes a few bytes of the file, and is read in full. A new model may be one layer, copied
/// some dozens of times.
const MAX_TIMES_STORED: u64 = 256;

pub(super) fn add(tensors: &mut Vec<Tensor>, uses: &Uses) -> Result<()> {
    let by_name: HashMap<&str, &Tensor> = tensors
        .iter()
        .map(|tensor| (tensor.name(), tensor))
        .collect();
    let mut copies = Vec::new();
    for (name, original) in uses.copies() {
        if let Some(&original) = by_name.get(original)
            && !by_name.contains_key(name)
        {
            let mut copy = original.clone();
            copy.descriptor.set_name(name);
            copies.push(copy);
            check_items(tensors.len() + copies.len())?;
        }
    }
    let copied = elements_to_read(&copies);
    if copied > FREELY_REPEATED_ELEMENTS && copied / MAX_TIMES_STORED > elements_to_read(tensors) {
        return Err(Error::limit(format!(
            "its Identity nodes copy past the limit of {MAX_TIMES_STORED} times its tensors; --raw leaves the copies out"
        )));
    }
    tensors.extend(copies);
    Ok(())
}

/// A copy that got no module's name would pair with nothing, and its original has its values.
pub(super) fn drop_anonymous(tensors: &mut Vec<Tensor>, uses: &Uses) {
    tensors
        .retain(|tensor| !is_made_up(tensor.name()) || uses.original_of(tensor.name()).is_none());
}

/// A tensor that is not decoded is read by its bytes, whatever shape it claims.
fn elements_to_read(tensors: &[Tensor]) -> u64 {
    let counts = tensors.iter().map(|tensor| match tensor.values() {
        Some(_) => tensor.descriptor.elements(),
        None => tensor.descriptor.bytes(),
    });
    counts.fold(0, u64::saturating_add)
}
