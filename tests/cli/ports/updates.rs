//! `--updates` and `--base`: what training did, apart from what it started with.

use serde_json::json;

use super::tensor;
use crate::support::{Model, Tensor, TestDir, assert_contains, assert_near, fixture_cases};

/// Saves a PEFT adapter for the layer `fc`, whose update is `alpha / rank · up × down`.
fn save_adapter(dir: &TestDir, folder: &str, down: Tensor, up: Tensor, alpha: f32) {
    let config = json!({"peft_type": "LORA", "r": down.shape[0], "lora_alpha": alpha});
    let factors = Model::new()
        .with("base_model.model.fc.lora_A.weight", down)
        .with("base_model.model.fc.lora_B.weight", up);
    dir.save(&format!("{folder}/adapter_model.safetensors"), &factors);
    dir.write(&format!("{folder}/adapter_config.json"), config.to_string());
}

/// An adapter of rank 1, whose update is `alpha` times `[[1, 2, 3], [2, 4, 6]]`.
fn save_rank_one(dir: &TestDir, folder: &str, alpha: f32) {
    let down = tensor(&[1, 2, 3], &[1, 3]);
    save_adapter(dir, folder, down, tensor(&[1, 2], &[2, 1]), alpha);
}

fn fc(values: &[u8]) -> Model {
    Model::new().with("fc.weight", tensor(values, &[2, 3]))
}

/// The models `base`, `a` and `b`, each with the one tensor `w`.
fn three(base: &[f32], before: &[f32], after: &[f32]) -> TestDir {
    let model = |values| Model::new().with("w", Tensor::floats(values));
    let dir = TestDir::with_models(&model(before), &model(after));
    dir.save("base", &model(base));
    dir
}

#[test]
fn adapters_of_different_rank_are_equal_if_their_updates_are() {
    let dir = TestDir::new();
    save_rank_one(&dir, "a", 2.0);
    let down = tensor(&[2, 4, 6, 7, 7, 7], &[2, 3]);
    save_adapter(&dir, "b", down, tensor(&[1, 0, 2, 0], &[2, 2]), 2.0);

    dir.run("a b --updates").assert_success();
    dir.run("a b").assert_gate_failed();
}

#[test]
fn equal_factors_under_another_alpha_are_another_update() {
    let dir = TestDir::new();
    save_rank_one(&dir, "a", 1.0);
    save_rank_one(&dir, "b", 3.0);

    let report = dir.json("a b --updates");

    assert_eq!(report.violations(), ["fc.weight changed"]);
    assert_eq!(report.tensor("fc.weight")["measured_as"], "update");
    assert_near(&report.tensor("fc.weight")["delta"]["rel_l2"], 2.0, 1e-9);
}

#[test]
fn an_adapter_stands_for_its_update_and_for_zero_elsewhere() {
    let with_norm = |model: Model, value| model.with("norm", Tensor::floats(&[value]));
    let dir = TestDir::new();
    save_rank_one(&dir, "adapter", 1.0);
    dir.save("base", &with_norm(fc(&[9; 6]), 1.0));
    dir.save("merged", &with_norm(fc(&[10, 11, 12, 11, 13, 15]), 1.0));
    dir.save("full", &with_norm(fc(&[10, 11, 12, 11, 13, 15]), 1.5));

    dir.run("adapter merged --base base").assert_success();
    let report = dir.json("full adapter --base base");
    assert_eq!(report.violations(), ["norm changed"]);
}

#[test]
fn updates_too_small_to_survive_a_merge_still_differ() {
    let dir = TestDir::new();
    save_rank_one(&dir, "a", 1e-9);
    save_rank_one(&dir, "b", 2e-9);
    dir.save("base", &fc(&[9; 6]));

    let report = dir.json("a b --base base");

    assert_near(&report.tensor("fc.weight")["delta"]["rel_l2"], 1.0, 1e-6);
}

#[test]
fn every_adapter_by_peft_did_to_its_base_what_its_merge_did() {
    let dir = TestDir::in_fixtures("lora");

    for case in fixture_cases("lora") {
        let flags = format!("--base {case}/base --atol 0.004 --allow retyped");
        let against = |side: &str| dir.run(&format!("{case}/adapter {case}/{side} {flags}"));
        against("merged").assert_success();
        against("base").assert_gate_failed();
    }
}

#[test]
fn the_cosine_tells_whether_two_runs_moved_the_same_way() {
    let alike = three(&[50., 60.], &[51., 60.], &[52., 60.]);
    let opposed = three(&[50., 60.], &[51., 60.], &[49., 60.]);
    let gate = "a b --base base --min-cosine 0.9";

    alike.run(gate).assert_success();
    let screen = opposed.run(gate).assert_gate_failed().stdout;

    assert_contains(&screen, "cosine");
    assert_contains(&screen, "-1.000");
    assert!(opposed.json(gate).findings().is_empty());
}

#[test]
fn no_base_hides_a_difference() {
    for base in [1e30, f32::MAX, f32::INFINITY, f32::NAN] {
        let dir = three(&[base], &[1e-3], &[2e-3]);

        dir.run("a b --base base").assert_gate_failed();
        dir.run("a a --base base").assert_success();
    }
}

#[test]
fn a_wrapped_name_still_finds_the_base() {
    let dir = three(&[50.], &[51.], &[52.]);
    dir.save("b", &Model::new().with("module.w", Tensor::floats(&[52.])));

    let report = dir.json("a b --base base --allow renamed --max-rel-l2 5%");

    assert_eq!(report.violations(), ["module.w max-rel-l2"]);
}

#[test]
fn a_tensor_that_the_base_lacks_is_compared_as_it_is_and_named() {
    let with_head = |value| fc(&[1; 6]).with("head", Tensor::floats(&[value]));
    let dir = TestDir::with_models(&with_head(4.0), &with_head(5.0));
    dir.save("base", &fc(&[0; 6]));

    let report = dir.json("a b --base base");

    assert_eq!(report.tensor("head")["measured_as"], "weight");
    assert_near(&report.tensor("head")["delta"]["rel_l2"], 0.25, 1e-9);
    assert_contains(&report["notes"].to_string(), "no base to subtract: head");
}

#[test]
fn what_has_no_updates_is_refused() {
    let dir = three(&[1.], &[2.], &[3.]);
    dir.save("unrelated", &fc(&[0; 6]));

    dir.run("a b --updates").assert_refused(&["a: ", "--base"]);
    dir.run("a b --base unrelated")
        .assert_refused(&["unrelated: ", "shares no float tensor"]);
    dir.run("a b --base base --deny zeroed")
        .assert_refused(&["--base compares updates"]);
    TestDir::in_fixtures("lora")
        .run("dora/adapter dora/adapter --updates")
        .assert_refused(&["DoRA", "add --base"]);
}
