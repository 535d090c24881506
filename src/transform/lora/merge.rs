//! Gives the base's tensors the values that they have once an adapter is merged.

use std::sync::Arc;

use foldhash::HashMap;

use super::module::{Changes, Part};
use super::place::{self, Aliases, Destination, UntiedHead, Update, Whole};
use super::resized;
use super::views::{LowRankUpdate, Merged, Renormalized};
use crate::catalog::{Catalog, TensorDescriptor};
use crate::checkpoint::{Checkpoint, Content, Tensor};
use crate::error::Result;
use crate::kernel::FloatFormat;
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
    let after_catalog = after.catalog();
    let after = after.to_tensors();
    let mut notes = Vec::new();

    if let Some(head) = place::untied_head(changes, &tensors, &after) {
        notes.push(add_untied_head(&mut tensors, &head));
    }
    let unmerged = tensors.clone();
    let wholes = place::whole_tensors(changes, &unmerged, &after)?;
    let aliases = Aliases::new(&unmerged, base.origin(), &wholes);
    for whole in &wholes {
        match &whole.destination {
            Destination::Existing(index) => {
                for index in aliases.of(*index)? {
                    replace(&mut tensors[index], whole)?;
                }
            }
            Destination::New { name, embedding } => {
                let embedding = embedding.map(|index| &unmerged[index]);
                tensors.push(new_head(whole, name, embedding)?);
            }
        }
    }

    let mut added = HashMap::default();
    for update in place::updates(&changes.modules, &tensors)? {
        for index in aliases.of(update.weight)? {
            record_sum(&mut added, &tensors[index], &update);
            add_update(&mut tensors[index], &update);
        }
        if let Some(index) = update.bias
            && let Some(bias) = &update.module.bias
        {
            for index in aliases.of(index)? {
                add_bias(&mut tensors[index], bias, update.module.scale);
            }
        }
    }
    round_ties_stored_once(&mut tensors, &aliases, after_catalog)?;
    Ok(Merge {
        checkpoint: base.with_tensors(tensors)?,
        notes,
        added,
    })
}

/// Where `after` has a tied parameter under fewer names than the base, rounds it as `after` stores
/// it. Otherwise only the paired name would be rounded, and the leftover would not be seen as its twin.
fn round_ties_stored_once(
    tensors: &mut [Tensor],
    aliases: &Aliases,
    after: &Catalog,
) -> Result<()> {
    for leftover in 0..tensors.len() {
        let tensor = &tensors[leftover];
        if !tensor.history.is_adapted() || after.get(tensor.name()).is_some() {
            continue;
        }
        let tied = aliases.of(leftover)?;
        let stored = tied
            .iter()
            .find_map(|&index| after.get(tensors[index].name()));
        let Some(format) = stored.and_then(|stored| FloatFormat::of(stored.dtype())) else {
            continue;
        };
        for index in tied {
            if let Content::Values(values) = &mut tensors[index].content
                && values.dtype().can_be_rounded()
            {
                *values = view::rounded(values.clone(), format);
            }
        }
    }
    Ok(())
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

/// Puts a whole tensor of the adapter in the place of one of the base.
fn replace(tensor: &mut Tensor, whole: &Whole) -> Result<()> {
    if tensor.shape() == whole.part.shape {
        change_values(tensor, |_| whole.part.values.clone());
        return Ok(());
    }
    // A grown vocabulary, or another number of labels.
    let mut resized = new_tensor(whole, tensor.name())?;
    resized.history.renamed = tensor.history.renamed.clone();
    record_base(&mut resized, tensor, whole.part);
    *tensor = resized;
    Ok(())
}

/// A head that the base does not store. Without the adapter, it held the values of the `embedding`
/// that it was tied to, or else nothing.
fn new_head(whole: &Whole, name: &str, embedding: Option<&Tensor>) -> Result<Tensor> {
    let mut head = new_tensor(whole, name)?;
    let zeros = view::map_floats(whole.part.values.clone(), |values| values.fill(0.0));
    head.history.unmerged = Some(zeros);
    if let Some(embedding) = embedding {
        record_base(&mut head, embedding, whole.part);
    }
    Ok(head)
}

/// Records that `tensor`, which is the adapter's `part`, was `base` without the adapter.
fn record_base(tensor: &mut Tensor, base: &Tensor, part: &Part) {
    if base.shape() != part.shape {
        tensor.history.unmerged = Some(resized::unmerged_values(base, part));
        tensor.history.is_resized = true;
    } else if let Some(values) = base.values() {
        tensor.history.unmerged = Some(values.clone());
    }
}

/// The adapter's tensor, in the dtype in which a merge would store it.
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
    Ok(Tensor::new(descriptor, Content::Values(values.clone())))
}

/// Adds the product of a module's factors to its weight.
fn add_update(weight: &mut Tensor, update: &Update) {
    let Update {
        module,
        orientation,
        ..
    } = *update;
    change_values(weight, |base| {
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
