//! Bad input gets exit 2, and a message with the file, the cause and the next step.

use stdiff::{Checkpoint, ErrorKind, Options};

use crate::support::*;

fn entry(name: &str, shape: &str, start: u64, end: u64) -> String {
    format!(r#""{name}":{{"dtype":"F32","shape":{shape},"data_offsets":[{start},{end}]}}"#)
}

fn file(entries: &[String], data: usize) -> Vec<u8> {
    raw(&format!("{{{}}}", entries.join(",")), &vec![0; data])
}

macro_rules! refusals {
    ($($name:ident: $bytes:expr => $words:expr;)*) => {$(
        #[test]
        fn $name() {
            let desk = Desk::new();
            desk.save("good", &llama(1)).write("bad.file", $bytes);
            let message = desk.refuses("good bad.file --exit-zero", &[&["bad.file"], &$words[..]].concat());
            assert_eq!(desk.refuses("inspect bad.file", &[]), message);
        }
    )*};
}

refusals! {
    an_empty_file: "" => ["empty"];
    truncated_data: file(&[entry("w", "[2]", 0, 8)], 5) => ["truncated", "70 bytes", "found 67"];
    a_truncated_header: &file(&[entry("w", "[2]", 0, 8)], 8)[..30] => ["truncated", "found 30"];
    an_lfs_pointer: "version https://git-lfs.github.com/spec/v1\noid sha256:aa\nsize 9\n" => ["LFS", "git lfs pull"];
    an_html_page: "\n<!DOCTYPE html><html>Sign in</html>" => ["HTML"];
    a_server_error_as_json: r#"{"error": "Invalid username or password."}"# => ["weight_map"];
    an_unfinished_download: [0; 1000] => ["zeros"];
    an_unknown_format: "Entry not found" => ["Entry not found"];
    a_header_past_the_limit: [&(1u64 << 40).to_le_bytes()[..], b"{}"].concat() => ["100 MB"];
    a_header_that_is_no_json: raw("{nope", &[]) => ["bad header"];
    a_repeated_name: file(&[entry("w2", "[1]", 0, 4), entry("w2", "[1]", 4, 8)], 8) => ["w2", "repeated"];
    an_empty_name: file(&[entry("", "[1]", 0, 4)], 4) => ["empty name"];
    overlapping_offsets: file(&[entry("aa", "[2]", 0, 8), entry("bb", "[2]", 4, 12)], 12) => ["aa", "bb", "overlap"];
    reversed_offsets: file(&[entry("w", "[1]", 4, 0)], 4) => ["no range"];
    a_size_that_does_not_fit: file(&[entry("w3", "[3]", 0, 8)], 8) => ["w3", "12 bytes", "found 8"];
    a_shape_that_overflows: file(&[entry("w4", "[4611686018427387904,4]", 0, 0)], 0) => ["w4", "overflows"];
    a_rank_past_the_limit: file(&[entry("w", &format!("{:?}", [1; 65]), 0, 4)], 4) => ["rank 65"];
}

#[test]
fn a_missing_path() {
    Desk::new()
        .save("a", &llama(1))
        .refuses("a nowhere", &["nowhere", "no such file"]);
}

#[test]
fn a_missing_shard_with_or_without_its_index() {
    let desk = Desk::new();
    desk.save_sharded("m", &llama(1), 3);
    for file in [
        "model-00002-of-00003.safetensors",
        "model.safetensors.index.json",
    ] {
        std::fs::remove_file(desk.path.join("m").join(file)).unwrap();
        desk.refuses("m m", &["model-00002-of-00003", "missing"]);
    }
}

#[test]
fn an_index_that_names_a_missing_tensor_or_leaves_its_folder() {
    let desk = Desk::new();
    desk.save("m/s.safetensors", &one(floats(&[1.0])));
    let index = |entry: &str| format!(r#"{{"weight_map": {{"w": "s.safetensors", {entry}}}}}"#);
    desk.write(
        "m/model.safetensors.index.json",
        index(r#""lost": "s.safetensors""#),
    )
    .refuses("m m", &["lost", "does not hold"]);
    for path in ["../m/s.safetensors", "/etc/hostname", "C:\\\\s"] {
        desk.write(
            "m/model.safetensors.index.json",
            index(&format!(r#""v": "{path}""#)),
        )
        .refuses("m m", &["outside its folder"]);
    }
}

#[test]
fn two_checkpoints_in_one_folder() {
    let desk = Desk::new();
    desk.save_sharded("m", &llama(1), 2)
        .save("m/model.safetensors", &llama(1));
    desk.refuses("m m", &["model.safetensors, model.safetensors.index.json"]);
    desk.save("n/x.safetensors", &llama(1))
        .save("n/y.safetensors", &llama(1))
        .refuses("n n", &["x.safetensors", "y.safetensors"]);
}

#[test]
fn nothing_to_compare() {
    Desk::pair(&Model::new(), &Model::new()).refuses("a b", &["no tensors"]);
}

#[cfg(unix)]
#[test]
fn a_pipe_is_refused_without_waiting_for_a_writer() {
    let desk = Desk::new();
    assert!(
        desk.command("mkfifo")
            .arg("pipe")
            .status()
            .unwrap()
            .success()
    );
    desk.refuses("pipe pipe", &["not a regular file"]);
}

#[test]
fn a_file_that_changes_while_it_is_read() {
    for keep in [100, usize::MAX] {
        let desk = Desk::pair(&llama(1), &llama(1));
        let [before, after] =
            ["a", "b"].map(|name| Checkpoint::open(desk.path.join(name)).unwrap());
        let bytes = [serialized(&llama(1), &[]), vec![0]].concat();
        desk.write("b", &bytes[..keep.min(bytes.len())]);
        let error = stdiff::compare(&before, &after, &Options::default()).unwrap_err();
        assert_eq!(
            (error.kind(), error.file()),
            (ErrorKind::Changed, Some(after.source()))
        );
    }
}
