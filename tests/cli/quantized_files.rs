//! The layouts that no library wrote a fixture for, and the edges of those that one did.

use std::fs;

use safetensors::{Dtype, SafeTensors};
use serde_json::{Value, json};

use crate::support::{Model, Tensor, TestDir, assert_contains, fixture_path, offset_of};

/// The code of 1.0 in FP8 E4M3.
const FP8_ONE: u8 = 0x38;
const FP8_NAN: u8 = 0x7F;
const COMFY_HEADER: &str = "_quantization_metadata";

fn fp8_ones(shape: &[usize]) -> Tensor {
    let codes = vec![FP8_ONE; shape.iter().product()];
    Tensor::new(Dtype::F8_E4M3, &codes).reshape(shape)
}

fn floats(values: &[f32], shape: &[usize]) -> Tensor {
    Tensor::floats(values).reshape(shape)
}

fn configured(config: Value) -> Model {
    Model::new().with_metadata("quantization_config", &config.to_string())
}

fn comfy_settings(settings: Value) -> Tensor {
    Tensor::new(Dtype::U8, settings.to_string().as_bytes())
}

/// `fc.weight` is 2 × 2 ones, with this scale.
fn scaled(ending: &str, scale: Tensor) -> Model {
    Model::new()
        .with("fc.weight", fp8_ones(&[2, 2]))
        .with(&format!("fc.{ending}"), scale)
}

#[track_caller]
fn assert_decodes(model: &Model, name: &str, expected: Tensor) {
    let dir = TestDir::with_models(&Model::new().with(name, expected), model);
    dir.run("a b --allow retyped").assert_success();
}

/// Asserts that the model's one weight is not compared with floats, for a reason that has this phrase.
#[track_caller]
fn assert_not_compared(model: &Model, shape: &[usize], phrase: &str) -> TestDir {
    let plain = Model::new().with("fc.weight", Tensor::random(0, shape));
    let dir = TestDir::with_models(&plain, model);

    let report = dir.json("a b --allow retyped,changed");

    assert_eq!(report.violations(), ["fc.weight not-compared"]);
    assert_contains(
        report.tensor("fc.weight")["reason"].as_str().unwrap(),
        phrase,
    );
    dir
}

#[test]
fn in_a_bare_file_the_shape_of_the_scale_gives_the_layout() {
    for ending in ["weight_scale", "weight_scale_inv", "scale_weight"] {
        let whole = scaled(ending, floats(&[2.0], &[]));
        assert_decodes(&whole, "fc.weight", floats(&[2.0; 4], &[2, 2]));

        let by_row = scaled(ending, floats(&[2.0, 3.0], &[2, 1]));
        assert_decodes(&by_row, "fc.weight", floats(&[2.0, 2.0, 3.0, 3.0], &[2, 2]));
    }
}

#[test]
fn a_bare_grid_is_of_128_by_128_blocks() {
    let model = Model::new()
        .with("fc.weight", fp8_ones(&[1, 130]))
        .with("fc.weight_scale_inv", floats(&[2.0, 3.0], &[1, 2]));
    let expected = [&[2.0; 128][..], &[3.0; 2]].concat();

    assert_decodes(&model, "fc.weight", floats(&expected, &[1, 130]));
}

#[test]
fn any_other_bare_scale_is_not_compared() {
    let scales = [
        floats(&[2.0, 3.0], &[1, 2]),
        floats(&[2.0; 4], &[2, 2]),
        Tensor::new(Dtype::U8, &[127u8]),
    ];
    for scale in scales {
        let dir = assert_not_compared(&scaled("weight_scale", scale), &[2, 2], "fc.weight_scale");
        dir.run("b b").assert_success();
    }
}

#[test]
fn a_bare_weight_with_a_second_scale_is_not_compared() {
    let one = || floats(&[1.0], &[]);
    let model = scaled("weight_scale", one()).with("fc.weight_zero_point", one());

    assert_not_compared(&model, &[2, 2], "fc.weight_zero_point");
}

#[test]
fn doubled_weights_do_not_pass_as_a_small_change_of_scale() {
    let model = |scale| scaled("weight_scale", floats(&[scale], &[]));

    let report = TestDir::with_models(&model(0.01), &model(0.02)).json("a b --max-rel-l2 0.5");

    assert_eq!(report.tensor("fc.weight")["delta"]["rel_l2"], 1.0);
}

#[test]
fn under_an_old_marker_a_wider_weight_is_scaled_too() {
    let model = Model::new()
        .with("fc.weight", floats(&[1.0, 2.0], &[1, 2]))
        .with("fc.scale_weight", floats(&[2.0], &[]))
        .with("scaled_fp8", fp8_ones(&[2]));

    assert_decodes(&model, "fc.weight", floats(&[2.0, 4.0], &[1, 2]));
}

