//! A PEFT LoRA adapter, which is merged into a checkpoint's tensors on the fly.

mod config;
mod lookup;
mod merge;
mod parts;
mod views;

use std::fmt;
use std::path::Path;

use config::{CONFIG_FILE, Config};

use crate::checkpoint::{self, Checkpoint, OpenOptions};
use crate::error::Result;
use crate::text::plural;

/// A PEFT LoRA adapter, for [`Options::lora`](crate::Options::lora).
pub struct Adapter {
    checkpoint: Checkpoint,
    config: Config,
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
        let place = options.locate(source.as_ref())?;
        let config_file = checkpoint::file_beside(&place, CONFIG_FILE)?;
        let checkpoint = Checkpoint::read(&place, &options)?;
        let config = Config::parse(&config_file.text()?)
            .map_err(|error| error.in_file(config_file.name()))?;
        Ok(Self { checkpoint, config })
    }

    /// `base` with this adapter merged in. `after` is the checkpoint that it will be compared with.
    pub(super) fn merge_into(&self, base: &Checkpoint, after: &Checkpoint) -> Result<Checkpoint> {
        merge::merge(self, base, after)
    }

    /// What a report says of the merge that gave `merged`.
    pub(super) fn note(&self, merged: &Checkpoint) -> String {
        let touched = merged
            .tensors()
            .filter(|tensor| tensor.history.is_adapted());
        let touched = plural(touched.count(), "tensor");
        format!(
            "\"{}\" was merged into {touched} of BEFORE",
            self.checkpoint.source()
        )
    }

    /// Fails if any of its files has changed since it was opened.
    pub(crate) fn verify(&self) -> Result<()> {
        self.checkpoint.verify()
    }
}

impl fmt::Debug for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Adapter")
            .field(&self.checkpoint.source())
            .finish()
    }
}
