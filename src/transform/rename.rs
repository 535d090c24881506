//! Applies the user's renames to a checkpoint's names.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::checkpoint::{Checkpoint, Renamer, Tensor};
use crate::error::{Error, Result};
use crate::names::Rename;

pub(super) struct Renaming {
    pub checkpoint: Checkpoint,
    /// For each rename, how many names it rewrote.
    pub names_rewritten: Vec<usize>,
}

/// The renames see the names in the files, which are those that the user sees.
pub(super) fn apply(checkpoint: &Checkpoint, renames: &[Rename]) -> Result<Renaming> {
    let mut names_rewritten = vec![0; renames.len()];
    if renames.is_empty() {
        return Ok(Renaming {
            checkpoint: checkpoint.clone(),
            names_rewritten,
        });
    }

    let mut tensors = checkpoint.to_tensors();
    for tensor in &mut tensors {
        let mut name = tensor.stored_name().to_owned();
        for (rename, count) in renames.iter().zip(&mut names_rewritten) {
            if let Cow::Owned(rewritten) = rename.apply(&name)
                && rewritten != name
            {
                name = rewritten;
                *count += 1;
            }
        }
        if name != tensor.stored_name() {
            tensor.rename(&name, Renamer::User);
        }
    }
    check_distinct(&tensors)?;
    Ok(Renaming {
        checkpoint: checkpoint.with_tensors(tensors)?,
        names_rewritten,
    })
}

fn check_distinct(tensors: &[Tensor]) -> Result<()> {
    let mut by_name = HashMap::default();
    for tensor in tensors {
        if let Some(first) = by_name.insert(tensor.name(), tensor) {
            let cause = format!(
                "the renames send both \"{}\" and \"{}\" to \"{}\"",
                first.stored_name(),
                tensor.stored_name(),
                tensor.name()
            );
            let advice = "make the regex narrower, or move the other name out of the way with an earlier rename";
            return Err(Error::usage(cause, advice));
        }
    }
    Ok(())
}
