//! Which files count in a folder where none has a usual name.

use super::weights;
use crate::support::{Model, Tensor, TestDir, assert_contains};

fn head(value: f32) -> Model {
    Model::new().with("head", Tensor::floats(&[value]))
}

/// The folders `a` and `b`, with equal weights in `main`, and a file `other` that differs.
fn folders(main: &str, other: &str, model: fn(f32) -> Model) -> TestDir {
    let dir = TestDir::new();
    for side in ["a", "b"] {
        dir.save(&format!("{side}/{main}"), &weights(0.0));
    }
    dir.save(&format!("a/{other}"), &model(1.0));
    dir.save(&format!("b/{other}"), &model(2.0));
    dir
}

#[track_caller]
fn assert_passed_over(dir: &TestDir, file: &str) {
    let screen = dir.run("a b").assert_success().stdout;

    assert_contains(&screen, &format!("passed over in a: {file}"));
}

#[test]
fn a_part_that_is_named_like_trainer_state_or_a_variant_is_compared() {
    for file in [
        "scaler_head.safetensors",
        "scaler.safetensors",
        "scheduler_net.safetensors",
        "optimizer_policy.safetensors",
        "model.decoder.safetensors",
        "model.decoder_fp16.safetensors",
    ] {
        let report = folders("net.safetensors", file, head).json("a b");

        assert_eq!(report.violations(), ["head changed"], "{file}");
    }
}

#[test]
fn such_a_part_is_ambiguous_unless_all_are_safetensors() {
    for file in [
        "scaler_head.pt",
        "model.decoder.bin",
        "model.decoder.safetensors",
    ] {
        let dir = folders("net.pt", file, head);

        dir.run("a b").assert_refused(&["more than one", file]);
    }
}

#[test]
fn trainer_state_is_passed_over() {
    for file in [
        "optimizer.pt",
        "optimizer_1.bin",
        "optimizer.safetensors",
        "optimizer_state_epoch3.pt",
        "scheduler.pt",
        "scaler.pt",
        "rng_state.pth",
        "rng_state_12.pth",
        "training_args.bin",
    ] {
        assert_passed_over(&folders("net.pt", file, head), file);
    }
}

#[test]
fn a_variant_is_known_by_its_tag() {
    for tag in ["fp16", "BF16", "non_ema", "fp8_e4m3fn"] {
        let file = format!("model.{tag}.safetensors");

        assert_passed_over(&folders("net.safetensors", &file, head), &file);
    }
}

#[test]
fn a_variant_is_known_by_having_the_same_tensors() {
    let file = "model.v2.safetensors";
    for main in ["net.safetensors", "net.pt"] {
        let dir = folders(main, file, weights);

        assert_passed_over(&dir, file);
        assert_eq!(dir.json("a b --variant v2").violations(), ["w changed"]);
    }
}

#[test]
fn a_file_with_some_of_the_same_tensors_is_ambiguous() {
    let overlapping = |value| weights(value).with("head", Tensor::floats(&[value]));

    folders("net.safetensors", "model.v2.safetensors", overlapping)
        .run("a b")
        .assert_refused(&["both", "model.v2.safetensors"]);
}
