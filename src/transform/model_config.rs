//! The `config.json` of a Hugging Face model, for what its tensors do not tell.

use serde_json::Value;

use crate::checkpoint::Origin;
use crate::error::{Error, ErrorKind, Result};
use crate::text::json;

pub(super) const CONFIG_FILE: &str = "config.json";

/// Where a multimodal model may have the settings of its language model.
const TEXT_SECTIONS: [&str; 3] = ["text_config", "llm_config", "language_config"];

pub(super) struct ModelConfig(Value);

impl ModelConfig {
    /// The config in a checkpoint's folder, or beside its file. `None` if there is none.
    pub fn of(origin: &Origin) -> Result<Option<Self>> {
        let Some(file) = origin.sidecar("", CONFIG_FILE)? else {
            return Ok(None);
        };
        let cause = match json::parse(&file.text()?) {
            Ok(config) if config.is_object() => return Ok(Some(Self(config))),
            Ok(_) => "it is not a JSON object".to_owned(),
            Err(error) => format!("it is not valid JSON: {error}"),
        };
        let advice = "mend it or fetch it again: it tells how the weights are to be compared";
        Err(Error::new(ErrorKind::Invalid, cause, advice).in_file(file.name()))
    }

    /// A setting of the language model. It is null if the config lacks it.
    pub fn setting(&self, key: &str) -> &Value {
        let mut sections = TEXT_SECTIONS.iter();
        let in_section = sections.find_map(|section| self.0[section].get(key));
        in_section.unwrap_or(&self.0[key])
    }
}
