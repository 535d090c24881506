//! `--lora` proves that an adapter was merged once, or says why it cannot.
//!
//! In tests/fixtures/lora, each case has a `base`, an `adapter`, and the model that PEFT `merged`.

use safetensors::Dtype;
use serde_json::{Value, json};

use crate::support::{Model, Tensor, TestDir, assert_contains, fixture_cases};

#[test]
fn every_merge_by_peft_is_verified() {
    let dir = TestDir::in_fixtures("lora");

    for case in fixture_cases("lora") {
        let inputs = format!("{case}/base {case}/merged --lora {case}/adapter");
        dir.run(&format!(
            "{inputs} --applied-within 0.01 --max-rel-l2 0.005"
        ))
        .assert_success();
    }
}

#[test]
fn no_base_model_passes_for_its_merge() {
    let dir = TestDir::in_fixtures("lora");

    for case in fixture_cases("lora") {
        let inputs = format!("{case}/base {case}/base --lora {case}/adapter");
        let report = dir.json(&format!("{inputs} --applied-within 0.5 --allow removed"));
        let violations = report.violations();
        assert!(
            violations
                .iter()
                .any(|line| line.ends_with("applied-within")),
            "{case}: {violations:?}"
        );
    }
}

/// The rows and columns of each weight.
const SIZE: usize = 8;
/// The adapter has rank 1, so this is also the scale of its update.
const LORA_ALPHA: u8 = 32;

/// A BF16 model `a`, an adapter `lora` for each of its layers, and a merge `b` that applied the
/// adapter `times_applied[N]` times to the layer `l.N`.
fn merge(times_applied: &[f32]) -> TestDir {
    let weight = Tensor::random(0, &[SIZE, SIZE]).cast(Dtype::BF16);
    let lora_a = Tensor::random(1, &[1, SIZE]);
    let lora_b = Tensor::random(2, &[SIZE, 1]);

    let mut base = Model::new();
    let mut merged = Model::new();
    let mut adapter = Model::new();
    for (layer, times) in times_applied.iter().enumerate() {
        let name = format!("l.{layer}.weight");
        let scale = times * f32::from(LORA_ALPHA);
        base.insert(&name, weight.clone());
        merged.insert(&name, plus_outer_product(&weight, scale, &lora_b, &lora_a));

        let module = format!("base_model.model.l.{layer}");
        adapter.insert(&format!("{module}.lora_A.weight"), lora_a.clone());
        adapter.insert(&format!("{module}.lora_B.weight"), lora_b.clone());
    }

    let dir = TestDir::with_models(&base, &merged);
    dir.save("lora/adapter_model.safetensors", &adapter);
    dir.write("lora/adapter_config.json", adapter_config().to_string());
    dir
}

fn plus_outer_product(weight: &Tensor, scale: f32, column: &Tensor, row: &Tensor) -> Tensor {
    let column = column.values();
    let row = row.values();
    weight.map_indexed(|index, value| value + scale * column[index / SIZE] * row[index % SIZE])
}

fn adapter_config() -> Value {
    json!({"peft_type": "LORA", "r": 1, "lora_alpha": LORA_ALPHA})
}

#[test]
fn an_adapter_may_be_given_by_its_weights_file() {
    let dir = merge(&[1.0, 1.0]);

    dir.run("a b --lora lora/adapter_model.safetensors --applied-within 0.01")
        .assert_success();
}

#[test]
fn a_skipped_and_a_double_merge_are_named() {
    let dir = merge(&[0.0, 2.0]);

    let outcome = dir.run("a b --lora lora --applied-within 0.05");

    let screen = outcome.assert_gate_failed().stdout;
    assert_on_one_line(&screen, "l.0.weight", "(skipped)");
    assert_on_one_line(&screen, "l.1.weight", "(merged twice)");
}