#[test]
fn a_rotated_or_unknown_comfy_layer_is_not_compared_and_equals_itself() {
    let format = "float8_e4m3fn";
    for (settings, phrase) in [
        (json!({"format": format, "convrot": true}), "convrot"),
        (
            json!({"format": format, "params": {"convrot": true}}),
            "convrot",
        ),
        (json!({"format": "novel"}), "novel"),
        (json!([]), "format"),
    ] {
        let model = scaled("weight_scale", floats(&[2.0], &[]));
        let model = model.with("fc.comfy_quant", comfy_settings(settings));

        let dir = assert_not_compared(&model, &[2, 2], phrase);
        dir.run("b b").assert_success();
    }
}

#[test]
fn equal_bytes_under_other_settings_in_the_header_are_not_equal() {
    let model = |format| {
        let header = json!({"layers": {"fc": {"format": format}}});
        scaled("weight_scale", floats(&[2.0], &[])).with_metadata(COMFY_HEADER, &header.to_string())
    };

    let report = TestDir::with_models(&model("one"), &model("another")).json("a b");

    assert_eq!(report.violations(), ["fc.weight not-compared"]);
}

#[test]
fn each_shard_may_list_its_own_comfy_layers() {
    let dir = TestDir::new();
    let mut plain = Model::new();
    for shard in 1..=2 {
        let layer = format!("fc{shard}");
        let header = json!({"layers": {&layer: {"format": "int8_tensorwise"}}});
        let model = Model::new()
            .with(&format!("{layer}.weight"), Tensor::new(Dtype::I8, &[3i8]))
            .with(&format!("{layer}.weight_scale"), floats(&[2.0], &[]))
            .with_metadata(COMFY_HEADER, &header.to_string());
        dir.save(&format!("q/model-0000{shard}-of-00002.safetensors"), &model);
        plain.insert(&format!("{layer}.weight"), Tensor::floats(&[6.0]));
    }
    dir.save("plain", &plain);

    dir.run("plain q --allow retyped").assert_success();
}

#[test]
fn damaged_comfy_settings_are_refused() {
    let model = scaled("weight_scale", floats(&[2.0], &[]));
    let dir = TestDir::new();
    dir.save("header", &model.clone().with_metadata(COMFY_HEADER, "{"));
    dir.save(
        "part",
        &model.with("fc.comfy_quant", Tensor::new(Dtype::U8, b"{")),
    );

    dir.run("inspect header")
        .assert_refused(&["header", COMFY_HEADER, "--raw"]);
    dir.run("inspect part")
        .assert_refused(&["part", "fc.comfy_quant", "--raw"]);
}

#[test]
fn a_nan_in_an_nvfp4_scale_is_a_nan_in_each_weight_of_its_group() {
    for (case, module) in [
        ("comfy-nvfp4", "proj"),
        ("modelopt-nvfp4", "model.layers.0.mlp.down_proj"),
    ] {
        let dir = TestDir::new();
        for entry in fixture_path("quantized").join(case).read_dir().unwrap() {
            let entry = entry.unwrap();
            let bytes = fs::read(entry.path()).unwrap();
            dir.write(&format!("q/{}", entry.file_name().display()), bytes);
        }
        let mut file = fs::read(dir.path("q/model.safetensors")).unwrap();
        let tensors = SafeTensors::deserialize(&file).unwrap();
        let scales = tensors.tensor(&format!("{module}.weight_scale")).unwrap();
        let first_scale = offset_of(&file, scales.data());
        file[first_scale] = FP8_NAN;
        dir.write("q/nan.safetensors", file);

        let report = dir.json("q/model.safetensors q/nan.safetensors --allow changed,not-compared");

        let weight = format!("{module}.weight");
        assert_eq!(report.violations(), [format!("{weight} nonfinite")]);
        assert_eq!(report.tensor(&weight)["after"]["stats"]["nan"], 16);
    }
}

/// A weight of 128 × 64, whose scales have one shape whether they are tiled or not.
fn modelopt_nvfp4(model: Model) -> Model {
    let codes = Tensor::new(Dtype::U8, &[0u8; 128 * 32]).reshape(&[128, 32]);
    model
        .with("fc.weight", codes)
        .with("fc.weight_scale", fp8_ones(&[128, 4]))
        .with("fc.weight_scale_2", floats(&[1.0], &[]))
}

