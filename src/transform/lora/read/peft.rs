//! An adapter as PEFT saves it: factors, whole tensors, and a config beside them.

use foldhash::HashSet;

use super::config::Config;
use super::parts::{self, Key, PEFT_SUFFIXES, Parts, Role, Sorted};
use crate::checkpoint::{Checkpoint, TensorRef};
use crate::error::Result;
use crate::transform::lora::module::{
    Changes, Layer, Module, ModulePath, Owner, Part, Replacement,
};

pub(super) const CONFIG_FILE: &str = "adapter_config.json";

/// PEFT saves each name under the two wrappers that it puts around the model.
pub(super) const PREFIX: &str = "base_model.model.";

/// Where a layer with factors keeps its own parameters.
const BASE_LAYER: &str = ".base_layer.";

/// Where the wrapper of a module to save keeps the trained copy, and the original. `bias="all"`
/// saves the biases of both, besides the trained one under its plain name.
const INSIDE_WRAPPER: [&str; 3] = [
    ".modules_to_save.default.",
    ".modules_to_save.",
    ".original_module.",
];

pub(super) fn read(adapter: &Checkpoint, config: &Config) -> Result<Changes> {
    let names: HashSet<&str> = adapter.tensors().map(name_in_model).collect();
    let mut sorted = Sorted::default();
    let mut replacements = Vec::new();
    for tensor in adapter.tensors() {
        let name = name_in_model(tensor);
        if let Some(key) = Key::parse(name, PEFT_SUFFIXES) {
            sorted.add(&key, tensor)?;
        } else if let Some(plain_name) = outside_wrapper(name) {
            if !names.contains(plain_name.as_str()) {
                return Err(parts::not_understood(tensor));
            }
        } else if name.contains(".lora_") && !config.saves(name) {
            return Err(parts::not_understood(tensor));
        } else {
            replacements.push(replacement(tensor, config)?);
        }
    }

    let mut modules = Vec::new();
    for (path, parts) in &sorted.modules {
        modules.push(module(path, parts, config)?);
    }
    Ok(Changes {
        modules,
        replacements,
        ensures_tying: config.ensures_tying,
        may_have_lm_head: config.may_have_lm_head,
    })
}

fn name_in_model(tensor: TensorRef<'_>) -> &str {
    let name = tensor.stored_name();
    name.strip_prefix(PREFIX).unwrap_or(name)
}

/// The plain name of a tensor that was saved from inside a wrapper.
fn outside_wrapper(name: &str) -> Option<String> {
    let infix = INSIDE_WRAPPER.iter().find(|&infix| name.contains(infix))?;
    Some(name.replacen(infix, ".", 1))
}

fn replacement(tensor: TensorRef, config: &Config) -> Result<Replacement> {
    let name = name_in_model(tensor);
    let owner = if name.contains(BASE_LAYER) {
        Owner::BaseLayer
    } else if config.saves(name) {
        Owner::SavedModule
    } else {
        Owner::Model
    };
    Ok(Replacement {
        name: name.replace(BASE_LAYER, "."),
        owner,
        part: Part::of(tensor)?,
    })
}

fn module(path: &str, parts: &Parts, config: &Config) -> Result<Module> {
    let factors = parts.factors()?;
    let layer = if parts.is_embedding() {
        Layer::Embedding
    } else {
        Layer::Unknown {
            fan_in_fan_out: config.fan_in_fan_out,
        }
    };
    Ok(Module {
        path: ModulePath::InModel(path.to_owned()),
        layer,
        scale: parts.configured_scale(config, path, &factors)?,
        magnitudes: parts.magnitudes(&factors)?,
        bias: parts.get(Role::Bias)?,
        factors,
    })
}
