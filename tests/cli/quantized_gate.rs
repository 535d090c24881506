//! Joining a weight's parts into one row hides none of their differences from the gate.

use safetensors::Dtype;
use serde_json::{Value, json};

use crate::support::{Model, Tensor, TestDir, assert_contains};

/// The code of 1.0 in FP8 E4M3.
const E4M3_ONE: u8 = 0x38;
/// The code of 1.0 in FP8 E5M2.
const E5M2_ONE: u8 = 0x3C;

fn codes(dtype: Dtype, code: u8) -> Tensor {
    Tensor::new(dtype, &[code; 4]).reshape(&[2, 2])
}

fn scalar(value: f32) -> Tensor {
    Tensor::floats(&[value])
}

/// A weight that is decoded, and an ordinary tensor that a pattern for scales matches too.
fn decoded(scale: f32) -> Model {
    Model::new()
        .with("fc.weight", codes(Dtype::F8_E4M3, E4M3_ONE))
        .with("fc.weight_scale", scalar(scale))
        .with("fc.input_scale", scalar(1.0))
}

fn undecoded(codebook: Tensor) -> Model {
    Model::new()
        .with("fc.weight", codes(Dtype::U8, 1))
        .with("fc.codebook", codebook)
}

fn configured(model: Model, config: &Value) -> Model {
    model.with_metadata("quantization_config", &config.to_string())
}

#[test]
fn a_demand_on_a_part_alone_is_refused() {
    let dir = TestDir::with_models(&decoded(1.0), &decoded(2.0));
    dir.write("p.toml", "[[rule]]\nmatch = '*_scale'\natol = 0.1\n");

    for demand in [
        "--frozen *_scale",
        "--frozen *_scale --ignore fc.weight",
        "--only *_scale",
        "--expect-changed *_scale",
        "--policy p.toml",
    ] {
        dir.run(&format!("a b --allow changed {demand}"))
            .assert_refused(&["fc.weight_scale", "a part of fc.weight", "--raw"]);
    }
    let raw = dir.json("a b --allow changed --frozen *_scale --raw");
    assert_eq!(raw.violations(), ["fc.weight_scale frozen"]);
}

#[test]
fn a_demand_on_a_part_of_an_undecoded_weight_is_refused() {
    let model = |entry| undecoded(scalar(entry)).with("vq.codebook", scalar(1.0));

    TestDir::with_models(&model(1.0), &model(2.0))
        .run("a b --allow changed --frozen *.codebook")
        .assert_refused(&["fc.codebook", "fc.weight"]);
}

#[test]
fn a_part_gains_and_loses_a_prefix_with_its_weight() {
    let dir = TestDir::new();
    let index = json!({"unet": ["diffusers", "UNet2DModel"]});
    dir.write("q/model_index.json", index.to_string());
    dir.save("q/unet/model.safetensors", &decoded(1.0));

    dir.run("q q --frozen unet/*_scale")
        .assert_refused(&["matches unet/fc.weight_scale"]);
    dir.run("q q --before-prefix unet/fc. --after-prefix unet/fc. --frozen *_scale")
        .assert_refused(&["matches weight_scale"]);
}

#[test]
fn a_demand_that_reaches_the_weight_holds_for_its_parts() {
    let dir = TestDir::with_models(&decoded(1.0), &decoded(2.0));

    for frozen in ["fc.*", "*_scale --frozen fc.weight"] {
        let report = dir.json(&format!("a b --allow changed --frozen {frozen}"));
        assert_eq!(report.violations(), ["fc.weight frozen"]);
    }
}

#[test]
fn ignoring_or_allowing_a_part_does_not_hide_its_weight() {
    let dir = TestDir::with_models(&decoded(1.0), &decoded(2.0));

    for waiver in [
        "--ignore *_scale",
        "--ignore *.weight_scale --frozen *_scale",
        "--allow changed:*_scale",
    ] {
        let report = dir.json(&format!("a b {waiver}"));
        assert_eq!(report.violations(), ["fc.weight changed"], "{waiver}");
    }
}

