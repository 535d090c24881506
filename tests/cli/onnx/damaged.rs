//! Models that are cut, contradict themselves, or could hide values.

use stdiff::Checkpoint;

use super::fixture;
use super::proto::{
    F32, FLOAT_DATA, GRAPH, I8, I64, INITIALIZER, INT64_DATA, Message, NODE, RAW_DATA, SUBGRAPH,
    TENSOR, VALUE_INFO, floats, message, model, node, tensor,
};
use crate::support::{LFS_POINTER, TestDir};

#[track_caller]
fn assert_refused(file: impl AsRef<[u8]>, phrases: &[&str]) {
    let dir = TestDir::new();
    dir.write("model.onnx", file);
    let phrases = [&["model.onnx"], phrases].concat();
    dir.run("model.onnx model.onnx").assert_refused(&phrases);
}

fn holding(tensor: Message) -> Message {
    model(&[], &[tensor])
}

#[test]
fn a_model_that_is_cut_anywhere_is_refused() {
    let whole = fixture("undecoded.onnx");
    for len in 0..whole.len() {
        let opened = Checkpoint::from_bytes("model.onnx", whole[..len].to_vec());
        assert!(opened.is_err(), "cut to {len} bytes");
    }
    assert_refused(&whole[..whole.len() / 2], &["truncated"]);
}

#[test]
fn what_a_download_leaves_is_named_whatever_its_extension() {
    assert_refused(LFS_POINTER, &["Git LFS pointer"]);
    assert_refused("Bad gateway\n", &["it starts with \"Bad gateway"]);
}

#[test]
fn zeros_after_the_model_are_refused() {
    let padded = [fixture("net.onnx"), vec![0; 8]].concat();

    assert_refused(padded, &["not valid ONNX at byte"]);
}

#[test]
fn damage_where_no_tensor_is_counts_as_it_does_for_a_loader() {
    let annotated = message().with(VALUE_INFO, [0; 2]);

    assert_refused(model(&[], &[]).with(GRAPH, annotated), &["not valid ONNX"]);
}

#[test]
fn values_that_a_loader_would_skip_are_refused() {
    let one = || floats("w", &[], &[1.0]);
    let twice = message().with(TENSOR, one()).with(TENSOR, one());
    let constant = node("", "Constant", &[], "c").attribute("value", twice);
    let as_a_number = message().number(INITIALIZER, 1);

    assert_refused(holding(one().with(RAW_DATA, "abcd")), &["given twice"]);
    assert_refused(model(&[constant], &[]), &["given twice"]);
    assert_refused(
        holding(one().float(FLOAT_DATA, 2.0)),
        &["\"w\"", "more than one place"],
    );
    assert_refused(model(&[], &[one(), one()]), &["\"w\"", "repeated"]);
    assert_refused(holding(one()).with(GRAPH, as_a_number), &["wire type"]);
}

#[test]
fn values_have_to_fit_the_shape() {
    let integers = |values: &[i64]| tensor("w", I64, &[3]).packed(INT64_DATA, values);
    for misfit in [
        floats("w", &[3], &[1.0]),
        tensor("w", F32, &[3]),
        integers(&[1, 2]),
        integers(&[1000, 2000]),
        integers(&[1, 2, 3, 4]),
    ] {
        assert_refused(holding(misfit), &["\"w\"", "does not fit its shape"]);
    }
}

#[test]
fn a_tensor_needs_a_shape_and_a_type_that_can_be() {
    let in_wrong_field = tensor("w", I8, &[1]).number(INT64_DATA, 1);

    assert_refused(holding(in_wrong_field), &["another data type"]);
    assert_refused(holding(tensor("w", 0, &[0])), &["no data type"]);
    assert_refused(holding(tensor("w", F32, &[-1])), &["negative"]);
    assert_refused(holding(tensor("w", F32, &[1; 65])), &["rank"]);
    assert_refused(holding(tensor("w", F32, &[1 << 40; 2])), &["overflows"]);
}

#[test]
fn graphs_may_not_nest_without_end() {
    let mut outermost = node("", "Relu", &[], "y");
    for _ in 0..1000 {
        let body = message().with(SUBGRAPH, message().with(NODE, outermost));
        outermost = node("", "Loop", &[], "y").attribute("body", body);
    }

    assert_refused(model(&[outermost], &[]), &["nested past the limit"]);
}

#[test]
fn a_small_file_cannot_ask_for_much_memory() {
    let empty_nodes = vec![message(); 1_100_000];

    assert_refused(model(&empty_nodes, &[]), &["past the limit of 256 MiB"]);
}