#[track_caller]
fn assert_on_one_line(screen: &str, tensor: &str, remark: &str) {
    let mut lines = screen.lines();
    assert!(
        lines.any(|line| line.contains(tensor) && line.contains(remark)),
        "expected {remark} beside {tensor} in:\n{screen}"
    );
}

/// A sound merge, but for one setting in its adapter's config.
fn merge_with_setting(key: &str, value: Value) -> TestDir {
    let dir = merge(&[1.0, 1.0]);
    let mut config = adapter_config();
    config[key] = value;
    dir.write("lora/adapter_config.json", config.to_string());
    dir
}

#[test]
fn another_kind_of_adapter_is_refused() {
    let dir = merge_with_setting("peft_type", json!("IA3"));

    dir.run("a b --lora lora").assert_refused(&["IA3"]);
}

#[test]
fn an_adapter_that_replicates_layers_is_refused() {
    let dir = merge_with_setting("layer_replication", json!([[0, 1]]));

    dir.run("a b --lora lora")
        .assert_refused(&["layer_replication"]);
}

#[test]
fn an_adapter_that_was_initialized_from_its_base_is_refused() {
    let dir = merge_with_setting("init_lora_weights", json!("pissa"));

    dir.run("a b --lora lora").assert_refused(&["pissa"]);
}

#[test]
fn a_config_with_the_wrong_rank_is_refused() {
    let dir = merge_with_setting("r", json!(2));

    dir.run("a b --lora lora").assert_refused(&["rank is 1"]);
}

#[test]
fn dora_without_its_magnitudes_is_refused() {
    let dir = merge_with_setting("use_dora", json!(true));

    dir.run("a b --lora lora")
        .assert_refused(&["lora_magnitude_vector"]);
}

#[test]
fn an_adapter_for_another_model_is_refused() {
    let dir = merge(&[1.0, 1.0]);
    dir.save("other", &Model::llama(1));

    dir.run("other other --lora lora")
        .assert_refused(&["no tensor l.0.weight"]);
}

#[test]
fn applied_within_alone_passes_the_rounding_of_every_merge_by_peft() {
    let dir = TestDir::in_fixtures("lora");

    for case in fixture_cases("lora") {
        let inputs = format!("{case}/base {case}/merged --lora {case}/adapter");
        dir.run(&format!("{inputs} --applied-within 1%"))
            .assert_success();
    }
}

/// Saves `lora`, whose update to `fc.weight` is `b × a`, of rank 1.
fn save_adapter(dir: &TestDir, a: Tensor, b: Tensor) {
    let adapter = Model::new()
        .with("fc.lora_A.weight", a)
        .with("fc.lora_B.weight", b);
    dir.save("lora/adapter_model.safetensors", &adapter);
    dir.write(
        "lora/adapter_config.json",
        json!({"peft_type": "LORA", "r": 1, "lora_alpha": 1}).to_string(),
    );
}

/// A model `a`, an adapter `lora` whose update is 1 in the first element alone, and `after` as `b`.
fn one_element_update(after: &[f32; 4]) -> TestDir {
    let weight =
        |values: &[f32]| Model::new().with("fc.weight", Tensor::floats(values).reshape(&[2, 2]));
    let dir = TestDir::with_models(&weight(&[1.0; 4]), &weight(after));
    let first = Tensor::floats(&[1.0, 0.0]);
    save_adapter(&dir, first.clone().reshape(&[1, 2]), first.reshape(&[2, 1]));
    dir
}

#[test]
fn applied_within_alone_bounds_what_the_update_does_not_explain() {
    let command = "a b --lora lora --applied-within 5%";
    one_element_update(&[2.04, 1.0, 1.0, 1.0])
        .run(command)
        .assert_success();

    let damaged = one_element_update(&[2.0, 1.0, 1.0, 1.1]);
    assert_eq!(
        damaged.json(command).violations(),
        ["fc.weight unexplained"]
    );
    damaged
        .run(&format!("{command} --max-rel-l2 5%"))
        .assert_success();
}

