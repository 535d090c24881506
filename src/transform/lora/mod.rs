//! A LoRA adapter, which is merged into a checkpoint's tensors on the fly.
//!
//! There are three steps. [`read`] turns any library's files into the [`module`]s that they hold,
//! with no base model at hand. [`place`] finds the tensor of a base that each belongs to. [`merge`]
//! wraps those tensors in [`views`]. [`updates`] gives what an adapter adds, apart from any weights.

mod components;
mod merge;
mod module;
mod place;
mod read;
mod resized;
mod updates;
mod views;

use std::fmt;
use std::path::Path;

use merge::Merge;
use module::Changes;
pub(crate) use read::has_config_in_header;
pub(super) use read::is_factor;

use crate::checkpoint::{Checkpoint, OpenOptions, Origin};
use crate::error::{ErrorKind, Result};
use crate::text::plural;

const PEFT_WEIGHTS: &str = "adapter_model.safetensors";

/// A LoRA adapter from PEFT, diffusers, kohya or ComfyUI, for [`Options::lora`](crate::Options::lora).
pub struct Adapter {
    checkpoint: Checkpoint,
    changes: Changes,
}

impl Adapter {
    /// Opens an adapter's folder, or its weights file. PEFT's needs `adapter_config.json` beside it.
    ///
    /// # Errors
    /// If it cannot be read, or has an option or a part that stdiff cannot apply.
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
        let source = source.as_ref();
        let checkpoint = match Checkpoint::open_with(source, &options) {
            // A trainer may have saved the model there too, and here it is plain which is meant.
            Err(error) if error.kind() == ErrorKind::Ambiguous => {
                Checkpoint::open_with(source.join(PEFT_WEIGHTS), &options).map_err(|_| error)
            }
            opened => opened,
        };
        Self::read(checkpoint?)
    }

    /// The adapter that `checkpoint` is.
    pub(super) fn read(checkpoint: Checkpoint) -> Result<Self> {
        let changes =
            read::changes(&checkpoint).map_err(|error| error.in_file(checkpoint.source()))?;
        Ok(Self {
            checkpoint,
            changes,
        })
    }

    /// How many of its modules and whole tensors find their names in `base`.
    pub(super) fn names_found_in(&self, base: &Checkpoint) -> usize {
        place::count_found(&self.changes, &base.to_tensors())
    }

    /// `base` with this adapter merged in. `after` is the checkpoint that it will be compared with.
    pub(super) fn merge_into(&self, base: &Checkpoint, after: &Checkpoint) -> Result<Merge> {
        let source = self.checkpoint.source();
        let mut merge =
            merge::merge(&self.changes, base, after).map_err(|error| error.in_file(source))?;

        let tensors = merge.checkpoint.tensors();
        let touched = tensors.filter(|tensor| tensor.history.is_adapted());
        let touched = plural(touched.count(), "tensor");
        let note = format!("\"{source}\" was merged into {touched} of BEFORE");
        merge.notes.insert(0, note);
        Ok(merge)
    }

    /// Its ΔW for each target, as a checkpoint.
    pub(super) fn updates(&self) -> Result<Checkpoint> {
        let tensors = updates::by_themselves(&self.changes);
        let tensors = tensors.map_err(|error| error.in_file(self.checkpoint.source()))?;
        self.checkpoint.with_tensors(tensors)
    }

    /// `base` with this adapter merged in, where each tensor knows what was added to it. `other` is
    /// the checkpoint that it will be compared with.
    pub(super) fn updates_to(&self, base: &Checkpoint, other: &Checkpoint) -> Result<Checkpoint> {
        let merge = merge::merge(&self.changes, base, other);
        let merge = merge.map_err(|error| error.in_file(self.checkpoint.source()))?;
        self.checkpoint
            .with_tensors(updates::in_merge(&merge, base))
    }

    pub(crate) fn origin(&self) -> &Origin {
        self.checkpoint.origin()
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
