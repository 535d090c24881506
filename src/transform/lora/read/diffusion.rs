//! An adapter for a diffusion model, as diffusers, kohya's scripts and ComfyUI have it: one file
//! of factors, with no config beside it.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::config::{self, Config};
use super::parts::{self, Key, OTHER_SUFFIXES, PEFT_SUFFIXES, Parts, Role, Sorted};
use crate::checkpoint::Checkpoint;
use crate::error::{Error, ErrorKind, Result};
use crate::transform::lora::components::{self, ComponentPath};
use crate::transform::lora::module::{Changes, Factors, Layer, Module, ModulePath, Part};
use crate::workers;

/// Where diffusers keeps PEFT's config in a file's header.
pub(super) const HEADER_KEY: &str = "lora_adapter_metadata";

/// Each module's alpha is a read of its own, so `concurrency` modules are read at a time.
pub(super) fn read(adapter: &Checkpoint, concurrency: usize) -> Result<Changes> {
    let header = adapter.metadata().get(HEADER_KEY);
    let header = header.map(|text| Header::parse(text)).transpose()?;

    let mut sorted = Sorted::default();
    for tensor in adapter.tensors() {
        let name = tensor.stored_name();
        match Key::parse(name, PEFT_SUFFIXES).or(Key::parse(name, OTHER_SUFFIXES)) {
            Some(key) => sorted.add(&key, tensor)?,
            None => return Err(parts::not_understood(tensor)),
        }
    }

    let named_parts: Vec<_> = sorted.modules.into_iter().collect();
    let modules = workers::map(concurrency, &named_parts, |(name, parts)| {
        module(name, parts, header.as_ref())
    })?;
    Ok(Changes {
        modules,
        replacements: Vec::new(),
        ensures_tying: false,
        may_have_lm_head: false,
    })
}

fn module(name: &str, parts: &Parts, header: Option<&Header>) -> Result<Module> {
    let name = without_processor(name);
    let factors = parts.factors()?;
    let scale = match (header, parts.get(Role::Alpha)?) {
        (Some(_), Some(_)) => {
            return Err(parts.invalid(format!("both its alpha and {HEADER_KEY} give it a scale")));
        }
        (Some(header), None) => header.scale(&name, parts, &factors)?,
        (None, Some(alpha)) => (read_alpha(&alpha)? / factors.rank as f64) as f32,
        (None, None) => 1.0,
    };
    let layer = if parts.is_embedding() {
        Layer::Embedding
    } else {
        Layer::Linear
    };
    Ok(Module {
        path: ModulePath::InComponent(component_path(&name)),
        layer,
        scale,
        magnitudes: parts.magnitudes(&factors)?,
        bias: parts.get(Role::Bias)?,
        factors,
    })
}

fn component_path(name: &str) -> ComponentPath {
    components::split(name).unwrap_or_else(|| components::in_denoiser(name))
}

/// Early releases of diffusers kept the factors in an attention layer's processor.
fn without_processor(name: &str) -> String {
    match name.rsplit_once(".processor.") {
        Some((attention, "to_out")) => format!("{attention}.to_out.0"),
        Some((attention, projection)) => format!("{attention}.{projection}"),
        None => name.to_owned(),
    }
}

fn read_alpha(part: &Part) -> Result<f64> {
    let invalid = |cause: String| Error::invalid(cause).of_tensor(&part.stored_name);
    if part.elements != 1 {
        return Err(invalid(format!(
            "it should be one number, and is {:?}",
            part.shape
        )));
    }
    let alpha = part.values.take_f64(0, 1)?.cast::<f64>()[0];
    if !alpha.is_finite() {
        return Err(invalid(format!(
            "it should be a finite number, and is {alpha}"
        )));
    }
    if alpha == 0.0 {
        let cause = "it is 0, which is a scale of 1 to kohya's scripts, and of 0 to ComfyUI";
        let advice = "store the alpha that you mean";
        return Err(Error::new(ErrorKind::Unsupported, cause, advice).of_tensor(&part.stored_name));
    }
    Ok(alpha)
}

/// PEFT's config for each component, by the prefix of its keys: `unet.`, or none if the adapter was
/// saved from one model.
struct Header {
    configs: BTreeMap<String, Config>,
}

impl Header {
    fn parse(text: &str) -> Result<Self> {
        let Ok(Value::Object(entries)) = config::parse_json(text) else {
            return Err(Error::invalid(format!(
                "its {HEADER_KEY} is not a JSON object"
            )));
        };
        let mut by_prefix: BTreeMap<String, Map<String, Value>> = BTreeMap::new();
        for (key, value) in entries {
            let (prefix, option) = split_prefix(&key);
            let options = by_prefix.entry(prefix.to_owned()).or_default();
            options.insert(option.to_owned(), value);
        }

        let mut configs = BTreeMap::new();
        for (prefix, mut options) in by_prefix {
            options.entry("peft_type").or_insert("LORA".into());
            configs.insert(prefix, Config::read(&Value::Object(options))?);
        }
        Ok(Self { configs })
    }

    fn scale(&self, name: &str, parts: &Parts, factors: &Factors) -> Result<f32> {
        let (prefix, path) = split_prefix(name);
        if let Some(config) = self.configs.get(prefix) {
            return parts.configured_scale(config, path, factors);
        }
        match self.configs.get("") {
            Some(config) if components::split(name).is_none() => {
                parts.configured_scale(config, name, factors)
            }
            _ => Err(parts.invalid(format!("{HEADER_KEY} has no config for its component"))),
        }
    }
}

/// Splits after the first dot, as `str::split_at` does.
fn split_prefix(name: &str) -> (&str, &str) {
    name.split_at(name.find('.').map_or(0, |dot| dot + 1))
}
