//! A quantized weight is decoded in `f32`, so a part that `f32` cannot hold is not decoded.

use safetensors::Dtype;
use serde_json::{Value, json};

use crate::support::{Model, Tensor, TestDir, assert_contains};

/// The code of 1.0 in FP8 E4M3.
const FP8_ONE: u8 = 0x38;

fn one_by_one<T: bytemuck::Pod>(dtype: Dtype, value: T) -> Tensor {
    Tensor::new(dtype, &[value]).reshape(&[1, 1])
}

fn quantized(config: &Value) -> Model {
    Model::new().with_metadata("quantization_config", &config.to_string())
}

/// Asserts that `model` does not pass when `part` goes from `before` to `after`.
#[track_caller]
fn assert_not_compared(model: &Model, part: &str, before: Tensor, after: Tensor) {
    let before = model.clone().with(part, before);
    let after = model.clone().with(part, after);
    let dir = TestDir::with_models(&before, &after);

    let report = dir.json("a b");

    assert_eq!(report.violations(), ["fc.weight not-compared"]);
    let reason = report.tensor("fc.weight")["reason"].as_str().unwrap();
    assert_contains(reason, "parts of dtype");
}

fn fp8_codes() -> Model {
    let codes = one_by_one(Dtype::F8_E4M3, FP8_ONE);
    quantized(&json!({"quant_method": "fp8"})).with("fc.weight", codes)
}

#[test]
fn scales_in_double_precision_are_not_compared() {
    let before = one_by_one(Dtype::F64, 1.0f64);
    let after = one_by_one(Dtype::F64, 1.0f64 + 1e-9);

    assert_not_compared(&fp8_codes(), "fc.weight_scale_inv", before, after);
}

#[test]
fn complex_scales_are_not_compared() {
    let before = one_by_one(Dtype::C64, [1.0f32, 0.0]);
    let after = one_by_one(Dtype::C64, [1.0f32, 5.0]);

    assert_not_compared(&fp8_codes(), "fc.weight_scale_inv", before, after);
}

#[test]
fn wide_zero_points_are_not_compared() {
    let config = json!({
        "quant_method": "compressed-tensors",
        "format": "int-quantized",
        "config_groups": {"g": {"targets": ["Linear"], "weights": {"num_bits": 8}}},
    });
    let model = quantized(&config)
        .with("fc.weight", one_by_one(Dtype::I8, 1i8))
        .with("fc.weight_scale", one_by_one(Dtype::F32, 1.0f32));
    let before = one_by_one(Dtype::I32, 1i32 << 24);
    let after = one_by_one(Dtype::I32, (1i32 << 24) + 1);

    assert_not_compared(&model, "fc.weight_zero_point", before, after);
}

#[test]
fn biases_in_double_precision_are_not_compared() {
    let model = quantized(&json!({"bits": 4, "group_size": 8}))
        .with("fc.weight", one_by_one(Dtype::U32, 0u32))
        .with("fc.scales", one_by_one(Dtype::F32, 1.0f32));
    let before = one_by_one(Dtype::F64, 1.0f64);
    let after = one_by_one(Dtype::F64, 1.0f64 + 1e-9);

    assert_not_compared(&model, "fc.biases", before, after);
}
