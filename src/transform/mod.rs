//! From one [`Checkpoint`] to another: each side as it is to be compared.
//!
//! A transform gives tensors other names, or wraps their values in views. It reads no values, but
//! to tell whether a head that an adapter changes is a tied copy of the embedding.
//! Later stages read the result like any stored checkpoint. Each tensor's `History` keeps what a
//! report needs of the original: its stored name, and its values without the adapter.

mod gguf;
mod lora;
mod map;
mod model_config;
mod onnx;
mod prefix;
mod rename;
mod store_as;
mod updates;

pub use lora::Adapter;
use rename::Renaming;

use crate::catalog::Dtype;
use crate::checkpoint::{Checkpoint, CheckpointBuilder, OpenOptions};
use crate::error::Result;
use crate::names::{Rename, Which};
use crate::policy::Map;

/// What the user asked to be done to the two sides.
#[derive(Clone, Copy)]
pub(crate) struct Settings<'a> {
    /// To be merged into BEFORE.
    pub adapter: Option<&'a Adapter>,
    /// To be applied to BEFORE's names.
    pub renames: &'a [Rename],
    /// The subtree of each side that is compared.
    pub before_prefix: Option<&'a str>,
    pub after_prefix: Option<&'a str>,
    /// To be applied to BEFORE, last of all.
    pub maps: &'a [Map],
    /// Whether both sides are adapters, which stand for their updates.
    pub updates: bool,
    /// What both sides were trained from.
    pub base: Option<&'a Checkpoint>,
}

/// The two checkpoints of a comparison.
#[derive(Clone)]
pub(crate) struct Sides {
    pub before: Checkpoint,
    pub after: Checkpoint,
}

impl Sides {
    pub fn has_fingerprint(&self) -> bool {
        self.before.is_fingerprint() || self.after.is_fingerprint()
    }
}

/// Both sides after their transforms, and what there is to report of those.
pub(crate) struct Transformed {
    pub sides: Sides,
    /// For each of [`Settings::renames`], how many names it rewrote.
    pub names_rewritten: Vec<usize>,
    /// For each of [`Settings::maps`], how many tensors it gave.
    pub tensors_mapped: Vec<usize>,
    pub notes: Vec<String>,
}

/// Applies the transforms that the settings and the two formats call for.
///
/// GGUF is mapped to the Hugging Face layout before anything else happens to its side: an adapter
/// was trained in that layout. AFTER comes last, because its mapping goes by BEFORE's final names.
/// What the converter computes is repeated on the other side once both have their final values.
pub(crate) fn apply(sides: &Sides, settings: Settings) -> Result<Transformed> {
    gguf::refuse_to_map_fingerprint(sides)?;
    let mut notes = onnx::notes_on_graphs(sides);
    let sides = onnx::match_stored_forms(sides, &mut notes)?;
    let sides = resolve_adapters(&sides, settings)?;
    let mut sides = keep_subtrees(sides, settings, &mut notes)?;
    if let Some(base) = settings.base {
        sides = updates::attach_base(&sides, base)?;
    }

    let Sides {
        mut before,
        mut after,
    } = sides;
    if gguf::needs_mapping(&before, &after) {
        before = gguf::map(&before, &after, &mut notes)?;
    }
    let renamed = match settings.adapter {
        Some(adapter) => merge_and_rename(adapter, settings.renames, &before, &after, &mut notes)?,
        None => rename::apply(&before, settings.renames)?,
    };
    before = renamed.checkpoint;
    if gguf::needs_mapping(&after, &before) {
        after = gguf::map(&after, &before, &mut notes)?;
        gguf::repeat_conversion(&mut after, &mut before, &mut notes)?;
    } else if gguf::needs_mapping(&before, &after) {
        gguf::repeat_conversion(&mut before, &mut after, &mut notes)?;
    }
    let mut sides = Sides { before, after };
    let mapping = map::apply(&sides, settings.maps)?;
    sides.before = mapping.before;
    Ok(Transformed {
        sides,
        tensors_mapped: mapping.tensors_given,
        names_rewritten: renamed.names_rewritten,
        notes,
    })
}

/// One checkpoint as it would be BEFORE, with the merge stored in its own dtypes, or all floats as `cast`.
pub(crate) fn apply_to_one(
    checkpoint: &Checkpoint,
    settings: Settings,
    cast: Option<&Dtype>,
) -> Result<Transformed> {
    let sides = Sides {
        before: checkpoint.clone(),
        after: checkpoint.clone(),
    };
    let mut transformed = apply(&sides, settings)?;
    transformed.sides.before = store_as::apply(&transformed.sides.before, cast)?;
    Ok(transformed)
}

/// One checkpoint by itself, with the names and the layout that it would have against its source.
pub(crate) fn as_loaded(checkpoint: &Checkpoint) -> Result<Checkpoint> {
    let nothing = CheckpointBuilder::new("").build(&OpenOptions::default())?;
    if gguf::needs_mapping(checkpoint, &nothing) {
        return gguf::map_alone(checkpoint, &nothing);
    }
    Ok(checkpoint.clone())
}

/// Whether its metadata has what other checkpoints keep in files: an adapter's settings, or the
/// graph that is an ONNX model's code.
pub(crate) fn has_config_in_header(checkpoint: &Checkpoint) -> bool {
    checkpoint.origin().is_onnx || lora::has_config_in_header(checkpoint)
}

/// Replaces each side that is an adapter by the tensors that it stands for, where updates are compared.
fn resolve_adapters(sides: &Sides, settings: Settings) -> Result<Sides> {
    if settings.updates {
        updates::require_adapters(sides)?;
    }
    match settings.base {
        Some(base) => updates::merge_adapters(sides, base),
        None if settings.updates => updates::of_adapters(sides),
        None => Ok(sides.clone()),
    }
}

fn keep_subtrees(mut sides: Sides, settings: Settings, notes: &mut Vec<String>) -> Result<Sides> {
    if let Some(prefix) = settings.before_prefix {
        let subtree = prefix::keep(&sides.before, prefix, Which::Before)?;
        sides.before = subtree.checkpoint;
        notes.push(subtree.note);
    }
    if let Some(prefix) = settings.after_prefix {
        let subtree = prefix::keep(&sides.after, prefix, Which::After)?;
        sides.after = subtree.checkpoint;
        notes.push(subtree.note);
    }
    Ok(sides)
}

/// An adapter may name BEFORE's tensors as they are stored, or as they are renamed. All of it is
/// taken in one way, since a rename may give one tensor another's name: as stored, unless the
/// renames let it find more.
fn merge_and_rename(
    adapter: &Adapter,
    renames: &[Rename],
    before: &Checkpoint,
    after: &Checkpoint,
    notes: &mut Vec<String>,
) -> Result<Renaming> {
    if !renames.is_empty() {
        let mut renamed = rename::apply(before, renames)?;
        if adapter.names_found_in(&renamed.checkpoint) > adapter.names_found_in(before) {
            let merge = adapter.merge_into(&renamed.checkpoint, after)?;
            notes.extend(merge.notes);
            renamed.checkpoint = merge.checkpoint;
            return Ok(renamed);
        }
    }
    let merge = adapter.merge_into(before, after)?;
    notes.extend(merge.notes);
    rename::apply(&merge.checkpoint, renames)
}
