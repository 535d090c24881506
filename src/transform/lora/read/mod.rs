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

/// Whether a tensor is named as the first of a LoRA module's two factors, A, in any dialect.
pub(in crate::transform) fn is_factor(name: &str) -> bool {
    let key = Key::parse(name, PEFT_SUFFIXES).or(Key::parse(name, OTHER_SUFFIXES));
    key.is_some_and(|key| matches!(key.role, Role::A | Role::EmbeddingA))
}

/// What `adapter` holds.
pub(super) fn changes(adapter: &Checkpoint) -> Result<Changes> {
    let changes = match Dialect::of(adapter)? {
        Dialect::Peft(config) => peft::read(adapter, &config)?,
        Dialect::Diffusion => diffusion::read(adapter, adapter.origin().concurrency())?,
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

/// Which reader an adapter is for.
enum Dialect {
    /// With the config that lies beside it.
    Peft(Config),
    Diffusion,
}

impl Dialect {
    fn of(adapter: &Checkpoint) -> Result<Self> {
        let names = || adapter.tensors().map(|tensor| tensor.stored_name());
        if names().any(|name| name.starts_with(peft::PREFIX)) {
            return Self::peft(adapter);
        }
        let has_config_in_header = has_config_in_header(adapter);
        if has_config_in_header || names().any(parts::is_foreign_to_peft) {
            return Ok(Self::Diffusion);
        }

        // Either library may have written these names. Only diffusers leaves out the config, and it
        // names a component.
        let names_a_component = names().any(|name| components::split(name).is_some());
        match Self::peft(adapter) {
            Err(error) if error.kind() == ErrorKind::NotFound && names_a_component => {
                Ok(Self::Diffusion)
            }
            peft => peft,
        }
    }

    fn peft(adapter: &Checkpoint) -> Result<Self> {
        let file = adapter.origin().file_beside(peft::CONFIG_FILE)?;
        let config = config::parse_json(&file.text()?).and_then(|json| Config::read(&json));
        let config = config.map_err(|error| error.in_file(file.name()))?;
        Ok(Self::Peft(config))
    }
}

/// Whether it is a diffusers adapter that keeps its settings, such as alpha, in its header.
pub(crate) fn has_config_in_header(checkpoint: &Checkpoint) -> bool {
    checkpoint.metadata().contains_key(diffusion::HEADER_KEY)
}
