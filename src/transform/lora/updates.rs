//! What an adapter adds to each weight, as tensors that can be compared.

use std::sync::Arc;

use super::merge::Merge;
use super::module::{Changes, Layer, Module, ModulePath, Part};
use super::views::{Merged, Orientation};
use crate::catalog::{Dtype, TensorDescriptor, element_count};
use crate::checkpoint::{Checkpoint, Content, Tensor, Update};
use crate::error::{Error, Result};
use crate::view::{self, View};

/// Two small factors can stand for a vast product. This is four times Llama 3.1 405B's embedding.
const MAX_UPDATE_ELEMENTS: u64 = 1 << 33;

/// With no base at hand: each ΔW under the name of its weight, and the tensors that the adapter
/// holds whole under their stored names.
pub(super) fn by_themselves(changes: &Changes) -> Result<Vec<Tensor>> {
    let mut tensors = Vec::new();
    for module in &changes.modules {
        let path = match &module.path {
            ModulePath::InModel(path) => path.clone(),
            ModulePath::InComponent(path) => path.in_checkpoint(),
        };
        let weight = weight_update(&format!("{path}.weight"), module);
        tensors.push(weight.map_err(|error| error.of_tensor(&module.factors.a.stored_name))?);
        if let Some(bias) = &module.bias {
            tensors.push(bias_update(&format!("{path}.bias"), bias, module.scale)?);
        }
    }
    for whole in &changes.replacements {
        let part = &whole.part;
        let values = part.values.clone();
        tensors.push(tensor(
            &part.stored_name,
            &part.shape,
            values,
            Update::Unknown,
        )?);
    }
    Ok(tensors)
}

/// The tensors of a merge, each with what the adapter added to `base`'s, where that is known.
pub(super) fn in_merge(merge: &Merge, base: &Checkpoint) -> Vec<Tensor> {
    let mut tensors = merge.checkpoint.to_tensors();
    for tensor in &mut tensors {
        // It is to be compared as an update, and not as a merge that is to be proved.
        let is_adapted = tensor.history.unmerged.take().is_some();
        tensor.history.is_resized = false;
        let added = if is_adapted {
            merge.added.get(tensor.name()).cloned()
        } else {
            Some(view::zeros())
        };
        tensor.history.update = Some(base.update_of(tensor, added));
    }
    tensors
}

fn weight_update(name: &str, module: &Module) -> Result<Tensor> {
    if module.magnitudes.is_some() {
        let cause = "DoRA's update depends on the weight that it adapts";
        return Err(Error::usage(cause, "add --base BASE"));
    }
    let factors = &module.factors;
    // Without the weight nothing tells a Conv1D from a linear layer, and both sides are taken alike.
    let (orientation, shape) = if module.layer == Layer::Embedding {
        let shape = vec![factors.inputs, factors.outputs];
        (Orientation::InputsByOutputs, shape)
    } else {
        let shape = [&[factors.outputs], &factors.a.shape[1..]].concat();
        (Orientation::OutputsByInputs, shape)
    };
    if element_count(&shape)? > MAX_UPDATE_ELEMENTS {
        return Err(Error::limit(format!(
            "its update of {shape:?} is past the limit of {MAX_UPDATE_ELEMENTS} elements"
        )));
    }
    let product = Merged::new(view::zeros(), module.update(orientation));
    tensor(name, &shape, Arc::new(product), Update::Itself)
}

fn bias_update(name: &str, bias: &Part, scale: f32) -> Result<Tensor> {
    let values = view::map_floats(bias.values.clone(), move |values| {
        for value in values {
            *value *= scale;
        }
    });
    tensor(name, &bias.shape, values, Update::Itself)
}

fn tensor(name: &str, shape: &[u64], values: View, update: Update) -> Result<Tensor> {
    let dtype: Dtype = values.dtype().clone();
    let bytes = element_count(shape)? * dtype.size() as u64;
    let descriptor = TensorDescriptor::computed(name, dtype, shape, bytes)?;
    let mut tensor = Tensor::new(descriptor, Content::Values(values));
    tensor.history.update = Some(update);
    Ok(tensor)
}
