//! A file whose tensors are not where llama.cpp requires them is malformed.

use super::file::{ALIGNMENT, Gguf, Value};
use crate::support::{Tensor, TestDir, assert_contains};

const UNKNOWN_TYPE: u32 = 999;

fn two_tensors() -> Gguf {
    Gguf::of("llama")
        .with("first", &Tensor::random(0, &[3]))
        .with("second", &Tensor::random(1, &[3]))
}

/// It fails against itself for this fault, and for no other.
#[track_caller]
fn assert_malformed(file: &Gguf, fault: &str) {
    let dir = TestDir::new();
    dir.write("a", file.to_bytes());

    assert_contains(&dir.json("a a")["after"]["malformed"].to_string(), fault);
    dir.run("a a").assert_gate_failed();
    dir.run("a a --allow malformed").assert_success();
}

#[test]
fn a_gap_or_a_misaligned_tensor_is_malformed() {
    for offset in [12, ALIGNMENT + 4, 2 * ALIGNMENT] {
        let mut file = two_tensors();
        file.records[1].offset = offset;

        let fault = format!("offset {offset}, and llama.cpp requires 32");
        assert_malformed(&file, &fault);
    }
}

#[test]
fn a_gap_before_the_first_tensor_is_malformed() {
    let mut file = two_tensors();
    for record in &mut file.records {
        record.offset += ALIGNMENT;
    }

    assert_malformed(&file, "requires 0");
}

#[test]
fn records_in_another_order_than_their_data_are_malformed() {
    let mut file = two_tensors();
    file.records.reverse();

    assert_malformed(&file, "requires 0");
}

#[test]
fn after_an_unknown_type_a_tensor_need_only_be_aligned() {
    let mut file = Gguf::of("llama")
        .with_blocks("first", UNKNOWN_TYPE, &[8], &[1; 70])
        .with("second", &Tensor::random(1, &[3]));
    let dir = TestDir::new();
    dir.write("a", file.to_bytes());
    dir.run("a a").assert_success();

    file.records[1].offset += 4;
    assert_malformed(&file, "requires 96");
}

#[test]
fn an_alignment_of_another_type_is_malformed() {
    let file = two_tensors().with_key("general.alignment", Value::I32(32));

    assert_malformed(&file, "general.alignment is not a UINT32");
}

#[test]
fn a_key_of_another_type_is_a_change_of_metadata() {
    let with_heads = |value| two_tensors().with_key("heads", value).to_bytes();
    let dir = TestDir::new();
    dir.write("a", with_heads(Value::U32(8)));
    dir.write("b", with_heads(Value::Text("8")));

    let outcome = dir.run("a b --deny metadata").assert_gate_failed();

    assert_contains(&outcome.stdout, "8 (UINT32)");
    assert_contains(&outcome.stdout, "8 (STRING)");
}

#[test]
fn a_whole_folder_has_the_same_gguf_metadata() {
    let dir = TestDir::new();
    for (side, length) in [("a", 8), ("b", 9)] {
        let file = two_tensors().with_key("llama.context_length", Value::I32(length));
        dir.write(&format!("{side}/m.gguf"), file.to_bytes());
    }

    dir.run("a b").assert_success();
    dir.run("a b --whole").assert_gate_failed();
    dir.run("a b --whole --allow metadata:llama.*")
        .assert_success();
}
