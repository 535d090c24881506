//! The checkpoints of a run, and doubts about their order.

use std::path::{Path, PathBuf};

use crate::checkpoint::OpenOptions;
use crate::error::{Error, ErrorKind, Result};
use crate::names::natural;
use crate::store::Place;
use crate::text::{escape, some_of};

/// What stands before the step in the name of each save. The first is that of transformers' `Trainer`,
/// and then come those of DeepSpeed, verl, Megatron, torchtitan and torchtune.
const STEP_PREFIXES: [&str; 6] = [
    "checkpoint-",
    "global_step",
    "global_step_",
    "iter_",
    "step-",
    "step_",
];
/// How many passed-over folders a warning names.
const FOLDERS_IN_WARNING: usize = 5;

pub(super) struct Sources {
    pub paths: Vec<PathBuf>,
    pub warning: Option<String>,
}

/// The checkpoints that the user means. A single folder is a trainer's output.
pub(super) fn find(given: &[&Path], open: &OpenOptions) -> Result<Sources> {
    if let [folder] = given {
        let place = open.locate(folder)?;
        if place.file.is_none() {
            return in_trainer_output(folder, &place);
        }
    }
    Ok(Sources {
        paths: given.iter().map(PathBuf::from).collect(),
        warning: None,
    })
}

/// The folders that are named for their step, in its order.
fn in_trainer_output(folder: &Path, place: &Place) -> Result<Sources> {
    let mut names = place.folder.subfolders(&place.prefix)?;
    names.extend(place.folder.list(&place.prefix)?.unwrap_or_default());
    names.sort();
    let prefix = step_prefix(&names).map_err(|error| error.in_file(&place.label))?;
    check_unambiguous(&names, prefix).map_err(|error| error.in_file(&place.label))?;

    let mut by_step = Vec::new();
    let mut passed_over = Vec::new();
    for name in names {
        if let Some(step) = step_of(&name, prefix) {
            by_step.push((step, within(folder, &name)));
        } else if name.starts_with(prefix) {
            passed_over.push(name);
        }
    }
    by_step.sort();

    let mut warning = None;
    if !passed_over.is_empty() {
        let names = some_of(&passed_over, FOLDERS_IN_WARNING);
        warning = Some(format!(
            "passed over, not being named {prefix}N: {}",
            escape(&names)
        ));
    }
    Ok(Sources {
        paths: by_step.into_iter().map(|(_, path)| path).collect(),
        warning,
    })
}

/// The one way in which `names` count steps. `Trainer`'s wins over any other, being the exported model.
fn step_prefix(names: &[String]) -> Result<&'static str> {
    let [usual, ..] = STEP_PREFIXES;
    let is_used = |prefix: &&str| names.iter().any(|name| step_of(name, prefix).is_some());
    match Vec::from_iter(STEP_PREFIXES.into_iter().filter(is_used))[..] {
        [] => Ok(usual),
        [only] => Ok(only),
        [first, ..] if first == usual => Ok(usual),
        [first, second, ..] => Err(Error::new(
            ErrorKind::Ambiguous,
            format!("the folder holds the steps of two runs: {first}N and {second}N"),
            "give the checkpoints of one, in order",
        )),
    }
}

/// In a bucket, an object and a folder can have one name. That name is then twice in the sorted `names`.
fn check_unambiguous(names: &[String], prefix: &str) -> Result<()> {
    for [name, next] in names.array_windows() {
        if name == next && step_of(name, prefix).is_some() {
            return Err(Error::new(
                ErrorKind::Ambiguous,
                format!("both an object and a folder are named {name}"),
                "rename the object, or give the checkpoints in order, with a final / on each folder",
            ));
        }
    }
    Ok(())
}

/// An address has `/` between its parts on any system.
fn within(folder: &Path, name: &str) -> PathBuf {
    match folder.to_str() {
        Some(address) if address.contains("://") => {
            format!("{}/{name}", address.trim_end_matches('/')).into()
        }
        _ => folder.join(name),
    }
}

fn step_of(name: &str, prefix: &str) -> Option<u64> {
    name.strip_prefix(prefix)?.parse().ok()
}

/// A warning if the sources are not in natural order, as when a shell sorts `-1000` before `-500`.
/// Only names that differ in their numbers alone have an order: a base model may lead under any name.
pub(super) fn order_warning(sources: &[&str]) -> Option<String> {
    let without_digits =
        |source: &str| source.replace(|character: char| character.is_ascii_digit(), "");
    let [earlier, later] = sources.array_windows().find(|[earlier, later]| {
        without_digits(earlier) == without_digits(later) && natural(earlier, later).is_gt()
    })?;
    Some(format!(
        "the checkpoints are not in natural order: {} comes before {}",
        escape(earlier),
        escape(later)
    ))
}
