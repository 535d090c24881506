//! The findings that need no `--explain`.

use serde_json::json;

use crate::support::{Model, Tensor, TestDir};

/// The rows and columns of [`weight`].
const SIZE: usize = 128;

fn weight(seed: u64) -> Tensor {
    Tensor::random(seed, &[SIZE, SIZE])
}

/// Two models in which each tensor but `embed` has had a different mishap.
fn mishaps() -> TestDir {
    let before = Model::new()
        .with("nan", weight(0))
        .with("zero", weight(1))
        .with("empty", weight(2))
        .with("new", weight(3))
        .with("embed", weight(4))
        .with("head", weight(4))
        .with("vocab", weight(5));
    let after = Model::new()
        .with("nan", weight(0).with_value(3 * SIZE + 4, f32::NAN))
        .with("zero", weight(1).map(|_| 0.0))
        .with("empty", Tensor::floats(&[]))
        .with("new", weight(9))
        .with("embed", weight(4))
        .with("vocab", Tensor::random(5, &[SIZE + 1, SIZE]));
    TestDir::with_models(&before, &after)
}

#[test]
fn each_mishap_gets_its_own_finding() {
    let report = mishaps().json("a b");

    assert_eq!(
        report.findings(),
        [
            "emptied empty",
            "nonfinite nan",
            "resized vocab",
            "tied head",
            "unrelated new",
            "zeroed zero"
        ]
    );
}

#[test]
fn a_nan_is_reported_first_and_with_its_index() {
    let report = mishaps().json("a b");

    assert_eq!(
        report["findings"][0]["detail"]["first_index"],
        json!([3, 4])
    );
}

/// An adapter as PEFT initializes it, with a B matrix of zeros.
fn untrained_adapter() -> Model {
    Model::new()
        .with("q.lora_A.weight", weight(0))
        .with("q.lora_B.weight", Tensor::floats(&[0.0; 4]))
}

#[test]
fn an_adapter_whose_every_b_matrix_is_zero_is_inert() {
    let adapter = untrained_adapter();

    let report = TestDir::with_models(&adapter, &adapter).json("a b");

    assert_eq!(report.findings(), ["inert-adapter q.lora_B.weight"]);
}

#[test]
fn an_adapter_with_one_trained_b_matrix_is_not_inert() {
    let adapter = untrained_adapter().with("v.lora_B.weight", weight(1));

    let report = TestDir::with_models(&adapter, &adapter).json("a b");

    assert_eq!(report.findings(), ["inert-modules q.lora_B.weight"]);
}

#[test]
fn diffusers_older_names_are_known_too() {
    for name in [
        "to_q.lora.up.weight",
        "processor.to_q_lora.up.weight",
        "q.lora_linear_layer.up.weight",
    ] {
        let adapter = Model::new().with(name, Tensor::floats(&[0.0; 4]));

        let dir = TestDir::with_models(&adapter, &adapter);
        dir.run("a b --deny inert-adapter").assert_gate_failed();
    }
}

#[test]
fn a_cast_that_leaves_only_zeros_is_found() {
    let zeros = Tensor::floats(&[0.0; 4]).cast(safetensors::Dtype::F16);
    for (before, expected) in [(1e-9, vec!["zeroed w"]), (0.0, vec![])] {
        let dir = TestDir::with_tensors(&Tensor::floats(&[before; 4]), &zeros);

        assert_eq!(dir.json("a b --cast f16").findings(), expected);
    }
}

#[test]
fn a_denial_of_inert_factors_does_not_pretend_to_check_the_adapter_of_a_merge() {
    TestDir::in_fixtures("lora/bf16")
        .run("base merged --lora adapter --applied-within 0.05 --deny inert-modules")
        .assert_refused(&["AFTER's factors", "against itself"]);
}
