//! The width and the group size of one GPTQ or AWQ module, which a config may override.
//!
//! GPTQModel lists its overrides under `dynamic`, and auto-round under `extra_config`. Each maps a
//! module's name, or a pattern, to settings.

use serde_json::Value;

use crate::checkpoint::quantized::config::{Config, bit_width, positive};
use crate::checkpoint::quantized::decode_error::DecodeResult;

/// Starts a pattern of modules that have settings of their own.
const INCLUDE_PREFIX: &str = "+:";
/// Starts a pattern of modules that were left unquantized, and so have no parts.
const EXCLUDE_PREFIX: &str = "-:";
/// A key with one of these is a regular expression. A dot does not tell, as every name has some.
const PATTERN_CHARACTERS: [char; 5] = [':', '*', '\\', '^', '$'];

pub(super) struct ModuleSettings {
    pub bits: u64,
    /// `None` where each output has a single group, which a config writes as −1.
    pub group_size: Option<u64>,
}

impl ModuleSettings {
    /// The module's own settings, and the model's for those that it lacks.
    pub fn of(config: &Config, module: &str, known_widths: &[u64]) -> DecodeResult<Self> {
        let overrides = overrides_of(config, module)?.unwrap_or(&Value::Null);
        // The aliases are the names in AutoAWQ's own config.
        let setting = |key: &str, alias: &str| {
            let candidates = [
                overrides.get(key),
                config.settings.get(key),
                config.settings.get(alias),
            ];
            candidates
                .into_iter()
                .flatten()
                .next()
                .unwrap_or(&Value::Null)
        };
        Ok(Self {
            bits: bit_width(setting("bits", "w_bit"), known_widths)?,
            group_size: positive(setting("group_size", "q_group_size")),
        })
    }

    /// How many of the module's inputs share a scale.
    pub fn group_len(&self, inputs: u64) -> u64 {
        self.group_size.unwrap_or(inputs).max(1)
    }
}

/// The module's overrides: by its name, else by the first pattern, else by the start of its name.
fn overrides_of<'a>(config: &'a Config, module: &str) -> DecodeResult<Option<&'a Value>> {
    let dynamic = &config.settings["dynamic"];
    let extra_config = &config.settings["extra_config"];
    if let Some(overrides) = extra_config.get(module) {
        return Ok(Some(overrides));
    }
    for (key, overrides) in entries(dynamic).chain(entries(extra_config)) {
        if key.starts_with(EXCLUDE_PREFIX) || !key.contains(PATTERN_CHARACTERS) {
            continue;
        }
        if config.matches(key.trim_start_matches(INCLUDE_PREFIX), module)? {
            return Ok(Some(overrides));
        }
    }
    for (key, overrides) in entries(dynamic) {
        if module.starts_with(key) {
            return Ok(Some(overrides));
        }
    }
    Ok(None)
}

/// An object's entries, in order. Any other value has none.
fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}
