//! The parts of a split model are checked as llama.cpp checks them.

use super::file::{Gguf, Value};
use crate::support::{Tensor, TestDir, assert_contains};

const FIRST: &str = "b/m-00001-of-00002.gguf";
const SECOND: &str = "b/m-00002-of-00002.gguf";

fn part(file: Gguf, index: u16) -> Gguf {
    file.with_key("split.no", Value::U16(index))
        .with_key("split.count", Value::U16(2))
        .with_key("split.tensors.count", Value::I32(2))
        .with(&format!("w{index}"), &Tensor::floats(&[1.0]))
}

fn first() -> Gguf {
    part(Gguf::of("llama"), 0)
}

fn second() -> Gguf {
    part(Gguf::default(), 1)
}

/// `a` is the model in one file, and `b` is a folder of the two parts.
fn dir_with(first: &Gguf, second: &Gguf) -> TestDir {
    let tensor = Tensor::floats(&[1.0]);
    let whole = Gguf::of("llama").with("w0", &tensor).with("w1", &tensor);
    let dir = TestDir::new();
    dir.write("a", whole.to_bytes());
    dir.write(FIRST, first.to_bytes());
    dir.write(SECOND, second.to_bytes());
    dir
}

#[track_caller]
fn assert_malformed(first: &Gguf, second: &Gguf, fault: &str) {
    let dir = dir_with(first, second);

    assert_contains(&dir.json("a b")["after"]["malformed"].to_string(), fault);
    for source in ["b", FIRST, SECOND] {
        dir.run(&format!("a {source}")).assert_gate_failed();
    }
}

#[test]
fn sound_parts_equal_the_whole() {
    let dir = dir_with(&first(), &second());

    for source in ["b", FIRST, SECOND] {
        dir.run(&format!("a {source} --deny metadata"))
            .assert_success();
    }
}

#[test]
fn a_wrong_count_in_the_first_part_is_malformed() {
    for count in [0, 1, 3] {
        let first = first().with_key("split.count", Value::U16(count));

        assert_malformed(&first, &second(), &format!("split.count says {count}"));
    }
}

#[test]
fn exchanged_parts_are_malformed() {
    assert_malformed(&second(), &first(), "split.no is not 0");
}

#[test]
fn a_missing_split_key_is_malformed() {
    assert_malformed(&first(), &second().without_key("split.no"), "split.no");
    for key in ["split.no", "split.count", "split.tensors.count"] {
        assert_malformed(&first().without_key(key), &second(), key);
    }
}

#[test]
fn a_split_key_of_another_type_is_malformed() {
    let second = second().with_key("split.no", Value::U32(1));

    assert_malformed(&first(), &second, "split.no is not a UINT16");
}

#[test]
fn metadata_in_a_later_part_alone_is_malformed() {
    let first = part(Gguf::default(), 0);
    let second = part(Gguf::of("llama"), 1);

    assert_malformed(&first, &second, "not in the first part");
}

#[test]
fn the_first_part_decides_the_metadata() {
    let dir = dir_with(&first(), &part(Gguf::of("stale"), 1));

    dir.run("a b --deny metadata").assert_success();
}

#[test]
fn parts_under_names_that_llama_cpp_would_not_derive_are_malformed() {
    let dir = dir_with(&first(), &second());
    dir.write("c/m-1-of-2.gguf", first().to_bytes());
    dir.write("c/m-2-of-2.gguf", second().to_bytes());

    dir.run("a c").assert_gate_failed();
    dir.run("a c --allow malformed").assert_success();
}

#[test]
fn a_wrong_count_of_tensors_is_refused() {
    let first = first().with_key("split.tensors.count", Value::I32(3));

    dir_with(&first, &second())
        .run("a b")
        .assert_refused(&["with 3 tensors, and 2 were found"]);
}

#[test]
fn a_lone_part_is_refused_even_if_it_has_every_tensor() {
    let dir = TestDir::new();
    let part = first().with_key("split.tensors.count", Value::I32(1));
    dir.write("a", part.to_bytes());

    dir.run("a a").assert_refused(&["only one was found"]);
}
