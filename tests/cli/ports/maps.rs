//! A map passes the right port, and fails the wrong one.

use safetensors::Dtype;
use serde_json::json;

use super::{tensor, with_policy};
use crate::support::server::{Response, Server};
use crate::support::{Model, Tensor, TestDir, assert_contains};

const CONV1D_TO_LINEAR: &str = r#"
[[map]]
from = "h.{n}.qkv"
to = ["layers.{n}.q", "layers.{n}.kv"]
rearrange = "in out -> out in"
split = 0
"#;

fn conv1d() -> Model {
    Model::new().with("h.0.qkv", tensor(&[1, 2, 3, 4, 5, 6], &[2, 3]))
}

fn linears() -> Model {
    Model::new()
        .with("layers.0.q", tensor(&[1, 4], &[1, 2]))
        .with("layers.0.kv", tensor(&[2, 5, 3, 6], &[2, 2]))
}

#[test]
fn a_transposed_and_split_tensor_passes() {
    let dir = with_policy(&conv1d(), &linears(), CONV1D_TO_LINEAR);

    let report = dir.json("a b --policy p");

    assert_eq!(report.counts(), "2 unchanged");
    assert!(report.violations().is_empty());
    assert_eq!(
        report.tensor("layers.0.kv")["mapped_from"],
        json!(["h.0.qkv"])
    );
}

#[test]
fn a_part_that_was_not_transposed_fails() {
    let after = linears().with("layers.0.kv", tensor(&[2, 3, 5, 6], &[2, 2]));
    let dir = with_policy(&conv1d(), &after, CONV1D_TO_LINEAR);

    assert_eq!(
        dir.json("a b --policy p").violations(),
        ["layers.0.kv changed"]
    );
}

#[test]
fn the_screen_shows_a_map_once_with_its_count() {
    let dir = with_policy(&conv1d(), &linears(), CONV1D_TO_LINEAR);

    let screen = dir.run("a b --policy p").assert_success().stdout;

    assert_contains(&screen, "→ h.{n}.qkv → layers.{n}.{q,kv}");
    assert_contains(&screen, "2 tensors, mapped: in out -> out in, split 0");
}

/// Experts 0 to 10, so that the order of their numbers is not that of their names.
fn experts() -> Model {
    let mut model = Model::new();
    for expert in 0..=10 {
        model.insert(&format!("e.{expert}.gate"), tensor(&[expert, 20], &[2, 1]));
        model.insert(&format!("e.{expert}.up"), tensor(&[30, expert], &[2, 1]));
    }
    model
}

fn stacked_experts() -> Model {
    let values: Vec<u8> = (0..=10)
        .flat_map(|expert| [expert, 30, 20, expert])
        .collect();
    Model::new().with("gate_up", tensor(&values, &[11, 2, 2]))
}

const STACK: &str = r#"
[[map]]
from = ["e.{e}.gate", "e.{e}.up"]
to = "gate_up"
concat = -1
stack = "e"
"#;

#[test]
fn experts_are_joined_and_stacked_in_numeric_order() {
    let dir = with_policy(&experts(), &stacked_experts(), STACK);

    dir.run("a b --policy p").assert_success();
}

#[test]
fn experts_are_unstacked_and_split() {
    let policy = r#"
        [[map]]
        from = "gate_up"
        to = ["e.{e}.gate", "e.{e}.up"]
        unstack = "e"
        split = 1
    "#;
    let dir = with_policy(&stacked_experts(), &experts(), policy);

    assert_eq!(dir.json("a b --policy p").counts(), "22 unchanged");
}

#[test]
fn a_mapped_tensor_that_after_lacks_is_removed() {
    let before = Model::new().with("w", tensor(&[1, 2], &[2]));
    let after = Model::new().with("w.0", tensor(&[1], &[]));
    let dir = with_policy(
        &before,
        &after,
        "[[map]]\nfrom = 'w'\nto = 'w.{i}'\nunstack = 'i'",
    );

    assert_eq!(dir.json("a b --policy p").violations(), ["w.1 removed"]);
}

#[test]
fn one_tensor_feeds_two_maps_which_see_its_new_name() {
    let embedding = Tensor::random(0, &[4, 2]);
    let before = Model::new().with("old", embedding.clone());
    let after = Model::new()
        .with("wte", embedding.clone())
        .with("head", embedding);
    let policy = "rename = 'old=wte'\n[[map]]\nfrom = 'wte'\n[[map]]\nfrom = 'wte'\nto = 'head'";

    let report = with_policy(&before, &after, policy).json("a b --policy p");

    assert!(report.violations().is_empty());
    assert_eq!(report.tensor("head")["mapped_from"], json!(["old"]));
}

#[test]
fn scale_and_offset_are_rounded_once_to_afters_dtype() {
    // Through F32 the first value would be a tie in BF16, and round down to 1.
    let before = Tensor::floats(&[(1.0 + 2f32.powi(-20)) / 512.0, 3.0]);
    let after = Tensor::floats(&[1.0 + 1.0 / 128.0, 7.0]).cast(Dtype::BF16);
    let policy = "allow = 'retyped'\n[[map]]\nfrom = 'w'\nscale = 2\noffset = 1";
    let dir = with_policy(&Model::single(before), &Model::single(after), policy);

    dir.run("a b --policy p").assert_success();
}

