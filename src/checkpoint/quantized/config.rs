//! Where a checkpoint says how it was quantized.

use std::cell::RefCell;

use foldhash::HashMap;
use regex::Regex;
use serde_json::Value;

use super::parts::unknown;
use crate::checkpoint::{Contents, Dir};
use crate::error::{Error, Result};
use crate::text::json;

/// A `quantization_config`.
pub(super) struct Config {
    pub settings: Value,
    /// Each is tried on every module, and compiled once.
    regexes: RefCell<HashMap<String, Option<Regex>>>,
}

impl Config {
    /// From the header, else from the `config.json` in `dir`. The settings are null if neither has any.
    pub fn find(contents: &mut Contents, dir: Option<Dir>) -> Result<Self> {
        let parse = |text: &str, name: &str| {
            json::parse(text)
                .map_err(|error| Error::invalid(format!("{name} is not valid JSON: {error}")))
        };
        let mut settings = Value::Null;
        if let Some(text) = contents.metadata.get("quantization_config") {
            settings = parse(text, "the header's quantization_config")?;
        }
        for file in ["config.json", "quantize_config.json"] {
            let Some(store) = dir
                .filter(|_| settings.is_null())
                .map(|dir| dir.open(file))
                .transpose()?
                .flatten()
            else {
                continue;
            };
            let config =
                parse(&store.text()?, "the file").map_err(|error| error.in_file(store.name()))?;
            let places = [
                "/quantization_config",
                "/quantization",
                "/text_config/quantization_config",
                "/compression_config",
            ];
            let found = places
                .iter()
                .find_map(|place| config.pointer(place).filter(|found| found.is_object()));
            // AutoGPTQ's own file is the settings themselves.
            settings = found
                .or(config.get("quant_method").map(|_| &config))
                .cloned()
                .unwrap_or_default();
            contents.stores.push(store);
        }
        Ok(Self {
            settings,
            regexes: RefCell::default(),
        })
    }

    /// A text setting, in lower case; empty if it is not given.
    pub fn word(&self, key: &str) -> String {
        self.settings[key]
            .as_str()
            .unwrap_or_default()
            .to_lowercase()
    }

    /// As Python's `re.match`.
    pub fn matches(&self, pattern: &str, module: &str) -> Result<bool> {
        let mut regexes = self.regexes.borrow_mut();
        let regex = regexes
            .entry(pattern.to_owned())
            .or_insert_with(|| Regex::new(&format!("^(?:{pattern})")).ok());
        regex
            .as_ref()
            .map(|regex| regex.is_match(module))
            .ok_or_else(|| unknown(format_args!("the module pattern {pattern}")))
    }
}
