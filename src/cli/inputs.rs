//! Recognizes the files that a report must never replace.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::existing::Existing;

/// The ending of a model's config, and of its quantizer's, tokenizer's and adapter's.
const CONFIG_ENDING: &str = "config.json";

/// The endings of the other files that are needed to load the weights beside them.
const SIDECAR_ENDINGS: [&str; 8] = [
    "added_tokens.json",
    "chat_template.json",
    "merges.txt",
    "modules.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "vocab.json",
    "vocab.txt",
];

/// Whether `path` is one of the inputs, or belongs to a model among them.
pub fn is_input(path: &Path, inputs: &[&Path]) -> bool {
    if inputs.iter().any(|input| is_same_file(path, input)) {
        return true;
    }
    // An earlier report is no part of a model, wherever it lies.
    let is_no_report = matches!(
        Existing::at(path),
        Existing::Foreign | Existing::Fingerprint
    );
    is_no_report && inputs.iter().any(|input| belongs_to(input, path))
}

/// Whether a config lies beside `file`. It may say how the file's tensors are decoded.
pub fn has_config_beside(file: &Path) -> bool {
    entries(folder_of(file)).any(|entry| is_config(&entry))
}

/// The folder that holds `path`, which for a bare name is the current one.
pub fn folder_of(path: &Path) -> &Path {
    match path.parent() {
        Some(parent) if !parent.as_os_str().is_empty() => parent,
        _ => Path::new("."),
    }
}

/// A manifest or an index may name any file in or below its folder, so all of those count.
fn belongs_to(input: &Path, path: &Path) -> bool {
    if input.is_dir() {
        return is_below(input, path);
    }
    let folder = folder_of(input);
    if is_index(input) {
        return is_below(folder, path);
    }
    entries(folder).any(|entry| is_model_file(&entry) && is_same_file(&entry, path))
}

/// Whether a loader could reach the file `path` from `root`, through links too.
fn is_below(root: &Path, path: &Path) -> bool {
    let mut visited = HashSet::new();
    let mut waiting = vec![root.to_owned()];
    while let Some(folder) = waiting.pop() {
        // Links can lead in a circle.
        if !folder.canonicalize().is_ok_and(|real| visited.insert(real)) {
            continue;
        }
        for entry in entries(&folder) {
            if entry.is_dir() {
                waiting.push(entry);
            } else if is_same_file(&entry, path) {
                return true;
            }
        }
    }
    false
}

/// What `folder` holds, as far as it can be listed.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let listing = folder.read_dir().into_iter().flatten();
    listing.flatten().map(|entry| entry.path())
}

pub fn is_same_file(a: &Path, b: &Path) -> bool {
    // Opening anything but a regular file could wait for ever.
    a.is_file() && b.is_file() && same_file::is_same_file(a, b).unwrap_or(false)
}

fn is_model_file(path: &Path) -> bool {
    let name = name_of(path);
    let is_sidecar = SIDECAR_ENDINGS.iter().any(|ending| name.ends_with(ending));
    is_sidecar || is_config(path) || is_index(path)
}

fn is_config(path: &Path) -> bool {
    name_of(path).ends_with(CONFIG_ENDING)
}

/// A pipeline's manifest or a shard index. A variant's is `model.safetensors.index.fp16.json`.
fn is_index(path: &Path) -> bool {
    let name = name_of(path);
    name.ends_with("index.json") || name.contains(".index.")
}

fn name_of(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}
