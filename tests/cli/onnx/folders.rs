//! When a folder stands for the ONNX model in it.

use super::{fixture, names};
use crate::support::{TestDir, assert_contains};

/// A folder `m` with the export of one model under each of these names.
fn with_exports(files: &[&str]) -> TestDir {
    let dir = TestDir::new();
    for file in files {
        dir.write(&format!("m/{file}"), fixture("net.onnx"));
    }
    dir
}

#[test]
fn a_lone_model_may_have_any_name() {
    assert_eq!(names(&with_exports(&["voice.onnx"]), "m").len(), 13);
}

#[test]
fn other_weights_come_first() {
    for file in ["model.safetensors", "last.pt"] {
        let dir = with_exports(&["model.onnx"]);
        dir.write(&format!("m/{file}"), fixture("external.safetensors"));

        let screen = dir.run("inspect m").assert_success().stdout;

        assert_eq!(names(&dir, "m"), ["constant", "first", "second"]);
        assert_contains(&screen, "passed over in m: model.onnx");
    }
}

#[test]
fn an_export_does_not_stand_in_for_damaged_or_unchosen_weights() {
    for file in ["model.safetensors", "model.fp16.safetensors"] {
        let dir = with_exports(&["model.onnx"]);
        dir.write(&format!("m/{file}"), "cut");

        dir.run("inspect m").assert_refused(&[file]);
    }
}

#[test]
fn the_usual_name_is_taken_and_a_variant_by_its_tag() {
    let dir = with_exports(&["model.onnx", "model_fp16.onnx"]);

    let plain = dir.run("inspect m").assert_success().stdout;
    let variant = dir.run("inspect m --variant fp16").assert_success().stdout;

    assert_contains(&plain, "passed over in m: model_fp16.onnx");
    assert_contains(&variant, "passed over in m: model.onnx");
}

#[test]
fn two_models_under_other_names_are_ambiguous() {
    let dir = with_exports(&["decoder.onnx", "encoder.onnx"]);

    dir.run("inspect m")
        .assert_refused(&["decoder.onnx, encoder.onnx", "one at a time"]);
}

#[test]
fn a_model_under_another_formats_name_is_malformed() {
    for file in ["model.safetensors", "pytorch_model.bin"] {
        let report = with_exports(&[file]).json("m m");

        assert_eq!(report.violations(), ["- malformed"], "{file}");
    }
}

#[test]
fn a_component_of_a_pipeline_may_be_an_export() {
    let dir = with_exports(&["unet/model.onnx"]);
    dir.write(
        "m/model_index.json",
        r#"{"unet": ["diffusers", "OnnxRuntimeModel"]}"#,
    );

    assert_eq!(names(&dir, "m")[0], "unet/embed.weight");
}
