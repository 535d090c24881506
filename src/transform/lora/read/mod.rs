//! Reads an adapter of any dialect into its modules.
//!
//! | dialect | a module's name | its scale comes from |
//! |---|---|---|
//! | [`peft`] | `base_model.model.PATH` | `adapter_config.json` |
//! | [`diffusion`]: diffusers | `unet.PATH` | the same config, in the header |
//! | [`diffusion`]: kohya, ComfyUI | `lora_unet_FLATTENED_PATH`, `diffusion_model.PATH` | its `alpha` tensor |

mod config;
mod diffusion;
mod parts;
mod peft;

use config::Config;
use parts::{Key, OTHER_SUFFIXES, PEFT_SUFFIXES, Role};

use super::components;
use super::module::Changes;
use crate::checkpoint::Checkpoint;
use crate::error::{Error, ErrorKind, Result};

/// Whether a tensor is named as a LoRA factor is, in any dialect.
pub(in crate::transform) fn is_factor(name: &str) -> bool {
    let key = Key::parse(name, PEFT_SUFFIXES).or(Key::parse(name, OTHER_SUFFIXES));
    key.is_some_and(|key| matches!(key.role, Role::A | Role::EmbeddingA))
}

/// What `adapter` holds.
pub(super) fn changes(adapter: &Checkpoint) -> Result<Changes> {
    let changes = match peft_config(adapter)? {
        Some(config) => peft::read(adapter, &config)?,
        None => diffusion::read(adapter, adapter.origin().concurrency())?,
    };
    if changes.modules.is_empty() {
        let cause = "it has no lora_A and lora_B tensors";
        return Err(Error::new(
            ErrorKind::Unsupported,
            cause,
            "give a LoRA adapter",
        ));
    }
    Ok(changes)
}

/// The config beside the adapter. `None` if the adapter is of a dialect that has none.
fn peft_config(adapter: &Checkpoint) -> Result<Option<Config>> {
    let names = || adapter.tensors().map(|tensor| tensor.stored_name());
    let has_peft_prefix = names().any(|name| name.starts_with(peft::PREFIX));
    let has_own_config = adapter.metadata().contains_key(diffusion::HEADER_KEY);
    if !has_peft_prefix && (has_own_config || names().any(parts::is_foreign_to_peft)) {
        return Ok(None);
    }

    let needs_config = has_peft_prefix || names().all(|name| components::split(name).is_none());
    let file = match adapter.origin().file_beside(peft::CONFIG_FILE) {
        Ok(file) => file,
        Err(error) if error.kind() == ErrorKind::NotFound && !needs_config => return Ok(None),
        Err(error) => return Err(error),
    };
    let config = config::parse_json(&file.text()?).and_then(|json| Config::read(&json));
    config.map(Some).map_err(|error| error.in_file(file.name()))
}
