//! Gives the base's tensors the values that they have once an adapter is merged.

use std::sync::Arc;

use foldhash::HashMap;

use super::module::{Changes, Part};
use super::place::{self, Destination, UntiedHead, Update, Whole};
use super::views::{LowRankUpdate, Merged, Renormalized};
use crate::catalog::TensorDescriptor;
use crate::checkpoint::{Checkpoint, Content, Tensor};
use crate::error::Result;
use crate::view::{self, View};

/// A base with an adapter merged in, and what there is to report of that.
pub(in crate::transform) struct Merge {
    pub checkpoint: Checkpoint,
    pub notes: Vec<String>,
    /// For each weight that is no more than the base's plus products of factors: their sum, by its name.
    pub(super) added: HashMap<String, View>,
}

/// `after` tells the name and the dtype of a tensor that the adapter adds.
///
/// Each step may add a tensor that the next one changes.
pub(super) fn merge(changes: &Changes, base: &Checkpoint, after: &Checkpoint) -> Result<Merge> {
    let mut tensors = base.to_tensors();
    let after = after.to_tensors();
    let mut notes = Vec::new();

    if let Some(head) = place::untied_head(changes, &tensors, &after) {
        notes.push(add_untied_head(&mut tensors, &head));
    }
    let unmerged = tensors.clone();
    for whole in place::whole_tensors(changes, &unmerged, &after)? {
        replace(&mut tensors, &whole, &unmerged)?;
    }
    let mut added = HashMap::default();
    for update in place::updates(&changes.modules, &tensors)? {
        record_sum(&mut added, &tensors[update.weight], &update);
        add_update(&mut tensors, &update);
    }
    Ok(Merge {
        checkpoint: base.with_tensors(tensors)?,
        notes,
        added,
    })
}

/// Adds an update to the sum of those that `weight` has taken, if that sum is all that sets it apart
/// from the base's. It is not once the weight was replaced, or rescaled by DoRA.
fn record_sum(added: &mut HashMap<String, View>, weight: &Tensor, update: &Update) {
    let earlier = if weight.history.is_adapted() {
        added.remove(weight.name())
    } else {
        Some(view::zeros())
    };
    if let Some(earlier) = earlier
        && update.module.magnitudes.is_none()
    {
        let sum = Merged::new(earlier, update.module.update(update.orientation));
        added.insert(weight.name().to_owned(), Arc::new(sum));
    }
}

/// Returns a note that says so.
fn add_untied_head(tensors: &mut Vec<Tensor>, head: &UntiedHead) -> String {
    let embedding = &tensors[head.embedding];
    let note = format!(
        "the adapter has its own {}, which unties the model: BEFORE gains {}, with the old embedding",
        embedding.stored_name(),
        head.name
    );
    let mut tensor = Tensor::new(embedding.descriptor.clone(), embedding.content.clone());
    tensor.descriptor.set_name(&head.name);
    tensors.push(tensor);
    note
}

/// Puts a whole tensor of the adapter in its place.
fn replace(tensors: &mut Vec<Tensor>, whole: &Whole, unmerged: &[Tensor]) -> Result<()> {
    match whole.destination {
        Destination::Existing(index) if tensors[index].shape() == whole.part.shape => {
            change_values(&mut tensors[index], |_| whole.part.values.clone());
        }
        // A grown vocabulary, or another number of labels.
        Destination::Existing(index) => {
            let replaced = &tensors[index];
            let mut resized = new_tensor(whole, replaced.name())?;
            resized.history.renamed = replaced.history.renamed.clone();
            tensors[index] = resized;
        }
        Destination::New {
            ref name,
            embedding,
        } => {
            let mut added = new_tensor(whole, name)?;
            // Without the adapter, a tied head held the embedding's values.
            if let Some(embedding) = embedding.map(|index| &unmerged[index])
                && embedding.shape() == added.shape()
                && let Some(values) = embedding.values()
            {
                added.history.unmerged = Some(values.clone());
            }
            tensors.push(added);
        }
    }
    Ok(())
}

/// A tensor that the base lacks in this shape, and that held nothing without the adapter.
fn new_tensor(whole: &Whole, name: &str) -> Result<Tensor> {
    let Part {
        shape,
        elements,
        values,
        ..
    } = whole.part;
    let stored_as = whole.dtype_source.dtype();
    let is_whole_bytes = stored_as.bits().is_some_and(|bits| bits >= u8::BITS);
    let dtype = if is_whole_bytes {
        stored_as
    } else {
        values.dtype()
    };
    let bytes = elements * dtype.size() as u64;
    let descriptor = TensorDescriptor::computed(name, dtype.clone(), shape, bytes)?;

    let mut tensor = Tensor::new(descriptor, Content::Values(values.clone()));
    tensor.history.unmerged = Some(view::map_floats(values.clone(), |values| values.fill(0.0)));
    Ok(tensor)
}

/// Adds the product of a module's factors to its weight.
fn add_update(tensors: &mut [Tensor], update: &Update) {
    let Update {
        module,
        orientation,
        ..
    } = *update;
    change_values(&mut tensors[update.weight], |base| {
        let merged = Merged::new(base, module.update(orientation));
        match &module.magnitudes {
            Some(magnitudes) => Arc::new(Renormalized::new(
                merged,
                magnitudes.values.clone(),
                orientation,
            )),
            None => Arc::new(merged),
        }
    });
    if let Some(index) = update.bias
        && let Some(bias) = &module.bias
    {
        add_bias(&mut tensors[index], bias, module.scale);
    }
}

/// `lora_bias` adds `scale · lora_B.bias`, which is an update of rank one to a single row.
fn add_bias(tensor: &mut Tensor, bias: &Part, scale: f32) {
    let update = LowRankUpdate {
        left: view::map_floats(bias.values.clone(), |one| one.fill(1.0)),
        right: bias.values.clone(),
        rows: 1,
        rank: 1,
        columns: bias.elements,
        scale,
    };
    change_values(tensor, |base| Arc::new(Merged::new(base, update)));
}

/// Gives a tensor of the base its merged values. One that cannot be decoded is not compared.
///
/// The merged values are not rounded, and may be wider than the descriptor's dtype. They are rounded
/// to AFTER's dtype when the pair is lined up.
fn change_values(tensor: &mut Tensor, change: impl FnOnce(View) -> View) {
    let Some(values) = tensor.values().cloned() else {
        let reason = format!("an adapter cannot be merged into {}", tensor.dtype());
        tensor.content = Content::Unknown(reason.into());
        return;
    };
    tensor.history.unmerged.get_or_insert(values.clone());
    tensor.content = Content::Values(change(values));
}
