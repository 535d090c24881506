//! A PEFT LoRA adapter, which is merged into a checkpoint's tensors on the fly.

mod apply;
mod config;
mod merged;
mod places;

use std::path::Path;

use crate::checkpoint::{Checkpoint, OpenOptions};
use crate::error::Result;
use config::Config;

const CONFIG: &str = "adapter_config.json";

/// A PEFT LoRA adapter, for [`Options::lora`](crate::Options::lora).
pub struct Adapter {
    checkpoint: Checkpoint,
    config: Config,
}

impl std::fmt::Debug for Adapter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Adapter")
            .field(&self.checkpoint.source())
            .finish()
    }
}

impl Adapter {
    /// Opens an adapter's folder, or its weights file with `adapter_config.json` beside it.
    ///
    /// # Errors
    /// If it cannot be read, or uses an option that stdiff cannot apply.
    pub fn open(source: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(source, &OpenOptions::default())
    }

    /// As [`Self::open`]. Of the options, those for remote sources apply.
    ///
    /// # Errors
    /// As [`Self::open`].
    pub fn open_with(source: impl AsRef<Path>, options: &OpenOptions) -> Result<Self> {
        let options = OpenOptions {
            variant: None,
            raw: true,
            ..options.clone()
        };
        let (checkpoint, config) = Checkpoint::open_beside(source.as_ref(), &options, CONFIG)?;
        Ok(Self {
            checkpoint,
            config: Config::parse(&config.text()?).map_err(|error| error.in_file(config.name()))?,
        })
    }

    pub(crate) fn verify(&self) -> Result<()> {
        self.checkpoint.verify()
    }
}
