//! Codes with scales that no scheme claims are never taken at face value.

use safetensors::Dtype;
use serde_json::json;

use crate::support::{Model, Tensor, TestDir, assert_contains, assert_empty};

/// The code of 1.0 in FP8 E4M3.
const FP8_ONE: u8 = 0x38;
const SMALL_SCALE: f32 = 1e-4;

/// The names of a narrow tensor and of its scale.
struct Layout {
    codes: &'static str,
    dtype: Dtype,
    scale: &'static str,
}

const fn layout(codes: &'static str, dtype: Dtype, scale: &'static str) -> Layout {
    Layout {
        codes,
        dtype,
        scale,
    }
}

const LAYOUTS: [Layout; 12] = [
    layout("fc.weight", Dtype::F8_E4M3, "fc.weight_magic_scale"),
    layout("fc.weight", Dtype::F8_E4M3, "fc.scale"),
    layout("fc.weight", Dtype::F8_E5M2, "fc.weight.scale"),
    layout("fc.weight", Dtype::I8, "fc.weight_scale"),
    layout("fc.weight", Dtype::I8, "fc.weight_quantizer._amax"),
    layout("fc.weight", Dtype::U8, "fc.weight_scale"),
    layout("fc.weight", Dtype::U8, "fc.absmax"),
    layout("fc.weight", Dtype::U32, "fc.scales"),
    layout("moe.w13", Dtype::F8_E4M3, "moe.w13_scale"),
    layout("moe.up_blocks", Dtype::U8, "moe.up_scales"),
    layout("net.upscale_kernel", Dtype::I8, "net.upscale_kernel_scale"),
    layout("dense/kernel", Dtype::I32, "dense/Scale"),
];

fn codes(dtype: Dtype) -> Tensor {
    let codes = match dtype.bitsize() {
        8 => Tensor::new(dtype, &[FP8_ONE; 4]),
        _ => Tensor::new(dtype, &[1u32; 4]),
    };
    codes.reshape(&[2, 2])
}

fn ones() -> Tensor {
    Tensor::floats(&[1.0; 4]).reshape(&[2, 2])
}

impl Layout {
    fn model(&self, scale: f32) -> Model {
        Model::new()
            .with(self.codes, codes(self.dtype))
            .with(self.scale, Tensor::floats(&[scale]))
    }
}

#[test]
fn against_floats_they_are_not_compared_and_the_reason_names_the_scale() {
    for layout in LAYOUTS {
        let plain = Model::new().with(layout.codes, ones());
        let dir = TestDir::with_models(&plain, &layout.model(SMALL_SCALE));

        let report = dir.json("a b --allow retyped,changed");

        let violation = format!("{} not-compared", layout.codes);
        assert_eq!(report.violations(), [violation], "{}", layout.scale);
        let reason = report.tensor(layout.codes)["reason"].as_str().unwrap();
        assert_contains(reason, layout.scale);
    }
}

#[test]
fn equal_bytes_of_all_parts_are_equal() {
    for layout in LAYOUTS {
        let model = layout.model(SMALL_SCALE);

        let report = TestDir::with_models(&model, &model).json("a b");

        assert_eq!(report.counts(), "1 unchanged", "{}", layout.scale);
        assert_empty(&report.violations());
    }
}

#[test]
fn a_doubled_scale_meets_no_tolerance() {
    for layout in LAYOUTS {
        let doubled = layout.model(2.0 * SMALL_SCALE);
        let dir = TestDir::with_models(&layout.model(SMALL_SCALE), &doubled);

        let report = dir.json("a b --atol 1e-3 --allow not-compared");

        assert_eq!(report.violations(), [format!("{} atol", layout.codes)]);
    }
}

#[test]
fn a_nan_in_a_scale_is_a_nan_in_the_weight() {
    for layout in LAYOUTS {
        let dir = TestDir::with_models(&layout.model(1.0), &layout.model(f32::NAN));

        let report = dir.json("a b --allow changed,not-compared");

        assert_eq!(report.violations(), [format!("{} nonfinite", layout.codes)]);
    }
}

#[test]
fn a_nan_is_found_under_a_scheme_that_is_not_known() {
    let config = json!({"quant_method": "novel"}).to_string();
    let model = |scale| {
        LAYOUTS[3]
            .model(scale)
            .with_metadata("quantization_config", &config)
    };
    let dir = TestDir::with_models(&model(1.0), &model(f32::NAN));

    let report = dir.json("a b --allow changed,not-compared");
    let screen = dir.run("inspect b --stats").stdout;

    assert_eq!(report.violations(), ["fc.weight nonfinite"]);
    assert_contains(&screen, "in a stored part of fc.weight");
}

