//! What distributed trainers save. scripts/fixtures/trainers.py wrote every case from one model.

mod dcp;
mod deepspeed;
mod layouts;
mod ranks;
mod runs;

use std::fs;
use std::path::Path;

use crate::support::{TestDir, fixture_path, offset_of, read_fixture};

/// A folder with the model as `model.safetensors`, and a copy of one case as `save`.
fn with_save(case: &str) -> TestDir {
    let dir = TestDir::new();
    dir.write(
        "model.safetensors",
        read_fixture("trainers/model.safetensors"),
    );
    copy_case(&dir, case, "save");
    dir
}

fn copy_case(dir: &TestDir, case: &str, to: &str) {
    copy_folder(&fixture_path(&format!("trainers/{case}")), dir, to);
}

fn copy_folder(from: &Path, dir: &TestDir, to: &str) {
    for entry in from.read_dir().unwrap() {
        let entry = entry.unwrap();
        let to = format!("{to}/{}", entry.file_name().to_str().unwrap());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), dir, &to);
        } else {
            dir.write(&to, fs::read(entry.path()).unwrap());
        }
    }
}

/// Replaces the first `old` in a file by `new`, which is as long.
#[track_caller]
fn replace(dir: &TestDir, file: &str, old: &[u8], new: &[u8]) {
    let mut bytes = fs::read(dir.path(file)).unwrap();
    let start = offset_of(&bytes, old);
    bytes[start..start + old.len()].copy_from_slice(new);
    dir.write(file, bytes);
}

/// Adds 1000 to the element of this value. No two elements of the model are equal.
#[track_caller]
fn bump(dir: &TestDir, file: &str, value: f32) {
    replace(
        dir,
        file,
        &value.to_le_bytes(),
        &(value + 1000.0).to_le_bytes(),
    );
}

fn remove(dir: &TestDir, file: &str) {
    fs::remove_file(dir.path(file)).unwrap();
}

fn rename(dir: &TestDir, from: &str, to: &str) {
    fs::rename(dir.path(from), dir.path(to)).unwrap();
}