#[test]
fn an_overflow_in_a_scale_is_a_new_infinity() {
    let before = Model::single(Tensor::floats(&[f32::MAX]));
    let after = Model::single(Tensor::floats(&[f32::INFINITY]));
    let dir = with_policy(&before, &after, "[[map]]\nfrom = 'w'\nscale = 2");

    assert_eq!(dir.json("a b --policy p").violations(), ["w nonfinite"]);
}

const FUSE: &str = "[[map]]\nfrom = ['q.weight', 'k.weight']\nto = 'qk'\nconcat = 0";

#[test]
fn a_map_sees_a_merged_adapter() {
    let ones = tensor(&[1, 1], &[1, 2]).cast(Dtype::BF16);
    let before = Model::new()
        .with("q.weight", ones.clone())
        .with("k.weight", ones);
    let fused = |values| Model::new().with("qk", tensor(values, &[2, 2]).cast(Dtype::BF16));
    let dir = with_policy(&before, &fused(&[1, 1, 3, 1]), FUSE);
    dir.save("skipped", &fused(&[1, 1, 1, 1]));
    let adapter = Model::new()
        .with("k.lora_A.weight", tensor(&[2, 0], &[1, 2]))
        .with("k.lora_B.weight", tensor(&[1], &[1, 1]));
    dir.save("lora/adapter_model.safetensors", &adapter);
    dir.write(
        "lora/adapter_config.json",
        r#"{"peft_type": "LORA", "r": 1, "lora_alpha": 1}"#,
    );
    let flags = "--policy p --lora lora --applied-within 5%";

    dir.run(&format!("a b {flags}")).assert_success();
    let skipped = dir.json(&format!("a skipped {flags}"));
    assert_eq!(skipped.violations(), ["qk applied-within"]);
}

#[test]
fn a_map_sees_decoded_weights() {
    const ONE_IN_FP8: u8 = 0x38;
    let quantized = Model::new()
        .with(
            "q.weight",
            Tensor::new(Dtype::F8_E4M3, &[ONE_IN_FP8; 2]).reshape(&[1, 2]),
        )
        .with("q.weight_scale_inv", tensor(&[3], &[1, 1]))
        .with("k.weight", tensor(&[5, 6], &[1, 2]).cast(Dtype::BF16));
    let dir = with_policy(
        &Model::new(),
        &Model::new().with("qk", tensor(&[3, 3, 5, 6], &[2, 2])),
        FUSE,
    );
    dir.save("fp8/model.safetensors", &quantized);
    let config = r#"{"quantization_config": {"quant_method": "fp8", "weight_block_size": [2, 2]}}"#;
    dir.write("fp8/config.json", config);

    dir.run("fp8 b --policy p").assert_gate_failed();
    dir.run("fp8 b --policy p --allow retyped").assert_success();
}

#[test]
fn a_remote_stack_is_fetched_once_for_all_its_parts() {
    const EXPERTS: usize = 16;
    let expert = Tensor::random(0, &[128, 256]);
    let stack = Tensor::floats(&expert.values().repeat(EXPERTS)).reshape(&[EXPERTS, 128, 256]);
    let mut after = Model::new();
    for index in 0..EXPERTS {
        after.insert(&format!("e.{index}"), expert.clone());
    }
    let dir = TestDir::new();
    dir.save("b", &after);
    dir.write("p", "[[map]]\nfrom = 'w'\nto = 'e.{i}'\nunstack = 'i'");
    let file = Model::single(stack).to_bytes();
    let file_len = file.len();
    let server = Server::start(move |request| Response::ranged(request, &file));

    dir.run(&format!("{}/a b --policy p", server.url))
        .assert_success();

    assert!(server.bytes_sent() < file_len * 5 / 4);
}

#[test]
fn a_pattern_goes_by_a_mapped_tensors_source() {
    let after = linears().with("layers.0.q", tensor(&[1, 5], &[1, 2]));
    let dir = with_policy(&conv1d(), &after, CONV1D_TO_LINEAR);

    let report = dir.json("a b --policy p --allow changed --frozen h.*");

    assert_eq!(report.violations(), ["layers.0.q frozen"]);
}

#[test]
fn a_pattern_for_a_part_of_a_joined_tensor_waives_nothing_and_demands_nothing_in_silence() {
    let after = stacked_experts().tuned(0.1);
    let dir = with_policy(&experts(), &after, STACK);

    dir.run("a b --policy p --ignore *.gate --allow changed:*.up")
        .assert_gate_failed();
    dir.run("a b --policy p --allow changed:e.*")
        .assert_success();
    let with_bias = |model: Model| model.with("bias.up", tensor(&[1], &[1]));
    with_policy(&with_bias(experts()), &with_bias(after), STACK)
        .run("a b --policy p --allow changed --frozen *.up")
        .assert_refused(&["\"*.up\" matches e.0.up", "only a part of gate_up"]);
}

#[test]
fn a_finding_that_a_map_leaves_does_not_ask_for_another_map() {
    let square = Tensor::random(0, &[8, 8]);
    let before = Model::new().with("old", square.clone());
    let after = Model::new().with("new", square);
    let needless_transpose = "[[map]]\nfrom = 'old'\nto = 'new'\nrearrange = 'a b -> b a'";
    let dir = with_policy(&before, &after, needless_transpose);

    let report = dir.json("a b --policy p --explain");

    let message = report.list("findings")[0]["message"].to_string();
    assert_contains(&message, "a fault of the map or of the port");
}
