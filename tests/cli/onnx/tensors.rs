//! Every type of tensor, in every place, as the `onnx` package reads it.

use super::proto::{FLOATS, INTS, RAW_DATA, TEXT, message, model, node, tensor};
use super::{fixture, fixtures, names, with_models};
use crate::support::{TestDir, assert_contains};

#[test]
fn every_type_has_its_values_whether_raw_or_typed() {
    let report = fixtures().json("types.npz types.onnx");

    // NumPy has the narrow types as F32.
    assert_eq!(report.counts(), "26 retyped, 54 unchanged");
    assert_eq!(report.tensor("typed.INT4")["after"]["dtype"], "I4");
}

#[test]
fn a_fingerprint_keeps_every_type() {
    let dir = TestDir::new();
    dir.write("types.onnx", fixture("types.onnx"));

    dir.run("fingerprint types.onnx -o print").assert_success();

    assert_eq!(dir.json("print types.onnx").counts(), "54 unchanged");
}

#[test]
fn tensors_are_found_in_nodes_subgraphs_functions_and_training_graphs() {
    let report = fixtures().json("places.safetensors places.onnx");

    assert_eq!(report.counts(), "16 unchanged");
}

#[test]
fn strings_and_sparse_tensors_are_equal_or_not() {
    let dir = fixtures();

    let same = dir.json("undecoded.onnx undecoded.onnx");
    let changed = dir.json("undecoded.onnx undecoded_changed.onnx");

    assert_eq!(same.counts(), "3 unchanged");
    assert_eq!(changed.counts(), "3 changed");
}

#[test]
fn a_type_from_the_future_is_compared_by_its_bytes() {
    let with_bytes = |bytes: &str| model(&[], &[tensor("w", 99, &[2]).with(RAW_DATA, bytes)]);
    let dir = with_models(&with_bytes("abc"), &with_bytes("abd"));

    assert_eq!(dir.json("a a").counts(), "1 unchanged");
    assert_eq!(dir.json("a b").violations(), ["w changed"]);
}

#[test]
fn a_long_attribute_is_a_tensor_and_a_short_one_a_setting() {
    let with_text = |text: &str| {
        let engine = message().with(TEXT, text);
        let run = node("", "Run", &[], "y").attribute("engine", engine);
        model(&[run], &[])
    };
    let dir = with_models(&with_text("nearest"), &with_text(&"x".repeat(2000)));

    assert_eq!(names(&dir, "a"), [""; 0]);
    assert_eq!(names(&dir, "b"), ["y.engine"]);
}

#[test]
fn a_short_list_of_floats_and_a_vectorizers_vocabulary_are_tensors() {
    let with_value = |operator: &str, attribute: &str, value: u8| {
        let list = match attribute {
            "pool_int64s" => message().packed(INTS, &[value.into()]),
            _ => message().float(FLOATS, value.into()),
        };
        let learned = node("", operator, &["x"], "y").attribute(attribute, list);
        model(&[learned], &[])
    };
    for (operator, attribute) in [
        ("TfIdfVectorizer", "weights"),
        ("TfIdfVectorizer", "pool_int64s"),
        ("ImageScaler", "bias"),
    ] {
        let [before, after] = [1, 2].map(|value| with_value(operator, attribute, value));

        let report = with_models(&before, &after).json("a b");

        assert_eq!(report.violations(), [format!("y.{attribute} changed")]);
    }
}

#[test]
fn what_a_model_says_of_itself_is_metadata() {
    let listing = fixtures().json("inspect places.onnx");

    let metadata = &listing["metadata"];
    assert_eq!(metadata["onnx.producer_name"], "fixtures");
    assert_eq!(metadata["license"], "MIT");
    assert_contains(metadata["onnx.operators"].as_str().unwrap(), "7 Constant");
}
