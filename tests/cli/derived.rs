//! Quantized weights and LoRA merges, against files that their own libraries wrote (scripts/fixtures/).

use safetensors::Dtype;
use serde_json::json;

use crate::support::*;

fn cases(folder: &str) -> Vec<String> {
    let entries = fixtures(folder)
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir());
    let names: Vec<_> = entries
        .map(|path| path.file_name().unwrap().to_str().unwrap().to_owned())
        .collect();
    assert!(names.len() > 5);
    names
}

#[test]
fn every_scheme_decodes_as_its_library_does() {
    let desk = Desk::in_fixtures("quantized");
    for case in cases("quantized") {
        // Some libraries round what they decode to BF16. A wrong layout is off by a whole step or more.
        desk.exits(
            0,
            &format!("{case}.safetensors {case} --allow retyped --rtol 0.008 --atol 1e-3 --max-rel-l2 0.005"),
        );
        assert!(
            desk.json(&format!("{case}.safetensors {case} --raw")).0["summary"]["added"] != 0,
            "{case}"
        );
    }
}

#[test]
fn every_merge_by_peft_is_verified_and_its_absence_is_not() {
    let desk = Desk::in_fixtures("lora");
    for case in cases("lora") {
        desk.exits(
            0,
            &format!("{case}/base {case}/merged --lora {case}/adapter --applied-within 0.01 --max-rel-l2 0.005"),
        );
        let skipped = desk.json(&format!(
            "{case}/base {case}/base --lora {case}/adapter --applied-within 0.5 --allow removed"
        ));
        assert!(
            skipped
                .violations()
                .iter()
                .any(|line| line.ends_with("applied-within")),
            "{case}"
        );
    }
}

/// FP8 codes of 1.0, in blocks of 2 × 2 with the scales 1, 2, 3, 4.
fn fp8(config: serde_json::Value) -> Desk {
    let stored = model([
        (
            "fc.weight",
            typed(Dtype::F8_E4M3, &[0x38u8; 9]).shaped(&[3, 3]),
        ),
        (
            "fc.weight_scale_inv",
            floats(&[1.0, 2.0, 3.0, 4.0]).shaped(&[2, 2]),
        ),
    ]);
    let desk = Desk::new();
    desk.save(
        "plain",
        &model([(
            "fc.weight",
            floats(&[1.0, 1.0, 2.0, 1.0, 1.0, 2.0, 3.0, 3.0, 4.0]).shaped(&[3, 3]),
        )]),
    );
    desk.save("q/model.safetensors", &stored).write(
        "q/config.json",
        json!({"quantization_config": config}).to_string(),
    );
    desk.write(
        "header",
        serialized(&stored, &[("quantization_config", &config.to_string())]),
    );
    desk
}

#[test]
fn the_scheme_comes_from_the_config_or_the_header_and_edge_blocks_are_partial() {
    let desk = fp8(json!({"quant_method": "fp8", "weight_block_size": [2, 2]}));
    for path in ["q", "q/model.safetensors", "header"] {
        assert_eq!(
            desk.json(&format!("plain {path}")).counts(),
            "1 retyped, 1 unchanged"
        );
    }
    assert_eq!(
        desk.json("inspect q").0["summary"],
        json!({"tensors": 1, "elements": 9, "bytes": 25})
    );
    assert!(desk.exits(0, "inspect q").contains("22.22 bits per weight"));
}

#[test]
fn a_layout_is_never_guessed() {
    let report = fp8(json!({"quant_method": "novel"})).json("plain q --allow retyped,changed");
    assert_eq!(report.violations(), ["fc.weight not-compared"]);
    assert!(
        report.row("fc.weight")["reason"]
            .as_str()
            .unwrap()
            .contains("novel")
    );
    fp8(json!({"quant_method": "fp8", "weight_block_size": [1, 2]}))
        .refuses("plain q", &["fc.weight_scale_inv", "[3, 2]"]);
}

#[test]
fn stacked_fp8_experts_are_scaled_and_codes_without_scales_are_not_compared() {
    let desk = fp8(json!({"quant_method": "fp8", "weight_block_size": [2, 2]}));
    let codes = typed(Dtype::F8_E4M3, &[0x38u8; 8]).shaped(&[2, 2, 2]);
    desk.save(
        "q/model.safetensors",
        &model([
            ("up_proj", codes.clone()),
            ("up_proj_scale_inv", floats(&[2.0, 3.0]).shaped(&[2, 1, 1])),
            ("weight", codes),
        ]),
    );
    let report = desk.json("q q");
    assert_eq!(report.row("up_proj")["after"]["stats"]["mean"], 2.5);
    assert_eq!(report.violations(), ["weight not-compared"]);
}

/// Two layers, an adapter for both, and a merge that applies it `times` times to each.
fn lora(times: [f32; 2], options: serde_json::Value) -> Desk {
    let (base, a, b) = (
        random(0, &[8, 8]).to(Dtype::BF16),
        random(1, &[1, 8]),
        random(2, &[8, 1]),
    );
    let merged =
        |times: f32| base.map(|at, w| w + times * 32.0 * b.values()[at / 8] * a.values()[at % 8]);
    let desk = Desk::pair(
        &model([("l.0.weight", base.clone()), ("l.1.weight", base.clone())]),
        &model([
            ("l.0.weight", merged(times[0])),
            ("l.1.weight", merged(times[1])),
        ]),
    );
    let parts = (0..2).flat_map(|layer| {
        [("A", &a), ("B", &b)].map(|(part, w)| {
            (
                format!("base_model.model.l.{layer}.lora_{part}.weight"),
                w.clone(),
            )
        })
    });
    let mut config = json!({"peft_type": "LORA", "r": 1, "lora_alpha": 32});
    config
        .as_object_mut()
        .unwrap()
        .extend(options.as_object().unwrap().clone());
    desk.save("lora/adapter_model.safetensors", &parts.collect())
        .write("lora/adapter_config.json", config.to_string());
    desk
}

#[test]
fn a_skipped_and_a_double_merge_are_named() {
    lora([1.0, 1.0], json!({})).exits(
        0,
        "a b --lora lora/adapter_model.safetensors --applied-within 0.01",
    );
    let screen = lora([0.0, 2.0], json!({})).exits(1, "a b --lora lora --applied-within 0.05");
    let says = |name: &str, words: &str| {
        screen
            .lines()
            .any(|line| line.contains(name) && line.contains(words))
    };
    assert!(
        says("l.0.weight", "(skipped)") && says("l.1.weight", "(merged twice)"),
        "{screen}"
    );
}

#[test]
fn an_adapter_that_we_cannot_apply_has_no_verdict() {
    for (options, word) in [
        (json!({"peft_type": "IA3"}), "IA3"),
        (json!({"layer_replication": [[0, 1]]}), "layer_replication"),
        (json!({"init_lora_weights": "pissa"}), "pissa"),
        (json!({"r": 2}), "rank is 1"),
        (json!({"use_dora": true}), "lora_magnitude_vector"),
    ] {
        lora([1.0, 1.0], options).refuses("a b --lora lora", &[word]);
    }
    lora([1.0, 1.0], json!({}))
        .save("other", &llama(1))
        .refuses("other other --lora lora", &["no tensor l.0.weight"]);
}
