//! Weights that are stored as codes, scales and zero points.

use super::proto::{I8, INT, Message, RAW_DATA, floats, message, model, node, tensor};
use super::{fixtures, names, with_models};
use crate::support::assert_empty;

const PARTS: [&str; 3] = ["w_quantized", "w_scale", "w_zero_point"];

fn integers(name: &str, shape: &[i64], values: &[i8]) -> Message {
    tensor(name, I8, shape).with(RAW_DATA, bytemuck::cast_slice(values))
}

/// The codes 1 to 8 in the shape [2, 2, 2], with two channels.
fn with_dequantizer(dequantizer: Message) -> Message {
    let parts = [
        integers(PARTS[0], &[2, 2, 2], &[1, 2, 3, 4, 5, 6, 7, 8]),
        floats(PARTS[1], &[2], &[1.0, 10.0]),
        integers(PARTS[2], &[2], &[0, 1]),
    ];
    model(&[dequantizer], &parts)
}

#[test]
fn weights_have_the_values_of_the_reference_and_their_modules_names() {
    for (name, counts) in [
        ("dynamic", "8 retyped, 13 unchanged"),
        ("qdq", "7 retyped, 13 unchanged"),
    ] {
        let sides = format!("{name}_dequantized.onnx {name}.onnx");

        let report = fixtures().json(&format!("{sides} --only *.weight --only *.bias"));

        assert_eq!(report.counts(), counts, "{name}");
        let weight = report.tensor("layers.1.mlp.2.weight");
        assert_eq!(weight["after"]["dtype"], "ONNX_I8");
    }
}

#[test]
fn the_scales_run_along_the_axis_that_the_node_names() {
    for (axis, values) in [
        (0, [1.0, 2.0, 3.0, 4.0, 40.0, 50.0, 60.0, 70.0]),
        (1, [1.0, 2.0, 20.0, 30.0, 5.0, 6.0, 60.0, 70.0]),
        (-1, [1.0, 10.0, 3.0, 30.0, 5.0, 50.0, 7.0, 70.0]),
    ] {
        let dequantizer = node("", "DequantizeLinear", &PARTS, "y");
        let quantized =
            with_dequantizer(dequantizer.attribute("axis", message().number(INT, axis)));
        let plain = model(&[], &[floats("w", &[2, 2, 2], &values)]);

        let report = with_models(&plain, &quantized).json("a b");

        assert_eq!(report.counts(), "1 retyped, 1 unchanged", "axis {axis}");
    }
}

#[test]
fn parts_that_the_graph_does_not_put_together_stay_apart() {
    let other_scale = node("", "DequantizeLinear", &[PARTS[0], "s", PARTS[2]], "y");
    let unknown_axis = node("", "Gather", &[PARTS[0], "x"], "y");
    let dir = with_models(
        &with_dequantizer(other_scale),
        &with_dequantizer(unknown_axis),
    );

    assert_eq!(names(&dir, "a"), PARTS);
    assert_eq!(names(&dir, "b"), PARTS);
}

#[test]
fn codes_that_are_not_decoded_meet_no_limit_on_drift() {
    let with_code = |code: i8| {
        let product = node("", "MatMulNBits", &["x", "w_Q4", "w_scales"], "y");
        model(&[product], &[integers("w_Q4", &[2], &[100, code])])
    };
    let dir = with_models(&with_code(100), &with_code(101));

    dir.run("a a").assert_success();
    dir.run("a b --max-rel-l2 0.1").assert_gate_failed();
    dir.run("a b --max-rel-l2 0.1 --raw").assert_success();
}

#[test]
fn a_quantized_gemm_and_a_quantized_dynamo_export_pair_with_their_source() {
    for sides in [
        "gemm.safetensors gemm_dynamic.onnx",
        "net.safetensors net_dynamo_dynamic.onnx",
    ] {
        let report = fixtures().json(&format!("{sides} --allow retyped --max-rel-l2 0.02"));

        assert_empty(&report.violations());
    }
}

/// The weight is 8 under any `scale`, and the nodes may take it.
fn with_scale(nodes: &[Message], scale: i8) -> Message {
    let parts = [
        integers(PARTS[0], &[1, 1], &[8 / scale]),
        floats(PARTS[1], &[], &[f32::from(scale)]),
        integers(PARTS[2], &[], &[0]),
    ];
    model(nodes, &parts)
}

fn violations_of_another_scale(nodes: &[Message]) -> Vec<String> {
    let dir = with_models(&with_scale(nodes, 1), &with_scale(nodes, 8));
    dir.json("a b").violations()
}

/// A node that takes a quantized `x`, the weight, and then `rest`.
fn taking_weight(operator: &str, rest: &[&str]) -> Message {
    let inputs = [&["x", "x_scale", "x_zero"], &PARTS[..], rest].concat();
    node("", operator, &inputs, "y")
}

/// An integer product with the codes, and `value` turned into floats by the weight's scale.
fn scaling(value: &str) -> Vec<Message> {
    vec![
        node("", "MatMulInteger", &["x", PARTS[0]], "product"),
        node("", "Cast", &[value], "floats"),
        node("", "Mul", &["x_scale", PARTS[1]], "scales"),
        node("", "Mul", &["floats", "scales"], "y"),
    ]
}

#[test]
fn a_scale_that_also_scales_something_else_stays_listed() {
    let adding_bias = node("", "Add", &["product", "bias"], "sum");
    for nodes in [
        vec![taking_weight("QLinearConv", &["y_scale", "y_zero", "bias"])],
        vec![taking_weight("QGemm", &["bias"])],
        vec![taking_weight("QLinearMatMul", &[PARTS[1], "y_zero"])],
        [scaling("sum"), vec![adding_bias]].concat(),
        vec![
            node("", "DequantizeLinear", &PARTS, "y"),
            node("", "DequantizeLinear", &["bias", PARTS[1]], "z"),
        ],
    ] {
        assert_eq!(violations_of_another_scale(&nodes), ["w_scale changed"]);
    }
}

#[test]
fn a_scale_that_only_decodes_its_weight_is_not_listed() {
    for nodes in [
        vec![taking_weight("QLinearConv", &["y_scale", "y_zero"])],
        vec![taking_weight("QGemm", &["", "y_scale"])],
        scaling("product"),
    ] {
        assert_empty(&violations_of_another_scale(&nodes));
    }
}
