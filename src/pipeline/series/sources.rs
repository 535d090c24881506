//! The checkpoints of a run, and doubts about their order.

use std::io;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::names::natural;
use crate::text::{escape, some_of};

/// How the transformers `Trainer` starts the name of each save.
const FOLDER_PREFIX: &str = "checkpoint-";
/// How many passed-over folders a warning names.
const FOLDERS_IN_WARNING: usize = 5;

pub(super) struct Sources {
    pub paths: Vec<PathBuf>,
    pub warning: Option<String>,
}

/// The checkpoints that the user means. A single folder is a trainer's output.
pub(super) fn find(given: &[&Path]) -> Result<Sources> {
    match given {
        [folder] if folder.is_dir() => in_trainer_output(folder),
        _ => Ok(Sources {
            paths: given.iter().map(PathBuf::from).collect(),
            warning: None,
        }),
    }
}

/// The `checkpoint-N` folders, by their step.
fn in_trainer_output(folder: &Path) -> Result<Sources> {
    let entries: io::Result<Vec<_>> = folder.read_dir().and_then(Iterator::collect);
    let entries = entries.map_err(|error| Error::from(error).in_file(folder.display()))?;

    let mut by_step = Vec::new();
    let mut unnumbered = Vec::new();
    for entry in entries {
        let name = entry.file_name().to_string_lossy().into_owned();
        match name.strip_prefix(FOLDER_PREFIX).map(str::parse::<u64>) {
            Some(Ok(step)) => by_step.push((step, entry.path())),
            Some(Err(_)) => unnumbered.push(name),
            None => {}
        }
    }
    by_step.sort();
    unnumbered.sort();

    let mut warning = None;
    if !unnumbered.is_empty() {
        let names = some_of(&unnumbered, FOLDERS_IN_WARNING);
        warning = Some(format!(
            "passed over, not being named checkpoint-N: {}",
            escape(&names)
        ));
    }
    Ok(Sources {
        paths: by_step.into_iter().map(|(_, path)| path).collect(),
        warning,
    })
}

/// A warning if the sources are not in natural order, as when a shell sorts `-1000` before `-500`.
pub(super) fn order_warning(sources: &[&str]) -> Option<String> {
    let [earlier, later] = sources
        .array_windows()
        .find(|[earlier, later]| natural(earlier, later).is_gt())?;
    Some(format!(
        "the checkpoints are not in natural order: {} comes before {}",
        escape(earlier),
        escape(later)
    ))
}
