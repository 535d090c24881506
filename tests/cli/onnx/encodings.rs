//! The many ways in which protobuf can write one model.

use super::proto::{
    DOC_STRING, F32, FLOAT_DATA, GRAPH, I64, INITIALIZER, INT64_DATA, Message, RAW_DATA, floats,
    message, model, tensor,
};
use super::{names, with_models};
use crate::support::assert_contains;

/// Enough for several chunks and bookmarks.
const LONG: i64 = 150_000;

fn long_values() -> Vec<i64> {
    Vec::from_iter((0..LONG).map(|index| (index - 500) * index))
}

fn raw_integers(values: &[i64]) -> Message {
    let raw = tensor("w", I64, &[LONG]).with(RAW_DATA, bytemuck::cast_slice(values));
    model(&[], &[raw])
}

/// In two runs, with another field and an unpacked value between them.
fn scattered_integers(values: &[i64]) -> Message {
    let scattered = tensor("w", I64, &[LONG])
        .packed(INT64_DATA, &values[..5000])
        .with(DOC_STRING, "between")
        .number(INT64_DATA, values[5000])
        .packed(INT64_DATA, &[])
        .packed(INT64_DATA, &values[5001..]);
    model(&[], &[scattered])
}

#[test]
fn one_changed_varint_is_found_however_the_list_is_cut() {
    let mut values = long_values();
    let before = raw_integers(&values);
    values[140_001] += 1;
    let dir = with_models(&before, &scattered_integers(&values));

    let report = dir.json("a b");

    let delta = &report.tensor("w")["delta"];
    assert_eq!(delta["changed"], 1);
    assert_eq!(delta["max_abs_index"][0], 140_001);
}

#[test]
fn floats_need_not_be_packed() {
    let mixed = tensor("w", F32, &[3])
        .float(FLOAT_DATA, 1.5)
        .with(FLOAT_DATA, bytemuck::cast_slice(&[-2.0_f32, 0.25]));
    let raw = floats("w", &[3], &[1.5, -2.0, 0.25]);
    let dir = with_models(&model(&[], &[raw]), &model(&[], &[mixed]));

    assert_eq!(dir.json("a b").counts(), "1 unchanged");
}

#[test]
fn a_second_graph_is_merged_with_the_first() {
    let first = model(&[], &[floats("v", &[], &[1.0])]);
    let second = message().with(INITIALIZER, floats("w", &[], &[2.0]));
    let dir = with_models(&first, &first.clone().with(GRAPH, second));

    assert_eq!(names(&dir, "b"), ["v", "w"]);
}

#[test]
fn a_field_from_the_future_is_named_and_compared() {
    let with_field = |text: &str| model(&[], &[floats("w", &[], &[1.0]).with(99, text)]);
    let dir = with_models(&with_field("one"), &with_field("two"));

    let screen = dir.run("a b --deny metadata").assert_gate_failed().stdout;

    assert_contains(&screen, "6 bytes in fields that stdiff does not know");
}