#[test]
fn applied_within_alone_finds_one_bad_element_that_the_norm_hides() {
    const SIDE: usize = 128;
    let weight = |values: &[f32]| {
        let tensor = Tensor::floats(values).reshape(&[SIDE; 2]);
        Model::new().with("fc.weight", tensor.cast(Dtype::BF16))
    };
    let mut merged = vec![1.125; SIDE * SIDE];
    merged[77] = 1.5;
    let dir = TestDir::with_models(&weight(&[1.0; SIDE * SIDE]), &weight(&merged));
    let a = Tensor::floats(&[0.125; SIDE]).reshape(&[1, SIDE]);
    let b = Tensor::floats(&[1.0; SIDE]).reshape(&[SIDE, 1]);
    save_adapter(&dir, a, b);

    let report = dir.json("a b --lora lora --applied-within 5%");

    assert_eq!(report.violations(), ["fc.weight unexplained-element"]);
    // 0.375 off, less four BF16 steps of 1.125, in updates of 0.125.
    assert_eq!(report.tensor("fc.weight")["delta"]["max_residual"], 2.71875);
}

#[test]
fn only_the_merge_is_the_change_that_is_expected() {
    let command = "a b --lora lora --expect-changed fc.*";
    one_element_update(&[2.0, 1.0, 1.0, 1.0])
        .run(command)
        .assert_success();
    one_element_update(&[2.0, 1.0, 1.0, 9.0])
        .run(command)
        .assert_gate_failed();

    let skipped = one_element_update(&[1.0; 4]);
    let report = skipped.json(&format!("{command} --allow changed"));
    assert_eq!(report.violations(), ["fc.weight expect-changed"]);
}

#[test]
fn a_nan_that_came_with_the_adapter_is_new() {
    let dir = one_element_update(&[f32::NAN, f32::NAN, 1.0, 1.0]);
    let a = Tensor::floats(&[1.0, 0.0]).reshape(&[1, 2]);
    let b = Tensor::floats(&[f32::NAN, 0.0]).reshape(&[2, 1]);
    save_adapter(&dir, a, b);

    let report = dir.json("a b --lora lora");

    assert_eq!(report.violations(), ["fc.weight nonfinite"]);
    assert_eq!(report.tensor("fc.weight")["delta"]["nonfinite_added"], 2);
}

#[test]
fn a_right_merge_into_a_frozen_tensor_fails() {
    let dir = one_element_update(&[2.0, 1.0, 1.0, 1.0]);

    let report = dir.json("a b --lora lora --frozen fc.*");

    assert_eq!(report.violations(), ["fc.weight frozen"]);
}

#[test]
fn a_malformed_adapter_fails() {
    let dir = merge(&[1.0]);
    let file = "lora/adapter_model.safetensors";
    let mut bytes = std::fs::read(dir.path(file)).unwrap();
    bytes.push(0);
    dir.write(file, bytes);
    let command = "a b --lora lora --applied-within 0.01";

    assert_eq!(dir.json(command).violations(), ["- malformed"]);
    let allowed = dir.run(&format!("{command} --allow malformed"));
    assert_contains(
        &allowed.assert_success().stdout,
        "adapter_model.safetensors",
    );
}

#[test]
fn a_malformed_base_fails() {
    let dir = merge(&[1.0]);
    let mut bytes = std::fs::read(dir.path("a")).unwrap();
    bytes.push(0);
    dir.write("base", bytes);

    assert_eq!(dir.json("b b --base base").violations(), ["- malformed"]);
}

#[test]
fn weight_files_beside_the_adapter_are_named() {
    let dir = merge(&[1.0]);
    dir.save("lora/other/adapter_model.safetensors", &Model::llama(1));

    let report = dir.json("a b --lora lora --applied-within 0.01");

    assert_contains(
        &report["notes"].to_string(),
        "other/adapter_model.safetensors",
    );
}