#[test]
fn modelopt_nvfp4_that_may_be_tiled_is_not_compared() {
    let model = modelopt_nvfp4(configured(
        json!({"quant_method": "modelopt", "quant_algo": "NVFP4"}),
    ));
    let header = json!({"layers": {"fc": {"format": "nvfp4"}}}).to_string();

    assert_not_compared(&model, &[128, 64], "tiled");
    assert_not_compared(
        &model.with_metadata(COMFY_HEADER, &header),
        &[128, 64],
        "tiled",
    );
}

#[test]
fn another_modelopt_algorithm_is_not_compared() {
    let model = scaled("weight_scale", floats(&[2.0], &[]));
    let dir = TestDir::with_models(
        &Model::new().with("fc.weight", Tensor::random(0, &[2, 2])),
        &model,
    );
    let config = json!({"quantization": {"quant_algo": "FP8_PB_WO"}});
    dir.write("hf_quant_config.json", config.to_string());

    let report = dir.json("a b --allow retyped,changed");

    assert_eq!(report.violations(), ["fc.weight not-compared"]);
    assert_contains(
        report.tensor("fc.weight")["reason"].as_str().unwrap(),
        "FP8_PB_WO",
    );
    dir.run("b b").assert_success();
}

#[test]
fn both_kinds_of_fbgemm_experts_are_scaled_by_column() {
    for (name, scale_shape) in [("gate_up_proj", [2, 1, 2]), ("down_proj", [2, 2, 1])] {
        let model = configured(json!({"quant_method": "fbgemm_fp8"}))
            .with(name, fp8_ones(&[2, 2, 2]))
            .with(
                &format!("{name}_scale"),
                floats(&[1.0, 2.0, 3.0, 4.0], &scale_shape),
            );
        let expected = [1.0, 2.0, 1.0, 2.0, 3.0, 4.0, 3.0, 4.0];

        assert_decodes(&model, name, floats(&expected, &[2, 2, 2]));
    }
}

#[test]
fn the_scale_of_a_norm_or_of_an_activation_is_an_ordinary_tensor() {
    let vector = || Tensor::floats(&[1.0, 2.0]);
    for method in ["awq", "fp8"] {
        let model = configured(json!({"quant_method": method, "bits": 4}))
            .with("mlp.act.scales", vector())
            .with("q_norm.weight", vector())
            .with("q_norm.scale", vector());

        let report = TestDir::with_models(&model, &model).json("a b");

        assert_eq!(report.counts(), "3 unchanged", "{method}");
    }
}

#[test]
fn a_sparse_weight_is_one_row_of_its_own_shape() {
    let model = configured(json!({"quant_method": "compressed-tensors"}))
        .with("fc.compressed", Tensor::random(0, &[2, 4]))
        .with(
            "fc.bitmask",
            Tensor::new(Dtype::U8, &[0x33u8; 2]).reshape(&[2, 1]),
        )
        .with(
            "fc.shape",
            Tensor::new(Dtype::I64, &[2i64, 8]).reshape(&[2, 1]),
        );

    let dir = assert_not_compared(&model, &[2, 8], "sparse");
    dir.run("b b").assert_success();
}

/// The folder `q` has a row of 64 codes of 8 bits in groups of 32, and `plain` has it decoded.
fn mlx_with_unlisted_bits(name: &str, group_size: u64) -> TestDir {
    let model = Model::new()
        .with(
            &format!("{name}.weight"),
            Tensor::new(Dtype::U32, &[0x0303_0303u32; 16]).reshape(&[1, 16]),
        )
        .with(&format!("{name}.scales"), floats(&[2.0; 2], &[1, 2]))
        .with(&format!("{name}.biases"), floats(&[1.0; 2], &[1, 2]));
    let config = json!({"hidden_size": 64, "quantization": {"bits": 4, "group_size": group_size}});
    let dir = TestDir::new();
    dir.save("q/model.safetensors", &model);
    dir.write("q/config.json", config.to_string());
    dir.save(
        "plain",
        &Model::new().with(&format!("{name}.weight"), floats(&[7.0; 64], &[1, 64])),
    );
    dir
}

#[test]
fn an_unlisted_mlx_layer_is_decoded_where_its_width_is_known() {
    let dir = mlx_with_unlisted_bits("lm_head", 32);

    dir.run("plain q --allow retyped").assert_success();
}

#[test]
fn an_unlisted_mlx_layer_of_unknown_or_disputed_width_is_not_compared() {
    for (name, group_size) in [("tower.fc", 32), ("lm_head", 64)] {
        let dir = mlx_with_unlisted_bits(name, group_size);

        let report = dir.json("plain q --allow retyped,changed,reshaped");

        assert_eq!(report.violations(), [format!("{name}.weight not-compared")]);
        dir.run("q q").assert_success();
    }
}
