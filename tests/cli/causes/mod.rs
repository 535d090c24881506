//! The causes that `--explain` finds in one pair of tensors, and the lookalikes that get none.

mod arrangements;
mod bits;
mod combined;
mod localized;
mod rows;
mod slices;

use safetensors::Dtype;
use serde_json::Value;

use crate::support::{JsonReport, Tensor, TestDir, assert_empty};

const ROWS: usize = 96;
const COLUMNS: usize = 192;

/// BF16, in which many values are equal.
fn weight_of(shape: &[usize]) -> Tensor {
    Tensor::random(0, shape).cast(Dtype::BF16)
}

fn weight() -> Tensor {
    weight_of(&[ROWS, COLUMNS])
}

/// A tensor of `shape`, with the element of `source` that `position` gives for each of its own.
fn gathered(source: &Tensor, shape: &[usize], position: impl Fn(usize) -> usize) -> Tensor {
    let values = source.values();
    let count = shape.iter().product();
    let picked: Vec<f32> = (0..count).map(|index| values[position(index)]).collect();
    Tensor::floats(&picked).cast(source.dtype).reshape(shape)
}

/// `before`, with the values of `other` at the positions that are `taken`.
fn mixed(before: &Tensor, other: &Tensor, taken: impl Fn(usize) -> bool) -> Tensor {
    let others = other.values();
    before.map_indexed(|index, value| if taken(index) { others[index] } else { value })
}

#[track_caller]
fn explain(before: &Tensor, after: &Tensor) -> JsonReport {
    TestDir::with_tensors(before, after).json("a b --explain")
}

/// Returns the message of the only finding, whose detail has at least the fields of `detail`.
#[track_caller]
fn assert_found_alone(before: &Tensor, after: &Tensor, id: &str, detail: &Value) -> String {
    let report = explain(before, after);

    assert_eq!(report.findings(), [format!("{id} w")]);
    let finding = &report["findings"][0];
    for (key, value) in detail.as_object().unwrap() {
        assert_eq!(&finding["detail"][key], value, "{key} of {finding}");
    }
    finding["message"].as_str().unwrap().to_owned()
}

#[track_caller]
fn assert_not_found(before: &Tensor, after: &Tensor, id: &str) {
    let findings = explain(before, after).findings();

    assert!(!findings.contains(&format!("{id} w")), "{findings:?}");
}

#[track_caller]
fn assert_no_cause(before: &Tensor, after: &Tensor) {
    assert_empty(&explain(before, after).findings());
}

/// With two late values swapped, which leaves the statistics as they were.
fn with_strays(tensor: &Tensor) -> Tensor {
    let values = tensor.values();
    let last = values.len() - 1;
    assert_ne!(values[last - 1], values[last - 2]);
    let swapped = tensor.with_value(last - 1, values[last - 2]);
    swapped.with_value(last - 2, values[last - 1])
}
