//! Files that other programs wrote. Those in tests/fixtures come from scripts/fixtures.

use std::fs;
use std::path::{Path, PathBuf};

/// What a clone holds in place of a file that Git LFS has not fetched.
pub const LFS_POINTER: &str = "version https://git-lfs.github.com/spec/v1\noid sha256:aa\nsize 9\n";

/// The full path of a file or folder in tests/fixtures.
pub fn fixture_path(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(path)
}

#[track_caller]
pub fn read_fixture(path: &str) -> Vec<u8> {
    match fs::read(fixture_path(path)) {
        Ok(bytes) => bytes,
        Err(error) => panic!("cannot read the fixture {path}: {error}"),
    }
}

/// The names of the subfolders of `folder`, each of which is one case.
pub fn fixture_cases(folder: &str) -> Vec<String> {
    let mut cases = Vec::new();
    for entry in fixture_path(folder).read_dir().unwrap() {
        let entry = entry.unwrap();
        if entry.path().is_dir() {
            cases.push(entry.file_name().into_string().unwrap());
        }
    }
    // A loop over cases that have gone missing would pass.
    assert!(cases.len() > 5, "too few cases in {folder}: {cases:?}");
    cases
}

/// Where `marker` first occurs in a file, for a test that alters the bytes there.
#[track_caller]
pub fn offset_of(file: &[u8], marker: &[u8]) -> usize {
    let mut windows = file.windows(marker.len());
    let offset = windows.position(|window| window == marker);
    offset.expect("the marker is in the file")
}
