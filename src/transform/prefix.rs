//! Keeps one subtree of a checkpoint, such as the EMA weights or the text tower.

use std::collections::BTreeSet;

use crate::checkpoint::Checkpoint;
use crate::error::{Error, Result};
use crate::names::Which;
use crate::text::{plural, some_of};

/// How many subtrees a message names.
const MAX_NAMED: usize = 6;

pub(super) struct Subtree {
    pub checkpoint: Checkpoint,
    /// Says what was kept, and what was left out.
    pub note: String,
}

/// The tensors whose names start with `prefix`, under the rest of their names. From here on those
/// are their stored names, as if the subtree had been saved by itself.
pub(super) fn keep(checkpoint: &Checkpoint, prefix: &str, side: Which) -> Result<Subtree> {
    let flag = match side {
        Which::Before => "--before-prefix",
        Which::After => "--after-prefix",
    };
    let mut kept = Vec::new();
    let mut left_out = Vec::new();
    for tensor in checkpoint.tensors() {
        let name = tensor.stored_name();
        match name.strip_prefix(prefix) {
            Some("") => {
                let cause = format!("{flag} \"{prefix}\" is the whole name of a tensor");
                let error = Error::usage(cause, "give the start of a name, up to a dot");
                return Err(error.in_file(checkpoint.source()));
            }
            Some(rest) => {
                let mut tensor = tensor.to_tensor();
                tensor.descriptor.set_name(rest);
                kept.push(tensor);
            }
            None => left_out.push(name),
        }
    }

    let others = subtrees(&left_out, prefix);
    if kept.is_empty() {
        let cause = format!("{flag} \"{prefix}\" starts no tensor's name");
        let error = Error::usage(cause, format!("the names start with {others}"));
        return Err(error.in_file(checkpoint.source()));
    }
    let mut note = format!("{flag} \"{prefix}\" keeps {}", plural(kept.len(), "tensor"));
    if !left_out.is_empty() {
        note += &format!(", and leaves out {}: {others}", left_out.len());
    }
    Ok(Subtree {
        checkpoint: checkpoint.with_tensors(kept)?,
        note,
    })
}

/// The start of each name, up to the end of the first segment in which it departs from `prefix`.
fn subtrees(names: &[&str], prefix: &str) -> String {
    let mut starts = BTreeSet::new();
    for name in names {
        let mut ends = name.match_indices(['.', '/']).map(|(dot, _)| dot + 1);
        let end = ends.find(|&end| !prefix.starts_with(&name[..end]));
        starts.insert(&name[..end.unwrap_or(name.len())]);
    }
    some_of(&Vec::from_iter(starts), MAX_NAMED)
}
