//! Imports run one way: a module of `src/` uses only those that `lib.rs` lists above it.

use std::fs;
use std::path::{Path, PathBuf};

#[test]
fn a_module_imports_only_from_those_above_it() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let lib = fs::read_to_string(src.join("lib.rs")).unwrap();
    let layers: Vec<&str> = lib.lines().filter_map(declared_module).collect();
    assert!(layers.contains(&"pipeline"), "found only {layers:?}");

    for (depth, layer) in layers.iter().enumerate() {
        let allowed = &layers[..=depth];
        for file in files_of(&src, layer) {
            let code = fs::read_to_string(&file).unwrap();
            for used in modules_used(&code) {
                assert!(
                    allowed.contains(&used),
                    "{} uses crate::{used}",
                    file.display()
                );
            }
        }
    }
}

fn declared_module(line: &str) -> Option<&str> {
    line.strip_prefix("mod ")?.strip_suffix(';')
}

/// The word after each `crate::`. Comments are left out, since a doc may link to anything.
fn modules_used(code: &str) -> Vec<&str> {
    let mut used = Vec::new();
    for line in code
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"))
    {
        for path in line.split("crate::").skip(1) {
            let mut words =
                path.split(|character: char| !character.is_alphanumeric() && character != '_');
            used.extend(words.next());
        }
    }
    used
}

/// The Rust files of a module, which is one file or a folder.
fn files_of(src: &Path, module: &str) -> Vec<PathBuf> {
    let single = src.join(format!("{module}.rs"));
    if single.exists() {
        return vec![single];
    }
    let mut files = Vec::new();
    let mut folders = vec![src.join(module)];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                files.push(path);
            }
        }
    }
    files
}
