//! The weights that torch's exporters store transposed, under made-up names.

use super::proto::{I2, Message, RAW_DATA, floats, model, node, tensor};
use super::{fixture, fixtures, names, with_models};
use crate::support::{TestDir, assert_contains, assert_empty, assert_lacks};

const ANONYMOUS: &str = "onnx::MatMul_1";

fn matrix(name: &str) -> Message {
    floats(name, &[2, 2], &[1.0, 2.0, 3.0, 4.0])
}

fn product(node_name: &str, weight: &str) -> Message {
    node(node_name, "MatMul", &["x", weight], node_name)
}

#[track_caller]
fn names_in(nodes: &[Message], initializers: &[Message]) -> Vec<String> {
    let dir = TestDir::new();
    dir.write("m", model(nodes, initializers));
    names(&dir, "m")
}

#[test]
fn an_export_equals_its_state_dict_and_the_other_exporters() {
    for sides in [
        "net.safetensors net.onnx",
        "net_dynamo.onnx net.safetensors",
        "net.onnx net_dynamo.onnx",
    ] {
        let report = fixtures().json(sides);

        assert_eq!(report.counts(), "13 unchanged", "{sides}");
        assert_empty(&report.violations());
    }
}

#[test]
fn tensors_that_torch_stores_once_are_each_listed() {
    let dir = fixtures();

    let report = dir.json("repeats.safetensors repeats.onnx --ignore /*");

    assert_eq!(report.counts(), "9 unchanged");
    assert!(!names(&dir, "repeats.onnx --raw").contains(&"layers.1.1.weight".to_owned()));
}

#[test]
fn a_small_model_cannot_have_a_tensor_copied_without_end() {
    const ELEMENTS: usize = 1 << 18;
    let copying = |index| node("Identity_0", "Identity", &["w"], &format!("copy.{index}"));
    let nodes = Vec::from_iter((0..2000).map(copying));
    let weight = floats("w", &[ELEMENTS as i64], &vec![0.0; ELEMENTS]);
    let dir = TestDir::new();
    dir.write("m", model(&nodes, &[weight]));

    dir.run("inspect m").assert_refused(&["m: ", "256 times"]);
}

#[test]
fn copies_of_narrow_integers_count_by_their_elements() {
    const ELEMENTS: usize = 1 << 20;
    let copying = |index| node("Identity_0", "Identity", &["w"], &format!("copy.{index}"));
    let nodes = Vec::from_iter((0..2000).map(copying));
    let weight = tensor("w", I2, &[ELEMENTS as i64]).with(RAW_DATA, vec![0; ELEMENTS / 4]);
    let dir = TestDir::new();
    dir.write("m", model(&nodes, &[weight]));

    dir.run("inspect m").assert_refused(&["m: ", "256 times"]);
}

#[test]
fn the_note_says_where_a_linear_is_only_assumed() {
    let screen_of = |file| fixtures().run(&format!("inspect {file}")).stdout;

    assert_contains(&screen_of("net.onnx"), "assuming a Linear for 7");
    assert_contains(&screen_of("net_dynamo.onnx"), "7 MatMul weights named");
    assert_lacks(&screen_of("net_dynamo.onnx"), "assuming");
}

#[test]
fn another_class_than_linear_needs_the_record_that_it_used_its_own_weight() {
    for file in ["own_linear.onnx", "own_linear_dynamic.onnx"] {
        let names = names(&fixtures(), file);

        assert!(names.contains(&"1.weight".to_owned()), "{names:?}");
        assert!(!names.contains(&"2.weight".to_owned()), "{names:?}");
    }
    let report = fixtures().json("own_linear.safetensors own_linear.onnx --only 1.weight");
    assert_eq!(report.counts(), "1 unchanged");
}

#[test]
fn two_modules_with_one_scope_get_no_name_and_a_note() {
    let dir = fixtures();

    let mut named = names(&dir, "namesakes.onnx");
    named.retain(|name| !name.starts_with("onnx::MatMul_"));

    assert_eq!(named, ["embed.weight"]);
    let screen = dir.run("inspect namesakes.onnx").stdout;
    assert_contains(&screen, "no module for 2 anonymous weights");
}

#[test]
fn a_scope_is_shared_also_with_a_module_that_has_no_matrix() {
    for (of_product, of_other) in [("/q/MatMul", "/q_1/Relu"), ("/q_1/MatMul", "/q/Relu")] {
        let nodes = [
            product(of_product, ANONYMOUS),
            node(of_other, "Relu", &["x"], "y"),
        ];

        assert_eq!(names_in(&nodes, &[matrix(ANONYMOUS)]), [ANONYMOUS]);
    }
}

