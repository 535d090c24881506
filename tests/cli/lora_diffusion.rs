//! Adapters from diffusers, kohya's scripts and ComfyUI. tests/fixtures/lora has merges by diffusers.

use crate::support::{Model, Tensor, TestDir};

const COMMAND: &str = "a b --lora lora.safetensors --atol 1e-6";

/// Factors of rank 2, whose product is 1 everywhere.
fn factors(down: &str, up: &str) -> Model {
    Model::new()
        .with(down, Tensor::floats(&[1.0; 6]).reshape(&[2, 3]))
        .with(up, Tensor::floats(&[0.5; 8]).reshape(&[4, 2]))
}

fn kohya(module: &str) -> Model {
    factors(
        &format!("{module}.lora_down.weight"),
        &format!("{module}.lora_up.weight"),
    )
}

fn comfy(module: &str) -> Model {
    factors(
        &format!("{module}.lora_A.weight"),
        &format!("{module}.lora_B.weight"),
    )
}

fn scalar(value: f32) -> Tensor {
    Tensor::floats(&[value]).reshape(&[])
}

/// Two models with a weight at each of `paths`. The first of those grows by `update`.
fn merge(paths: &[&str], update: f32, adapter: &Model) -> TestDir {
    let weight = Tensor::random(0, &[4, 3]);
    let mut before = Model::new();
    for path in paths {
        before.insert(&format!("{path}.weight"), weight.clone());
    }
    let updated = weight.map(|value| value + update);
    let after = before
        .clone()
        .with(&format!("{}.weight", paths[0]), updated);
    let dir = TestDir::with_models(&before, &after);
    dir.save("lora.safetensors", adapter);
    dir
}

#[test]
fn a_single_file_may_have_a_prefix_or_none() {
    let flattened = "lora_unet_blocks_0_img_attn";
    let dotted = "diffusion_model.blocks.0.img_attn";
    let adapters = [
        kohya(flattened).with(&format!("{flattened}.alpha"), scalar(0.5)),
        comfy(dotted).with(&format!("{dotted}.alpha"), scalar(0.5)),
    ];
    for adapter in &adapters {
        for path in [
            "model.diffusion_model.blocks.0.img_attn",
            "blocks.0.img_attn",
        ] {
            merge(&[path], 0.25, adapter).run(COMMAND).assert_success();
            merge(&[path], 1.0, adapter)
                .run(COMMAND)
                .assert_gate_failed();
        }
    }
}

#[test]
fn without_an_alpha_the_scale_is_one() {
    for adapter in [kohya("lora_unet_fc"), comfy("transformer.fc")] {
        merge(&["transformer/fc", "vae/fc"], 1.0, &adapter)
            .run(COMMAND)
            .assert_success();
    }
}

#[test]
fn each_text_encoder_has_its_own_modules() {
    let paths = [
        "text_encoder_2/text_model.mlp.fc1",
        "text_encoder/text_model.mlp.fc1",
    ];

    merge(&paths, 1.0, &kohya("lora_te2_text_model_mlp_fc1"))
        .run(COMMAND)
        .assert_success();
    merge(&paths, 1.0, &kohya("lora_te1_text_model_mlp_fc1"))
        .run(COMMAND)
        .assert_gate_failed();
}

#[test]
fn diffusers_names_find_the_original_unets() {
    let paths = [
        "model.diffusion_model.output_blocks.4.1.blocks.0.attn1.to_out.0",
        "model.diffusion_model.input_blocks.3.0.op",
    ];
    let processor = "unet.up_blocks.1.attentions.1.blocks.0.attn1.processor.to_out_lora";
    let adapters = [
        kohya("lora_unet_up_blocks_1_attentions_1_blocks_0_attn1_to_out_0"),
        factors(
            &format!("{processor}.down.weight"),
            &format!("{processor}.up.weight"),
        ),
    ];
    for adapter in &adapters {
        merge(&paths, 1.0, adapter).run(COMMAND).assert_success();
    }
}

#[test]
fn a_name_that_two_tensors_flatten_to_is_refused() {
    let dir = merge(
        &["img_attn.qkv", "img.attn_qkv"],
        1.0,
        &kohya("lora_unet_img_attn_qkv"),
    );

    dir.run(COMMAND)
        .assert_refused(&["img_attn.qkv.weight", "img.attn_qkv.weight"]);
}

#[test]
fn a_module_with_no_place_is_refused() {
    merge(&["unet/fc"], 1.0, &kohya("lora_te_fc"))
        .run(COMMAND)
        .assert_refused(&["lora_te_fc", "text_encoder/"]);
}

#[test]
fn a_part_that_is_not_understood_is_refused_by_name() {
    for part in [
        "dora_scale",
        "lora_mid.weight",
        "hada_w1_a",
        "lokr_w1",
        "diff_b",
    ] {
        let name = format!("lora_unet_fc.{part}");
        let beside_factors = kohya("lora_unet_fc").with(&name, scalar(1.0));
        let alone = Model::new().with(&name, scalar(1.0));

        for adapter in [beside_factors, alone] {
            merge(&["fc"], 1.0, &adapter)
                .run(COMMAND)
                .assert_refused(&[&name]);
        }
    }
}

#[test]
fn an_alpha_that_gives_no_one_scale_is_refused() {
    for alpha in [scalar(0.0), scalar(f32::NAN), Tensor::floats(&[2.0, 2.0])] {
        let adapter = kohya("lora_unet_fc").with("lora_unet_fc.alpha", alpha);

        merge(&["fc"], 1.0, &adapter)
            .run(COMMAND)
            .assert_refused(&["lora_unet_fc.alpha"]);
    }
}

#[test]
fn half_a_module_is_refused() {
    let adapter = kohya("lora_unet_fc").without("lora_unet_fc.lora_up.weight");

    merge(&["fc"], 1.0, &adapter)
        .run(COMMAND)
        .assert_refused(&["lora_unet_fc.lora_down.weight", "lacks"]);
}

fn merge_with_header(module: &str, header: &str) -> TestDir {
    let adapter = comfy(module).with_metadata("lora_adapter_metadata", header);
    merge(&["unet/fc"], 3.0, &adapter)
}

#[test]
fn an_adapter_that_was_saved_from_one_model_has_no_prefixes() {
    merge_with_header("fc", r#"{"r": 2, "lora_alpha": 6}"#)
        .run(COMMAND)
        .assert_success();
}

#[test]
fn a_header_that_does_not_describe_the_module_is_refused() {
    merge_with_header("unet.fc", "[")
        .run(COMMAND)
        .assert_refused(&["lora_adapter_metadata"]);
    merge_with_header(
        "unet.fc",
        r#"{"transformer.r": 2, "transformer.lora_alpha": 6}"#,
    )
    .run(COMMAND)
    .assert_refused(&["no config"]);
    merge_with_header(
        "unet.fc",
        r#"{"unet.r": 2, "unet.lora_alpha": 6, "unet.use_new": true}"#,
    )
    .run(COMMAND)
    .assert_refused(&["use_new"]);
}
