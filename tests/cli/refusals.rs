//! Bad input gets exit 2, and a message with the file, the cause and the next step.
//!
//! Each test is named for what is refused.

use std::fs;
use std::ops::Range;

use serde_json::json;
use stdiff::{Checkpoint, ErrorKind, Options};

use crate::support::{LFS_POINTER, Model, Tensor, TestDir, raw_safetensors};

/// Asserts that a file of these bytes is refused, with one message from a diff and from `inspect`.
#[track_caller]
fn assert_file_refused(bytes: impl AsRef<[u8]>, phrases: &[&str]) {
    let dir = TestDir::new();
    dir.save("good", &Model::llama(1));
    dir.write("bad.file", bytes);
    let phrases = [&["bad.file"], phrases].concat();

    let diff = dir
        .run("good bad.file --exit-zero")
        .assert_refused(&phrases);
    let inspect = dir.run("inspect bad.file").assert_refused(&[]);

    assert_eq!(inspect.stderr, diff.stderr);
}

/// The header's entry for an F32 tensor. Nothing checks that its parts agree.
fn entry(name: &str, shape: &str, offsets: Range<u64>) -> String {
    let Range { start, end } = offsets;
    format!(r#""{name}":{{"dtype":"F32","shape":{shape},"data_offsets":[{start},{end}]}}"#)
}

/// A safetensors file of these entries, and `data_size` bytes of zeros.
fn file_of(entries: &[String], data_size: usize) -> Vec<u8> {
    let header = format!("{{{}}}", entries.join(","));
    raw_safetensors(&header, &vec![0; data_size])
}

#[test]
fn an_empty_file() {
    assert_file_refused("", &["empty"]);
}

#[test]
fn an_lfs_pointer() {
    assert_file_refused(LFS_POINTER, &["LFS", "git lfs pull"]);
}

#[test]
fn an_html_page() {
    assert_file_refused("\n<!DOCTYPE html><html>Sign in</html>", &["HTML"]);
}

#[test]
fn a_server_error_as_json() {
    let file = r#"{"error": "Invalid username or password."}"#;

    assert_file_refused(file, &["weight_map"]);
}

#[test]
fn an_unfinished_download() {
    assert_file_refused([0; 1000], &["zeros"]);
}

#[test]
fn an_unknown_format() {
    assert_file_refused("Entry not found", &["Entry not found"]);
}

#[test]
fn truncated_data() {
    let file = file_of(&[entry("w", "[2]", 0..8)], 5);

    assert_file_refused(file, &["truncated", "70 bytes", "found 67"]);
}

#[test]
fn a_truncated_header() {
    let file = Model::single(Tensor::floats(&[0.0, 0.0])).to_bytes();

    assert_file_refused(&file[..30], &["truncated", "found 30"]);
}

#[test]
fn a_header_past_the_limit() {
    let header_size: u64 = 1 << 40;
    let file = [header_size.to_le_bytes().as_slice(), b"{}"].concat();

    assert_file_refused(file, &["100 MB"]);
}

#[test]
fn a_header_that_is_not_json() {
    assert_file_refused(raw_safetensors("{nope", &[]), &["bad header"]);
}

#[test]
fn a_repeated_name() {
    let file = file_of(&[entry("w2", "[1]", 0..4), entry("w2", "[1]", 4..8)], 8);

    assert_file_refused(file, &["w2", "repeated"]);
}

#[test]
fn an_empty_name() {
    let model = Model::new().with("", Tensor::floats(&[0.0]));

    assert_file_refused(model.to_bytes(), &["empty name"]);
}

#[test]
fn overlapping_offsets() {
    let file = file_of(&[entry("aa", "[2]", 0..8), entry("bb", "[2]", 4..12)], 12);

    assert_file_refused(file, &["aa", "bb", "overlap"]);
}

#[test]
fn reversed_offsets() {
    let file = file_of(&[entry("w", "[1]", Range { start: 4, end: 0 })], 4);

    assert_file_refused(file, &["no range"]);
}

#[test]
fn a_shape_that_does_not_fit_its_offsets() {
    let file = file_of(&[entry("w3", "[3]", 0..8)], 8);

    assert_file_refused(file, &["w3", "12 bytes", "found 8"]);
}

#[test]
fn a_shape_that_overflows() {
    // The product is 2^64, which would wrap round to the 0 bytes that the offsets give.
    let file = file_of(&[entry("w4", "[4611686018427387904,4]", 0..0)], 0);

    assert_file_refused(file, &["w4", "overflows"]);
}

#[test]
fn a_rank_past_the_limit() {
    let model = Model::single(Tensor::floats(&[0.0]).reshape(&[1; 65]));

    assert_file_refused(model.to_bytes(), &["rank 65"]);
}

#[test]
fn a_missing_path() {
    let dir = TestDir::new();
    dir.save("a", &Model::llama(1));

    dir.run("a nowhere")
        .assert_refused(&["nowhere", "no such file"]);
}

/// The folder `m`, with an index and the first and last of three shards.
fn shards_with_a_gap() -> TestDir {
    let dir = TestDir::new();
    dir.save_sharded("m", &Model::llama(1), 3);
    fs::remove_file(dir.path("m/model-00002-of-00003.safetensors")).unwrap();
    dir
}

#[test]
fn a_missing_shard() {
    shards_with_a_gap()
        .run("m m")
        .assert_refused(&["model-00002-of-00003", "missing"]);
}

#[test]
fn a_missing_shard_without_an_index() {
    let dir = shards_with_a_gap();
    fs::remove_file(dir.path("m/model.safetensors.index.json")).unwrap();

    dir.run("m m")
        .assert_refused(&["model-00002-of-00003", "missing"]);
}

/// The folder `m`, with one shard and an index that also places `tensor` in `shard`.
fn index_with_extra_entry(tensor: &str, shard: &str) -> TestDir {
    let dir = TestDir::new();
    dir.save("m/s.safetensors", &Model::single(Tensor::floats(&[1.0])));
    let index = json!({"weight_map": {"w": "s.safetensors", tensor: shard}});
    dir.write("m/model.safetensors.index.json", index.to_string());
    dir
}

#[test]
fn an_index_that_names_a_missing_tensor() {
    let dir = index_with_extra_entry("lost", "s.safetensors");

    dir.run("m m").assert_refused(&["lost", "does not hold"]);
}

#[test]
fn an_index_that_climbs_out_of_its_folder() {
    let dir = index_with_extra_entry("v", "../m/s.safetensors");

    dir.run("m m").assert_refused(&["outside its folder"]);
}

#[test]
fn an_index_with_an_absolute_path() {
    let dir = index_with_extra_entry("v", "/etc/hostname");

    dir.run("m m").assert_refused(&["outside its folder"]);
}

#[test]
fn an_index_with_a_windows_drive() {
    let dir = index_with_extra_entry("v", r"C:\s");

    dir.run("m m").assert_refused(&["outside its folder"]);
}

#[test]
fn a_folder_with_both_a_whole_file_and_shards() {
    let dir = TestDir::new();
    dir.save_sharded("m", &Model::llama(1), 2);
    dir.save("m/model.safetensors", &Model::llama(1));

    dir.run("m m")
        .assert_refused(&["model.safetensors, model.safetensors.index.json"]);
}

#[test]
fn a_folder_with_two_unrelated_files() {
    let dir = TestDir::new();
    dir.save("n/x.safetensors", &Model::llama(1));
    dir.save("n/y.safetensors", &Model::llama(1));

    dir.run("n n")
        .assert_refused(&["x.safetensors", "y.safetensors"]);
}

#[test]
fn two_checkpoints_without_tensors() {
    let dir = TestDir::with_models(&Model::new(), &Model::new());

    dir.run("a b").assert_refused(&["no tensors"]);
}

#[cfg(unix)]
#[test]
fn a_pipe_without_waiting_for_its_writer() {
    let dir = TestDir::new();
    let status = dir.command("mkfifo").arg("pipe").status().unwrap();
    assert!(status.success());

    dir.run("pipe pipe").assert_refused(&["not a regular file"]);
}

/// Asserts that a comparison notices when `b` is rewritten as `bytes` after it was opened.
///
/// This calls the library, because a test cannot step in between the binary's open and its read.
#[track_caller]
fn assert_rewrite_noticed(bytes: &[u8]) {
    let dir = TestDir::with_models(&Model::llama(1), &Model::llama(1));
    let before = Checkpoint::open(dir.path("a")).unwrap();
    let after = Checkpoint::open(dir.path("b")).unwrap();

    dir.write("b", bytes);
    let error = stdiff::compare(&before, &after, &Options::default()).unwrap_err();

    assert_eq!(error.kind(), ErrorKind::Changed);
    assert_eq!(error.file(), Some(after.source()));
}

#[test]
fn a_file_that_shrinks_while_it_is_read() {
    let file = Model::llama(1).to_bytes();

    assert_rewrite_noticed(&file[..100]);
}

#[test]
fn a_file_that_grows_while_it_is_read() {
    let mut file = Model::llama(1).to_bytes();
    file.push(0);

    assert_rewrite_noticed(&file);
}

#[test]
fn a_password_with_a_question_mark_is_not_shown() {
    let outcome = TestDir::new().run("inspect ftp://user:se?cret@host/model");

    assert!(!outcome.stderr.contains(":se"), "{}", outcome.stderr);
    outcome.assert_refused(&["ftp://"]);
}