#[test]
fn a_nan_in_equal_bytes_is_not_new() {
    let model = LAYOUTS[0].model(f32::NAN);
    let dir = TestDir::with_models(&model, &model);

    dir.run("a b").assert_success();
    dir.run("a b --deny nonfinite").assert_gate_failed();
}

#[test]
fn equal_bytes_under_other_names_are_not_equal() {
    let model = |scale: &str| {
        let model = Model::new().with("fc.weight", codes(Dtype::I8));
        model.with(scale, Tensor::floats(&[2.0]))
    };
    let dir = TestDir::with_models(&model("fc.weight_scale"), &model("fc.weight_scale_inv"));

    let report = dir.json("a b --allow retyped");

    assert_eq!(report.violations(), ["fc.weight not-compared"]);
}

#[test]
fn a_scale_of_a_whole_module_belongs_to_each_of_its_weights() {
    let model = |scale| {
        Model::new()
            .with("moe.w1", codes(Dtype::I8))
            .with("moe.w2", codes(Dtype::I8))
            .with("moe.scale", Tensor::floats(&[scale]))
    };

    let report = TestDir::with_models(&model(1.0), &model(2.0)).json("a b");

    assert_eq!(report.counts(), "2 changed");
}

#[test]
fn however_many_weights_share_a_scale_none_is_taken_at_face_value() {
    let mut plain = Model::new();
    let mut quantized = Model::new().with("scale", Tensor::floats(&[2.0]));
    for index in 0..100 {
        plain.insert(&format!("w{index}"), ones());
        quantized.insert(&format!("w{index}"), codes(Dtype::F8_E4M3));
    }
    let dir = TestDir::with_models(&plain, &quantized);

    assert_eq!(dir.json("a b")["summary"]["not_compared"], 100);
    dir.run("b b --only w99").assert_gate_failed();
    dir.run("b b --raw").assert_success();
}

#[test]
fn layers_fold_though_each_reason_names_its_own_scale() {
    let mut plain = Model::new();
    let mut quantized = Model::new();
    for layer in 0..3 {
        plain.insert(&format!("h.{layer}.weight"), ones());
        quantized.insert(&format!("h.{layer}.weight"), codes(Dtype::I8));
        quantized.insert(&format!("h.{layer}.scale"), Tensor::floats(&[2.0]));
    }

    let screen = TestDir::with_models(&plain, &quantized).run("a b").stdout;

    assert_contains(&screen, "? h.[0-2].weight");
}

#[test]
fn a_scale_that_a_known_scheme_lacks_keeps_its_weight_from_being_decoded() {
    let config = json!({"quant_method": "fp8"}).to_string();
    let model = Model::new()
        .with("fc.weight", codes(Dtype::F8_E4M3))
        .with("fc.weight_scale_inv", Tensor::floats(&[1.0]))
        .with("fc.pre_quant_scale", Tensor::floats(&[2.0, 3.0]))
        .with_metadata("quantization_config", &config);
    let dir = TestDir::with_models(&Model::new().with("fc.weight", ones()), &model);

    let report = dir.json("a b --allow retyped");

    assert_eq!(report.violations(), ["fc.weight not-compared"]);
    dir.run("b b").assert_success();
}

#[test]
fn other_scales_and_other_narrow_tensors_stay_ordinary() {
    let scale = || Tensor::floats(&[2.0]);
    let model = Model::new()
        .with("fc.weight", codes(Dtype::F8_E4M3))
        .with("fc.input_scale", scale())
        .with("fc.scale_input", scale())
        .with("fc.k_scale", scale())
        .with("attn.relative_position_index", codes(Dtype::I32))
        .with("attn.bias", codes(Dtype::U8))
        .with("attn.scale", scale())
        .with("norm.weight", ones())
        .with("norm.scale", scale());

    let report = TestDir::with_models(&model, &model).json("a b");

    assert_eq!(report.counts(), "9 unchanged");
    assert_eq!(report.tensor("fc.weight")["after"]["stats"]["mean"], 1.0);
}

#[test]
fn raw_shows_the_stored_tensors() {
    let dir = TestDir::with_models(&LAYOUTS[0].model(1.0), &LAYOUTS[0].model(2.0));

    assert_eq!(dir.json("a b --raw").counts(), "1 changed, 1 unchanged");
}

#[test]
fn a_scale_is_found_in_another_shard_of_a_pipelines_component() {
    let dir = TestDir::new();
    for (folder, scale) in [("a", SMALL_SCALE), ("b", 2.0 * SMALL_SCALE)] {
        let index = json!({"unet": ["diffusers", "UNet2DModel"]});
        dir.write(&format!("{folder}/model_index.json"), index.to_string());
        dir.save_sharded(&format!("{folder}/unet"), &LAYOUTS[0].model(scale), 2);
    }

    let report = dir.json("a b --atol 1e-3");

    assert_eq!(report.violations(), ["unet/fc.weight atol"]);
}
