//! `adapter_config.json`: the scale of each module's update, and the options that we cannot apply.

use regex::Regex;
use serde_json::Value;

use crate::error::{Error, ErrorKind, Result};
use crate::text::json::{self, is_set};

/// Options that we apply, or that do not bear on a merge. Any other that is in use is refused.
const UNDERSTOOD: [&str; 30] = [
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

pub(super) struct Config {
    rank: f64,
    alpha: f64,
    ranks: Vec<(Regex, f64)>,
    alphas: Vec<(Regex, f64)>,
    rank_stabilized: bool,
    pub fan_in_fan_out: bool,
    pub dora: bool,
}

fn cannot_apply(what: String) -> Error {
    Error::new(
        ErrorKind::Unsupported,
        format!("stdiff cannot apply {what}"),
        "merge it with PEFT, and compare that result without --lora",
    )
}

impl Config {
    pub fn parse(text: &str) -> Result<Self> {
        let config = json::parse(text)
            .map_err(|error| Error::invalid(format!("not valid JSON: {error}")))?;
        if config["peft_type"] != "LORA" {
            return Err(cannot_apply(format!(
                "an adapter whose peft_type is {}",
                config["peft_type"]
            )));
        }
        let mut options = config.as_object().into_iter().flatten();
        if let Some((option, _)) =
            options.find(|(option, value)| is_set(value) && !UNDERSTOOD.contains(&option.as_str()))
        {
            return Err(cannot_apply(format!("the option {option}")));
        }
        // The other initialisations move part of the base into the adapter.
        if let Some(init) = config["init_lora_weights"]
            .as_str()
            .filter(|init| !matches!(*init, "gaussian" | "eva" | "orthogonal"))
        {
            return Err(cannot_apply(format!(
                "init_lora_weights = \"{init}\", which alters the base"
            )));
        }
        let number = |key: &str, value: &Value| {
            value
                .as_f64()
                .ok_or_else(|| Error::invalid(format!("{key} should be a number, and is {value}")))
        };
        let patterns = |key: &str| {
            let entries = config[key].as_object().into_iter().flatten();
            let compile = |pattern| {
                Regex::new(&format!(r"^(.*\.)?({pattern})$"))
                    .map_err(|_| cannot_apply(format!("the {key} key {pattern}")))
            };
            entries
                .map(|(pattern, value)| Ok((compile(pattern)?, number(key, value)?)))
                .collect::<Result<Vec<_>>>()
        };
        Ok(Self {
            rank: number("r", &config["r"])?,
            alpha: number("lora_alpha", &config["lora_alpha"])?,
            ranks: patterns("rank_pattern")?,
            alphas: patterns("alpha_pattern")?,
            rank_stabilized: is_set(&config["use_rslora"]),
            fan_in_fan_out: is_set(&config["fan_in_fan_out"]),
            dora: is_set(&config["use_dora"]),
        })
    }

    /// A module's rank, and what its product is multiplied by. The first pattern that matches counts.
    pub fn rank_and_scale(&self, module: &str) -> (f64, f32) {
        let own = |patterns: &[(Regex, f64)]| {
            patterns
                .iter()
                .find(|(pattern, _)| pattern.is_match(module))
                .map(|(_, value)| *value)
        };
        let (rank, alpha) = (
            own(&self.ranks).unwrap_or(self.rank),
            own(&self.alphas).unwrap_or(self.alpha),
        );
        (
            rank,
            (alpha
                / if self.rank_stabilized {
                    rank.sqrt()
                } else {
                    rank
                }) as f32,
        )
    }
}
