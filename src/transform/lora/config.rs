//! `adapter_config.json`: the scale of each module's update, and the options that we cannot apply.

use regex::Regex;
use serde_json::Value;

use crate::error::{Error, ErrorKind, Result};
use crate::text::json::{self, is_set};

pub(super) const CONFIG_FILE: &str = "adapter_config.json";

/// Options that we apply, or that do not bear on a merge. Any other that is in use is refused.
const UNDERSTOOD_OPTIONS: &[&str] = &[
    "alpha_pattern",
    "auto_mapping",
    "base_model_name_or_path",
    "bias",
    "ensure_weight_tying",
    "eva_config",
    "exclude_modules",
    "fan_in_fan_out",
    "inference_mode",
    "init_lora_weights",
    "layers_pattern",
    "layers_to_transform",
    "lora_alpha",
    "lora_bias",
    "lora_dropout",
    "megatron_core",
    "modules_to_save",
    "peft_type",
    "peft_version",
    "qalora_group_size",
    "r",
    "rank_pattern",
    "revision",
    "runtime_config",
    "target_modules",
    "task_type",
    "use_dora",
    "use_rslora",
    "merge_weights",
    "unsloth_fixed",
];

/// The values of `init_lora_weights` that leave the base as it is. The others move part of the
/// base into the adapter.
const HARMLESS_INITIALISATIONS: &[&str] = &["gaussian", "eva", "orthogonal"];

pub(super) struct Config {
    rank: PerModule,
    alpha: PerModule,
    /// rsLoRA, which divides alpha by the root of the rank.
    rank_stabilized: bool,
    /// Whether the base stores its weights as `[inputs, outputs]`.
    pub fan_in_fan_out: bool,
    pub dora: bool,
}

impl Config {
    pub fn parse(text: &str) -> Result<Self> {
        let config = json::parse(text)
            .map_err(|error| Error::invalid(format!("not valid JSON: {error}")))?;
        check_supported(&config)?;
        Ok(Self {
            rank: PerModule::read(&config, "r", "rank_pattern")?,
            alpha: PerModule::read(&config, "lora_alpha", "alpha_pattern")?,
            rank_stabilized: is_set(&config["use_rslora"]),
            fan_in_fan_out: is_set(&config["fan_in_fan_out"]),
            dora: is_set(&config["use_dora"]),
        })
    }

    /// The rank of the module at `path`.
    pub fn rank(&self, path: &str) -> f64 {
        self.rank.of(path)
    }

    /// What the product of that module's factors is multiplied by.
    pub fn scale(&self, path: &str) -> f32 {
        let rank = self.rank(path);
        let divisor = if self.rank_stabilized {
            rank.sqrt()
        } else {
            rank
        };
        (self.alpha.of(path) / divisor) as f32
    }
}

fn check_supported(config: &Value) -> Result<()> {
    let peft_type = &config["peft_type"];
    if peft_type != "LORA" {
        return Err(cannot_apply(format!(
            "an adapter whose peft_type is {peft_type}"
        )));
    }
    for (option, value) in config.as_object().into_iter().flatten() {
        if is_set(value) && !UNDERSTOOD_OPTIONS.contains(&option.as_str()) {
            return Err(cannot_apply(format!("the option {option}")));
        }
    }
    if let Some(initialisation) = config["init_lora_weights"].as_str()
        && !HARMLESS_INITIALISATIONS.contains(&initialisation)
    {
        return Err(cannot_apply(format!(
            "init_lora_weights = \"{initialisation}\", which alters the base"
        )));
    }
    Ok(())
}

fn cannot_apply(what: String) -> Error {
    Error::new(
        ErrorKind::Unsupported,
        format!("stdiff cannot apply {what}"),
        "merge it with PEFT, and compare that result without --lora",
    )
}

/// A number that holds for every module, except those that a pattern gives their own.
struct PerModule {
    default: f64,
    exceptions: Vec<Exception>,
}

struct Exception {
    modules: Regex,
    value: f64,
}

impl PerModule {
    fn read(config: &Value, default_key: &str, patterns_key: &str) -> Result<Self> {
        let default = number(default_key, &config[default_key])?;
        let mut exceptions = Vec::new();
        for (pattern, value) in config[patterns_key].as_object().into_iter().flatten() {
            // PEFT matches a pattern against the last whole segments of a module's path.
            let modules = Regex::new(&format!(r"^(.*\.)?({pattern})$"))
                .map_err(|_| cannot_apply(format!("the {patterns_key} key {pattern}")))?;
            exceptions.push(Exception {
                modules,
                value: number(patterns_key, value)?,
            });
        }
        Ok(Self {
            default,
            exceptions,
        })
    }

    /// The first pattern that matches counts.
    fn of(&self, path: &str) -> f64 {
        let exception = self
            .exceptions
            .iter()
            .find(|exception| exception.modules.is_match(path));
        exception.map_or(self.default, |exception| exception.value)
    }
}

fn number(key: &str, value: &Value) -> Result<f64> {
    value
        .as_f64()
        .ok_or_else(|| Error::invalid(format!("{key} should be a number, and is {value}")))
}
