//! Causes that are still found beside a cast, or after many roundings.

use safetensors::Dtype;

use crate::support::{Tensor, TestDir};

#[test]
fn a_transpose_is_found_beside_a_cast() {
    for shape in [[128, 128], [64, 96]] {
        let before = Tensor::random(0, &shape);
        let dir = TestDir::with_tensors(&before, &before.permuted(&[1, 0]).cast(Dtype::BF16));

        assert_eq!(dir.json("a b --explain").findings(), ["transposed w"]);
        dir.run("a b --allow changed,retyped,reshaped --deny transposed")
            .assert_gate_failed();
    }
}

#[test]
fn many_steps_of_weight_decay_are_a_factor() {
    let before = Tensor::random(0, &[64, 64]);
    let after = before.map(|value| (0..200).fold(value, |value, _| value * 0.9999));

    let report = TestDir::with_tensors(&before, &after).json("a b --explain");
    assert_eq!(report.findings(), ["scaled w"]);
    assert_eq!(report["findings"][0]["detail"]["factor"], 0.9802);
}

#[test]
fn a_factor_is_found_with_a_cast_that_is_expected() {
    let before = Tensor::random(0, &[64, 64]);
    let dir = TestDir::with_tensors(&before, &before.map(|value| value * 1.3).cast(Dtype::BF16));

    assert_eq!(
        dir.json("a b --cast bf16 --explain").findings(),
        ["scaled w"]
    );
}
