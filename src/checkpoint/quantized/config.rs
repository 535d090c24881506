//! Finds where a checkpoint says how it was quantized, and reads those settings.

use std::cell::RefCell;

use foldhash::HashMap;
use regex::Regex;
use serde_json::Value;
use twox_hash::XxHash3_128;

use super::decode_error::{DecodeResult, undecodable};
use super::markers::Markers;
use crate::checkpoint::{Contents, Dir};
use crate::error::{Error, Result};
use crate::text::json;

const MODEL_CONFIG: &str = "config.json";
/// The files that may hold the settings, in the order in which they are tried.
const CONFIG_FILES: [&str; 4] = [
    MODEL_CONFIG,
    "quantize_config.json",
    "hf_quant_config.json",
    "quant_config.json",
];
/// Where in such a file they may lie, as JSON pointers.
const SETTINGS_POINTERS: [&str; 4] = [
    "/quantization_config",
    "/quantization",
    "/text_config/quantization_config",
    "/compression_config",
];

/// The settings that say who wrote a checkpoint, or concern no weight. Any other may bear on what
/// the bytes of a weight mean.
const HARMLESS_SETTINGS: [&str; 6] = [
    "kv_cache_quant_algo",
    "kv_cache_scheme",
    "meta",
    "model_file_base_name",
    "model_name_or_path",
    "producer",
];

/// A `quantization_config`, and what else the checkpoint says of its weights.
pub(super) struct Config {
    /// Indexing it gives null for a setting that is not there.
    pub settings: Value,
    /// Whether the settings are from the header, and not from a file.
    pub is_in_header: bool,
    /// The whole of `config.json`, if the settings were looked for there; else null.
    pub model: Value,
    pub markers: Markers,
    /// Of `settings`, and of any quantizer's file that was passed over because it names no method.
    settings_hash: XxHash3_128,
    /// Each is tried on every module, and compiled once. It is `None` if it does not compile.
    regexes: RefCell<HashMap<String, Option<Regex>>>,
}

impl Config {
    /// From the header, else from a config file in `dir`. The settings are null if neither has any.
    ///
    /// Each file that is read joins the stores of `contents`.
    pub fn find(contents: &mut Contents, dir: Option<Dir>) -> Result<Self> {
        let settings = match contents.metadata.get("quantization_config") {
            Some(text) => parse(text, "the header's quantization_config")?,
            None => Value::Null,
        };
        let mut config = Self {
            is_in_header: !settings.is_null(),
            settings,
            model: Value::Null,
            markers: Markers::take(contents)?,
            settings_hash: XxHash3_128::default(),
            regexes: RefCell::default(),
        };
        if !config.is_in_header
            && let Some(dir) = dir
        {
            config.read_files(dir, contents)?;
        }
        hash_settings(&mut config.settings_hash, &config.settings);
        Ok(config)
    }

    fn read_files(&mut self, dir: Dir, contents: &mut Contents) -> Result<()> {
        for name in CONFIG_FILES {
            let Some(store) = dir.open(name)? else {
                continue;
            };
            let text = store.text()?;
            let file = parse(&text, "the file").map_err(|error| error.in_file(store.name()))?;
            contents.stores.push(store);
            self.settings = settings_in_file(&file).cloned().unwrap_or_default();
            if name == MODEL_CONFIG {
                self.model = file;
            } else if self.settings.is_null() {
                hash_settings(&mut self.settings_hash, &file);
            }
            if !self.settings.is_null() {
                break;
            }
        }
        Ok(())
    }

    /// ModelOpt's own file names an algorithm, and no method. Servers add an ending to its name.
    pub fn is_modelopt(&self) -> bool {
        let method = self.lowercase("quant_method");
        method.starts_with("modelopt") || (method.is_empty() && self.is_set("quant_algo"))
    }

    /// The settings in which two weights must agree, for their equal bytes to mean the same.
    pub fn layout_of(&self, module: &str) -> String {
        let of_model = self.settings_hash.finish_128();
        format!("{of_model:x} {}", self.markers.layout_of(module))
    }

    /// A text setting, in lower case; empty if it is not given.
    pub fn lowercase(&self, key: &str) -> String {
        let text = self.settings[key].as_str().unwrap_or_default();
        text.to_lowercase()
    }

    /// Whether an option is in use.
    pub fn is_set(&self, key: &str) -> bool {
        json::is_set(&self.settings[key])
    }

    /// As Python's `re.match`: the pattern must match at the start of the module's name.
    pub fn matches(&self, pattern: &str, module: &str) -> DecodeResult<bool> {
        let mut regexes = self.regexes.borrow_mut();
        let compiled = regexes
            .entry(pattern.to_owned())
            .or_insert_with(|| Regex::new(&format!("^(?:{pattern})")).ok());
        match compiled {
            Some(regex) => Ok(regex.is_match(module)),
            None => Err(undecodable(format_args!("the module pattern {pattern}"))),
        }
    }
}

/// A setting that gives a width in bits, if it is among the `known`.
pub(super) fn bit_width(setting: &Value, known: &[u64]) -> DecodeResult<u64> {
    match setting.as_u64() {
        Some(bits) if known.contains(&bits) => Ok(bits),
        _ => Err(undecodable(format_args!("a width of {setting} bits"))),
    }
}

/// A setting that gives a size, if it is a whole number above 0.
pub(super) fn positive(setting: &Value) -> Option<u64> {
    setting.as_u64().filter(|&size| size > 0)
}

/// Keys are sorted at the top level alone. Further down they may be patterns, of which the first wins.
fn hash_settings(hash: &mut XxHash3_128, settings: &Value) {
    let mut settings = settings.clone();
    if let Some(entries) = settings.as_object_mut() {
        entries.retain(|key, _| !HARMLESS_SETTINGS.contains(&key.as_str()));
        entries.sort_keys();
    }
    hash.write(settings.to_string().as_bytes());
}

fn settings_in_file(file: &Value) -> Option<&Value> {
    for pointer in SETTINGS_POINTERS {
        if let Some(settings) = file.pointer(pointer)
            && settings.is_object()
        {
            return Some(settings);
        }
    }
    // AutoGPTQ's own file is the settings themselves.
    if file.get("quant_method").is_some() {
        return Some(file);
    }
    None
}

/// `source` says in an error where the text came from.
fn parse(text: &str, source: &str) -> Result<Value> {
    json::parse(text)
        .map_err(|error| Error::invalid(format!("{source} is not valid JSON: {error}")))
}
