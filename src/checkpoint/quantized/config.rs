//! Finds where a checkpoint says how it was quantized, and reads those settings.

use std::cell::RefCell;

use foldhash::HashMap;
use regex::Regex;
use serde_json::Value;

use super::decode_error::{DecodeResult, undecodable};
use super::markers::Markers;
use crate::checkpoint::{Contents, Dir};
use crate::error::{Error, Result};
use crate::text::json;

const MODEL_CONFIG: &str = "config.json";
/// The files that may hold the settings, in the order in which they are tried.
const CONFIG_FILES: [&str; 3] = [MODEL_CONFIG, "quantize_config.json", "hf_quant_config.json"];
/// Where in such a file they may lie, as JSON pointers.
const SETTINGS_POINTERS: [&str; 4] = [
    "/quantization_config",
    "/quantization",
    "/text_config/quantization_config",
    "/compression_config",
];

/// The settings of a whole model that bear on a weight whose bytes decide.
const LAYOUT_SETTINGS: [&str; 4] = ["quant_algo", "bits", "group_size", "mode"];
/// Every such weight keeps a copy of them, so their length is bounded. Real ones are far shorter.
const MAX_SETTING_CHARS: usize = 64;

/// A `quantization_config`, and what else the checkpoint says of its weights.
pub(super) struct Config {
    /// Indexing it gives null for a setting that is not there.
    pub settings: Value,
    /// Whether the settings are from the header, and not from a file.
    pub is_in_header: bool,
    /// The whole of `config.json`, if the settings were looked for there; else null.
    pub model: Value,
    pub markers: Markers,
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
            regexes: RefCell::default(),
        };
        if !config.is_in_header
            && let Some(dir) = dir
        {
            config.read_files(dir, contents)?;
        }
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
        let mut layout = String::new();
        for key in LAYOUT_SETTINGS {
            let setting = &self.settings[key];
            let text = setting.as_str().unwrap_or_default();
            layout += &format!("{text:.MAX_SETTING_CHARS$} {:?} ", setting.as_i64());
        }
        if let Some(settings) = self.markers.layer(module) {
            layout += &settings.to_string();
        }
        layout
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
