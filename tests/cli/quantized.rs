//! Quantized weights are decoded as their own libraries decode them, or are not compared.
//!
//! In tests/fixtures/quantized, `CASE/` is a model as a library stores it, and `CASE.safetensors`
//! is what that library decodes from it.

use safetensors::Dtype;
use serde_json::{Value, json};

use crate::support::{Model, Tensor, TestDir, assert_contains, fixture_cases};

/// The code of 1.0 in FP8 E4M3.
const FP8_ONE: u8 = 0x38;

#[test]
fn every_scheme_decodes_as_its_library_does() {
    let dir = TestDir::in_fixtures("quantized");
    // Some libraries round what they decode to BF16. A wrong layout is off by a whole step or more.
    let tolerance = "--allow retyped --rtol 0.008 --atol 1e-3 --max-rel-l2 0.005";

    for case in fixture_cases("quantized") {
        dir.run(&format!("{case}.safetensors {case} {tolerance}"))
            .assert_success();
    }
}

#[test]
fn raw_shows_the_stored_parts_of_every_scheme() {
    let dir = TestDir::in_fixtures("quantized");

    for case in fixture_cases("quantized") {
        let report = dir.json(&format!("{case}.safetensors {case} --raw"));
        assert_ne!(report["summary"]["added"], 0, "{case}");
    }
}

/// A 3 × 3 weight of ones, with the scales 1, 2, 3 and 4 for its four blocks.
fn fp8_model() -> Model {
    let codes = Tensor::new(Dtype::F8_E4M3, &[FP8_ONE; 9]).reshape(&[3, 3]);
    let scales = Tensor::floats(&[1.0, 2.0, 3.0, 4.0]).reshape(&[2, 2]);
    Model::new()
        .with("fc.weight", codes)
        .with("fc.weight_scale_inv", scales)
}

/// The config that fits [`fp8_model`]. The blocks at its edges are partial.
fn fp8_config() -> Value {
    json!({"quant_method": "fp8", "weight_block_size": [2, 2]})
}

/// The folder `q` holds [`fp8_model`] with this config, and the file `plain` holds it decoded.
fn quantized_and_plain(quantization_config: Value) -> TestDir {
    let dir = TestDir::new();
    let config = json!({"quantization_config": quantization_config});
    dir.save("q/model.safetensors", &fp8_model());
    dir.write("q/config.json", config.to_string());

    let rows = [[1.0, 1.0, 2.0], [1.0, 1.0, 2.0], [3.0, 3.0, 4.0]];
    let decoded = Tensor::floats(rows.as_flattened()).reshape(&[3, 3]);
    dir.save("plain", &Model::new().with("fc.weight", decoded));
    dir
}

#[test]
fn the_scheme_comes_from_the_config_beside_the_weights() {
    let dir = quantized_and_plain(fp8_config());

    for path in ["q", "q/model.safetensors"] {
        let report = dir.json(&format!("plain {path}"));
        assert_eq!(report.counts(), "1 retyped, 1 unchanged", "{path}");
    }
}

#[test]
fn the_scheme_may_come_from_the_header() {
    let dir = quantized_and_plain(fp8_config());
    let model = fp8_model().with_metadata("quantization_config", &fp8_config().to_string());
    dir.save("header", &model);

    assert_eq!(dir.json("plain header").counts(), "1 retyped, 1 unchanged");
}

#[test]
fn inspect_counts_the_scales_as_bytes_of_their_weight() {
    let dir = quantized_and_plain(fp8_config());

    let report = dir.json("inspect q");
    let screen = dir.run("inspect q").assert_success().stdout;

    assert_eq!(
        report["summary"],
        json!({"tensors": 1, "elements": 9, "bytes": 25})
    );
    assert_contains(&screen, "22.22 bits per weight");
}

#[test]
fn an_unknown_scheme_is_named_and_not_compared() {
    let dir = quantized_and_plain(json!({"quant_method": "novel"}));

    let report = dir.json("plain q --allow retyped,changed");

    assert_eq!(report.violations(), ["fc.weight not-compared"]);
    let reason = report.tensor("fc.weight")["reason"].as_str().unwrap();
    assert_contains(reason, "novel");
}

#[test]
fn scales_that_do_not_fit_the_block_size_are_refused() {
    let dir = quantized_and_plain(json!({"quant_method": "fp8", "weight_block_size": [1, 2]}));

    dir.run("plain q")
        .assert_refused(&["fc.weight_scale_inv", "[3, 2]"]);
}

/// The folder `q` holds two stacks of two experts: `up_proj` with scales, and `weight` without.
fn stacked_experts() -> TestDir {
    let codes = Tensor::new(Dtype::F8_E4M3, &[FP8_ONE; 8]).reshape(&[2, 2, 2]);
    let scales = Tensor::floats(&[2.0, 3.0]).reshape(&[2, 1, 1]);
    let model = Model::new()
        .with("up_proj", codes.clone())
        .with("up_proj_scale_inv", scales)
        .with("weight", codes);
    let dir = quantized_and_plain(fp8_config());
    dir.save("q/model.safetensors", &model);
    dir
}

#[test]
fn each_stacked_expert_has_its_own_scale() {
    let report = stacked_experts().json("q q");

    assert_eq!(report.tensor("up_proj")["after"]["stats"]["mean"], 2.5);
}

#[test]
fn codes_without_scales_are_not_compared() {
    let report = stacked_experts().json("q q");

    assert_eq!(report.violations(), ["weight not-compared"]);
}
