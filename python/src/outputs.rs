//! What a report or a fingerprint may replace, by the command's rules.

use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use stdiff::Checkpoint;

use crate::existing::Existing;
use crate::inputs::{self, is_same_file};

/// Whether `path` is one of the inputs, or belongs to a model among them.
#[pyfunction]
pub fn is_input(path: PathBuf, inputs: Vec<PathBuf>) -> bool {
    let inputs: Vec<&Path> = inputs.iter().map(PathBuf::as_path).collect();
    inputs::is_input(&path, &inputs)
}

/// A fingerprint may have any name, so no extension keeps it from replacing some other weights.
#[pyfunction]
pub fn fingerprint_would_destroy(path: PathBuf, inputs: Vec<PathBuf>) -> bool {
    if Existing::at(&path) == Existing::Fingerprint {
        return inputs.iter().any(|input| is_same_file(&path, input));
    }
    let is_checkpoint = path.is_file() && Checkpoint::open(&path).is_ok();
    is_checkpoint || is_input(path, inputs)
}

/// Whether `path` holds the report of an earlier comparison.
#[pyfunction]
pub fn holds_verdict(path: PathBuf) -> bool {
    Existing::at(&path) == Existing::Verdict
}