#[test]
fn other_parts_of_an_undecoded_weight_are_a_retype() {
    let before = undecoded(scalar(1.0));
    for (after, change) in [
        (
            undecoded(scalar(1.0).cast(Dtype::F16)),
            "codebook F32 → codebook F16",
        ),
        (
            undecoded(Tensor::floats(&[1.0; 2])),
            "codebook [1] → codebook [2]",
        ),
        (
            before.clone().with("fc.zero", scalar(0.0)),
            "none → zero F32",
        ),
    ] {
        let dir = TestDir::with_models(&before, &after);
        dir.write("p.toml", "[[map]]\nfrom = 'fc.weight'\nto = 'fc.weight'\n");

        for flags in [
            "--structure-only",
            "--allow not-compared",
            "--structure-only --policy p.toml",
        ] {
            let report = dir.json(&format!("a b {flags}"));
            assert_eq!(report.violations(), ["fc.weight retyped"], "{flags}");
        }
        assert_contains(&dir.run("a b --structure-only").stdout, change);
    }
}

#[test]
fn a_part_that_keeps_a_weight_from_being_decoded_is_a_retype() {
    let before = configured(decoded(1.0), &json!({"quant_method": "fp8"}));
    let after = before.clone().with("fc.pre_quant_scale", scalar(2.0));

    let report = TestDir::with_models(&before, &after).json("a b --structure-only");

    assert_eq!(report.violations(), ["fc.weight retyped"]);
}

#[test]
fn another_kind_of_fp8_is_a_retype() {
    let compressed = json!({
        "quant_method": "compressed-tensors",
        "format": "float-quantized",
        "config_groups": {"g": {"targets": ["Linear"], "weights": {"num_bits": 8}}},
    });
    for config in [
        Value::Null,
        json!({"quant_method": "fp8"}),
        json!({"quant_method": "modelopt", "quant_algo": "FP8"}),
        compressed,
    ] {
        let before = configured(decoded(1.0), &config);
        let e5m2 = codes(Dtype::F8_E5M2, E5M2_ONE);
        let after = before.clone().with("fc.weight", e5m2);

        let report = TestDir::with_models(&before, &after).json("a b");

        assert_eq!(report.violations(), ["fc.weight retyped"], "{config}");
        assert_eq!(report.tensor("fc.weight")["before"]["dtype"], "FP8");
        assert_eq!(report.tensor("fc.weight")["after"]["dtype"], "FP8_E5M2");
    }
}

#[test]
fn changed_bytes_cannot_rule_out_a_denied_finding() {
    let dir = TestDir::with_models(&undecoded(scalar(1.0)), &undecoded(scalar(0.0)));

    for finding in ["zeroed", "unrelated", "scaled", "transposed"] {
        let flags = format!("--allow changed --deny {finding}");
        let report = dir.json(&format!("a b {flags}"));
        assert_eq!(report.violations(), ["fc.weight not-compared"], "{finding}");
        dir.run(&format!("a a {flags}")).assert_success();
    }
    dir.run("a b --allow changed --deny resized")
        .assert_success();
}

#[test]
fn a_nan_that_is_gone_from_an_undecoded_weight_fails() {
    let dir = TestDir::with_models(&undecoded(scalar(f32::NAN)), &undecoded(scalar(1.0)));

    let report = dir.json("a b --allow changed");

    assert_eq!(report.violations(), ["fc.weight nonfinite"]);
}

/// The folders `a` and `b` hold one model, each with its own config in `file`.
fn with_configs(model: &Model, file: &str, before: Value, after: Value) -> TestDir {
    let dir = TestDir::new();
    for (folder, config) in [("a", before), ("b", after)] {
        dir.save(&format!("{folder}/model.safetensors"), model);
        dir.write(&format!("{folder}/{file}"), config.to_string());
    }
    dir
}

