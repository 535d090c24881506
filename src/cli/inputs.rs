//! Recognizes the files that a report must never replace.

use std::path::Path;

/// The endings of the files in a model's folder that are read with it, or needed to load it.
const MODEL_FILE_ENDINGS: [&str; 5] = [
    "config.json",
    "index.json",
    "tokenizer.json",
    "vocab.txt",
    "merges.txt",
];

/// Marks the shard index of a variant, such as `model.safetensors.index.fp16.json`.
const VARIANT_INDEX_MARK: &str = ".index.";

/// Whether `path` is one of the inputs, or belongs to a model among them.
pub fn is_input(path: &Path, inputs: &[&Path]) -> bool {
    if inputs.iter().any(|input| is_same_file(path, input)) {
        return true;
    }
    is_model_file(path) && inputs.iter().any(|input| is_in_folder_of(input, path))
}

/// The folder that holds `path`, which for a bare name is the current one.
pub fn folder_of(path: &Path) -> &Path {
    match path.parent() {
        Some(parent) if !parent.as_os_str().is_empty() => parent,
        _ => Path::new("."),
    }
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    // Opening anything but a regular file could wait for ever.
    a.is_file() && b.is_file() && same_file::is_same_file(a, b).unwrap_or(false)
}

/// Whether `path` exists, and is named as the files of a model are.
fn is_model_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let has_ending = MODEL_FILE_ENDINGS
        .iter()
        .any(|ending| name.ends_with(ending));
    path.exists() && (has_ending || name.contains(VARIANT_INDEX_MARK))
}

/// Whether `path` is at any depth in the folder that `input` is, or is in.
fn is_in_folder_of(input: &Path, path: &Path) -> bool {
    let input_folder = if input.is_dir() {
        input
    } else {
        folder_of(input)
    };
    let Ok(input_folder) = input_folder.canonicalize() else {
        return false;
    };
    let Ok(folder) = folder_of(path).canonicalize() else {
        return false;
    };
    folder.starts_with(input_folder)
}
