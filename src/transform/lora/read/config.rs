//! PEFT's config: the scale of each module's update, and the options that we cannot apply.

use regex::Regex;
use serde_json::Value;

use crate::error::{Error, ErrorKind, Result};
use crate::text::json::{self, is_set};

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
const HARMLESS_INITIALISATIONS: &[&str] = &["gaussian", "eva", "orthogonal", "mica", "nora"];

/// What the task or the class of a model with a language-model head has in its name, as in
/// `CAUSAL_LM` and `T5ForConditionalGeneration`.
const LM_HEAD_MARKS: &[&str] = &[
    "_LM",
    "CausalLM",
    "MaskedLM",
    "LMHead",
    "Generation",
    "PreTraining",
];

pub(super) struct Config {
    rank: PerModule,
    alpha: PerModule,
    /// rsLoRA, which divides alpha by the root of the rank.
    rank_stabilized: bool,
    modules_to_save: Vec<String>,
    /// Whether the last module that PEFT met stores its weight as `[inputs, outputs]`.
    pub fan_in_fan_out: bool,
    pub dora: bool,
    /// Whether `ensure_weight_tying` ties the head to a module to save.
    pub ensures_tying: bool,
    /// False if it states a task or a class that has no language-model head.
    pub may_have_lm_head: bool,
}

impl Config {
    pub fn read(config: &Value) -> Result<Self> {
        check_supported(config)?;
        let modules_to_save = config["modules_to_save"].as_array().into_iter().flatten();
        let modules_to_save = modules_to_save.filter_map(Value::as_str).map(str::to_owned);
        let modules_to_save: Vec<String> = modules_to_save.collect();
        let saves_tied_layer = modules_to_save.iter().any(|path| is_tied_by_peft(path));
        Ok(Self {
            rank: PerModule::read(config, "r", "rank_pattern")?,
            alpha: PerModule::read(config, "lora_alpha", "alpha_pattern")?,
            rank_stabilized: is_set(&config["use_rslora"]),
            modules_to_save,
            fan_in_fan_out: is_set(&config["fan_in_fan_out"]),
            dora: is_set(&config["use_dora"]),
            ensures_tying: is_set(&config["ensure_weight_tying"]) && saves_tied_layer,
            may_have_lm_head: may_have_lm_head(config),
        })
    }

    /// Whether the tensor `name` is in one of `modules_to_save`, each of which is the end of a path.
    pub fn saves(&self, name: &str) -> bool {
        let mut enclosing_paths = name.match_indices('.').map(|(end, _)| &name[..end]);
        enclosing_paths.any(|path| {
            self.modules_to_save
                .iter()
                .any(|saved| path.ends_with(saved))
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

pub(super) fn parse_json(text: &str) -> Result<Value> {
    json::parse(text).map_err(|error| Error::invalid(format!("not valid JSON: {error}")))
}

/// `ensure_weight_tying` knows these two names alone, and does nothing for GPT-2's `wte`.
fn is_tied_by_peft(path: &str) -> bool {
    matches!(path.rsplit('.').next(), Some("embed_tokens" | "lm_head"))
}

/// PEFT records the model's class where it was given no task.
fn may_have_lm_head(config: &Value) -> bool {
    let task = config["task_type"].as_str();
    let class = config["auto_mapping"]["base_model_class"].as_str();
    match task.or(class) {
        Some(stated) => LM_HEAD_MARKS.iter().any(|mark| stated.contains(mark)),
        None => true,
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
        && !HARMLESS_INITIALISATIONS.contains(&initialisation.to_lowercase().as_str())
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