#[track_caller]
fn assert_settings_count(model: &Model, file: &str, before: Value, after: Value) {
    let dir = with_configs(model, file, before, after);

    assert_eq!(dir.json("a b").violations(), ["fc.weight not-compared"]);
    dir.run("b b").assert_success();
}

#[test]
fn equal_bytes_under_another_gptq_format_are_not_equal() {
    let model = Model::new()
        .with("fc.qweight", codes(Dtype::U8, 1))
        .with("fc.scales", scalar(1.0));
    let unnamed = |format| json!({"bits": 4, "checkpoint_format": format});
    let file = "quantize_config.json";
    assert_settings_count(&model, file, unnamed("gptq"), unnamed("gptq_v2"));

    let named = |format| json!({"quant_method": "gptq", "checkpoint_format": format});
    let unclaimed = undecoded(scalar(1.0));
    assert_settings_count(&unclaimed, file, named("gptq"), named("gptq_v2"));
}

#[test]
fn equal_bytes_under_another_algorithm_for_their_layer_are_not_equal() {
    let config = |algorithm| {
        let layers = json!({"fc": {"quant_algo": algorithm}});
        json!({"quantization": {"quant_algo": "MIXED_PRECISION", "quantized_layers": layers}})
    };
    // Without some tensor that is named like a weight's scale, no config is looked for.
    let lone_codes = decoded(1.0)
        .without("fc.weight_scale")
        .with("act.scales", scalar(1.0));

    for model in [decoded(1.0), lone_codes] {
        let file = "hf_quant_config.json";
        assert_settings_count(&model, file, config("FP8"), config("FP8_PB_WO"));
    }
}

#[test]
fn the_producer_and_the_order_of_settings_do_not_count() {
    let before = json!({"bits": 4, "sym": true, "producer": "1.0"});
    let after = json!({"producer": "2.0", "sym": true, "bits": 4});

    with_configs(
        &undecoded(scalar(1.0)),
        "quantize_config.json",
        before,
        after,
    )
    .run("a b")
    .assert_success();
}

#[test]
fn a_lost_marker_fails() {
    let unscaled = Model::new().with("fc.weight", codes(Dtype::F8_E4M3, E4M3_ONE));
    let scaled = unscaled.clone().with("fc.scale_weight", scalar(2.0));
    let marker = Tensor::new(Dtype::F8_E4M3, &[0u8; 2]);

    for (model, violation) in [
        (scaled, "fc.weight retyped"),
        (unscaled, "scaled_fp8 removed"),
    ] {
        let dir = TestDir::new();
        dir.save("b/model.safetensors", &model);
        dir.save(
            "a/model.safetensors",
            &model.with("scaled_fp8", marker.clone()),
        );

        assert_eq!(dir.json("a b --whole").violations(), [violation]);
        dir.run("a a --whole").assert_success();
    }
}

#[test]
fn comfy_settings_may_move_and_may_not_be_lost() {
    let settings = json!({"format": "float8_e4m3fn"});
    let part = Tensor::new(Dtype::U8, settings.to_string().as_bytes());
    let header = json!({"layers": {"fc": settings}}).to_string();
    let dir = TestDir::new();
    dir.save("bare", &decoded(1.0));
    dir.save("part", &decoded(1.0).with("fc.comfy_quant", part));
    dir.save(
        "header",
        &decoded(1.0).with_metadata("_quantization_metadata", &header),
    );

    dir.run("part header").assert_success();
    for pair in ["part bare", "header bare"] {
        assert_eq!(dir.json(pair).violations(), ["fc.weight retyped"]);
    }
}

#[test]
fn a_scale_under_another_name_is_a_retype() {
    let renamed = decoded(1.0).renamed(|name| name.replace("weight_scale", "weight_scale_inv"));
    let config = json!({"quant_method": "fp8"});
    let dir = TestDir::with_models(
        &configured(renamed, &config),
        &configured(decoded(1.0), &config),
    );

    let report = dir.json("a b");
    assert_eq!(report.tensor("fc.weight")["status"], "unchanged");
    assert_eq!(report.violations(), ["fc.weight retyped"]);
}