#[test]
fn a_bias_tells_two_modules_with_one_scope_apart() {
    let nodes = [
        product("/q/MatMul", "val_1"),
        node("/q/Add", "Add", &["inner.q.bias", "/q/MatMul"], "y"),
        product("/q_1/MatMul", "val_2"),
    ];
    let bias = floats("inner.q.bias", &[2], &[0.0; 2]);

    let names = names_in(&nodes, &[matrix("val_1"), matrix("val_2"), bias]);

    assert_eq!(names, ["inner.q.bias", "inner.q.weight", "val_2"]);
}

#[test]
fn a_number_that_repeats_no_scope_is_part_of_the_name() {
    let nodes = [
        product("/linear_1/MatMul", "val_1"),
        product("/linear_2/MatMul", "val_2"),
    ];

    let names = names_in(&nodes, &[matrix("val_1"), matrix("val_2")]);

    assert_eq!(names, ["linear_1.weight", "linear_2.weight"]);
}

#[test]
fn a_change_is_at_its_index_in_the_modules_weight() {
    let closeup = fixtures().json("show net.safetensors net_tuned.onnx layers.1.q.weight");

    assert_eq!(closeup["largest"][0]["index"], serde_json::json!([2, 5]));
    assert_eq!(closeup.list("largest").len(), 1);
}

#[test]
fn raw_keeps_what_is_stored() {
    let report = fixtures().json("net_stored.safetensors net.onnx --raw");

    assert_eq!(report.counts(), "13 unchanged");
    assert_empty(report.list("notes"));
}

#[test]
fn made_up_numbers_are_no_difference() {
    let numbered = |q: &str, k: &str| {
        let nodes = [product("/q/MatMul", q), product("/k/MatMul", k)];
        model(&nodes, &[matrix(q), floats(k, &[2, 2], &[0.5; 4])])
    };
    let second = "onnx::MatMul_2";
    let dir = with_models(&numbered(ANONYMOUS, second), &numbered(second, ANONYMOUS));

    dir.run("a b --deny metadata").assert_success();
    dir.run("a b --raw").assert_gate_failed();
}

#[test]
fn a_bias_names_the_module_where_the_node_does_not() {
    let nodes = [
        product("MatMul_3", ANONYMOUS),
        node("Add_4", "Add", &["fc.bias", "MatMul_3"], "y"),
    ];
    let tensors = [matrix(ANONYMOUS), floats("fc.bias", &[2], &[0.0; 2])];

    assert_eq!(names_in(&nodes, &tensors), ["fc.bias", "fc.weight"]);
}

#[test]
fn a_weight_with_another_use_or_no_module_stays_as_stored() {
    let in_q = || product("/q/MatMul", ANONYMOUS);
    for nodes in [
        vec![in_q(), product("/k/MatMul", ANONYMOUS)],
        vec![in_q(), node("/q/Add", "Add", &["x", ANONYMOUS], "y")],
        vec![node("/q/MatMul", "MatMul", &[ANONYMOUS, "x"], "y")],
        vec![product("MatMul_3", ANONYMOUS)],
        vec![],
    ] {
        assert_eq!(names_in(&nodes, &[matrix(ANONYMOUS)]), [ANONYMOUS]);
    }
}

#[test]
fn a_module_that_is_no_plain_linear_is_given_no_weight() {
    for other in ["q.weight", "q.in_proj_bias", "q.out_proj.weight"] {
        let nodes = [product("/q/MatMul", ANONYMOUS)];

        let names = names_in(&nodes, &[matrix(ANONYMOUS), matrix(other)]);

        assert_eq!(names, [ANONYMOUS, other]);
    }
}

#[test]
fn two_weights_of_one_module_stay_as_stored() {
    let nodes = [
        product("/q/MatMul", "val_1"),
        product("/q/MatMul_1", "val_2"),
    ];

    let names = names_in(&nodes, &[matrix("val_1"), matrix("val_2")]);

    assert_eq!(names, ["val_1", "val_2"]);
}

#[test]
fn a_weight_that_has_a_name_keeps_it() {
    let nodes = [product("/q/MatMul", "kernel")];

    assert_eq!(names_in(&nodes, &[matrix("kernel")]), ["kernel"]);
}

#[test]
fn fingerprints_policies_and_series_go_by_the_modules_names() {
    let dir = TestDir::new();
    for file in ["net.safetensors", "net_dynamo.onnx", "net_tuned.onnx"] {
        dir.write(file, fixture(file));
    }

    dir.run("fingerprint net_dynamo.onnx -o print")
        .assert_success();
    let policy = dir.run("policy print net_tuned.onnx").assert_success();
    dir.write("stdiff.toml", policy.stdout);
    let series = dir.run("series net.safetensors net_dynamo.onnx net_tuned.onnx");

    dir.run("print net.safetensors").assert_success();
    assert_eq!(
        dir.json("print net_tuned.onnx").violations(),
        ["layers.1.q.weight changed"]
    );
    dir.run("net_dynamo.onnx net_tuned.onnx --policy stdiff.toml")
        .assert_success();
    assert_contains(&series.assert_success().stdout, "q.weight");
}
