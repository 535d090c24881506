//! What is said of the nodes, which are no tensors.

use super::proto::{INT, Message, floats, message, model, node};
use super::{fixture, fixtures, with_models};
use crate::support::{TestDir, assert_contains, assert_empty, assert_lacks};

/// `Softmax(left - right)`, with `between` as the name of the difference.
fn computing(operands: [&str; 2], between: &str, axis: i64) -> Message {
    let softmax = node(between, "Softmax", &[between], "y");
    let nodes = [
        node("", "Sub", &operands, between),
        softmax.attribute("axis", message().number(INT, axis)),
    ];
    model(
        &nodes,
        &[floats("v", &[], &[1.0]), floats("w", &[], &[2.0])],
    )
}

#[test]
fn another_graph_is_pointed_out_and_can_be_denied() {
    let dir = fixtures();

    let screen = dir.run("net.onnx net_tanh.onnx").assert_success().stdout;

    assert_contains(&screen, "+ 2 Tanh");
    assert_contains(&screen, "the two ONNX graphs differ");
    dir.run("net.onnx net_tanh.onnx --deny metadata")
        .assert_gate_failed();
}

#[test]
fn a_pipeline_names_the_component_whose_graph_differs() {
    let index =
        r#"{"unet": ["diffusers", "OnnxRuntimeModel"], "vae": ["diffusers", "OnnxRuntimeModel"]}"#;
    let dir = TestDir::new();
    for (folder, unet) in [("a", "net.onnx"), ("b", "net_tanh.onnx")] {
        dir.write(&format!("{folder}/model_index.json"), index);
        dir.write(&format!("{folder}/unet/model.onnx"), fixture(unet));
        dir.write(&format!("{folder}/vae/model.onnx"), fixture("net.onnx"));
    }

    let screen = dir.run("a b").assert_success().stdout;

    assert_contains(&screen, "the two ONNX graphs of unet differ");
    assert_lacks(&screen, "graphs of vae");
}

#[test]
fn other_weights_are_no_other_graph() {
    let outcome = fixtures().run("net.onnx net_tuned.onnx");

    assert_lacks(&outcome.assert_gate_failed().stdout, "graph");
}

#[test]
fn whole_demands_the_same_graph() {
    let dir = TestDir::new();
    dir.write("a/model.onnx", fixture("net.onnx"));
    dir.write("b/model.onnx", fixture("net_tanh.onnx"));

    dir.run("a a --whole").assert_success();
    dir.run("a b --whole").assert_gate_failed();
}

#[test]
fn wiring_and_settings_are_part_of_the_graph() {
    let before = computing(["v", "w"], "d", 0);
    for after in [computing(["w", "v"], "d", 0), computing(["v", "w"], "d", 1)] {
        let report = with_models(&before, &after).json("a b");

        assert_eq!(report.list("metadata")[0]["key"], "onnx.graph");
    }
}

#[test]
fn the_names_of_nodes_and_of_the_values_between_them_are_not() {
    let before = computing(["v", "w"], "val_1", 0);
    let after = computing(["v", "w"], "val_7", 0);

    assert_empty(with_models(&before, &after).json("a b").list("metadata"));
}
