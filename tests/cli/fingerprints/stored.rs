//! A fingerprint is a stored format: it keeps opening, and says what happened to it if it does not.

use safetensors::Dtype;
use serde_json::Value;

use super::{copy_in, weight, with_tensors};
use crate::support::{Model, Tensor, TestDir};

/// It is never edited. A release that fails these tests has changed the hash or the sketch.
const STORED: &str = "stored/fingerprint-1.json";
const SCHEMA: &str = include_str!("../../../docs/fingerprint.schema.json");

/// The folder that the stored fingerprint was made of. Its values come from a formula, and not from
/// a crate's generator, which may change.
fn save_stored_model(dir: &TestDir, folder: &str, scale: f32) {
    let ramp = |count: usize| -> Vec<f32> {
        let value = |index: usize| ((index * 7919 % 1009) as f32 - 500.0) / 1024.0 * scale;
        (0..count).map(value).collect()
    };
    let thirds: Vec<f64> = ramp(300)
        .iter()
        .map(|&value| f64::from(value) / 3.0)
        .collect();
    let diverged = Tensor::floats(&ramp(5000)).with_value(4500, f32::NAN);
    let model = Model::new()
        .with("matrix", Tensor::floats(&ramp(9000)).reshape(&[90, 100]))
        .with("small", Tensor::floats(&ramp(10)))
        .with("wide", Tensor::new(Dtype::F64, &thirds))
        .with("complex", Tensor::new(Dtype::C64, &ramp(20)).reshape(&[10]))
        .with("diverged", diverged.with_value(3, f32::INFINITY))
        .with("step", Tensor::new(Dtype::I64, &[(1_i64 << 60) + 1]))
        .with_metadata("format", "pt");
    dir.save(&format!("{folder}/model.safetensors"), &model);
    dir.write(&format!("{folder}/config.json"), r#"{"layers": 1}"#);
    let tokenizer = format!(r#"{{"model": {{"merges": [{}0]}}}}"#, "0, ".repeat(30_000));
    dir.write(&format!("{folder}/tokenizer.json"), tokenizer);
}

fn stored_and_model(scale: f32) -> TestDir {
    let dir = TestDir::new();
    copy_in(&dir, STORED, "stored");
    save_stored_model(&dir, "model", scale);
    dir
}

#[test]
fn the_stored_one_equals_its_model() {
    let dir = stored_and_model(1.0);

    dir.run("stored model --deny metadata").assert_success();
    assert_eq!(dir.run("fingerprint model").stdout, dir.read("stored"));
}

#[test]
fn the_stored_one_estimates_a_known_change() {
    let dir = stored_and_model(1.5);

    let report = dir.json("stored model");

    for name in ["matrix", "small", "wide", "complex", "diverged"] {
        let estimate = &report.tensor(name)["estimate"];
        assert!(estimate["low"].as_f64() < Some(0.5), "{name}");
        assert!(estimate["high"].as_f64() > Some(0.5), "{name}");
    }
}

#[test]
fn the_schema_is_current_and_the_stored_one_fits_it() {
    let dir = stored_and_model(1.0);
    let schema = serde_json::from_str(SCHEMA).unwrap();
    let stored = serde_json::from_str(&dir.read("stored")).unwrap();

    assert_eq!(dir.run("schema fingerprint").stdout, SCHEMA);
    jsonschema::validate(&schema, &stored).unwrap();
}

#[test]
fn what_git_editors_and_shells_do_to_it_does_no_harm() {
    let dir = stored_and_model(1.0);
    let text = dir.read("stored");
    let mut sorted: Value = serde_json::from_str(&text).unwrap();
    sorted.sort_all_objects();
    let with_mark = format!("\u{feff}{text}");
    let variants = [
        text.replace('\n', "\r\n").into_bytes(),
        format!("{sorted:#}").into_bytes(),
        // As `jq` prints whole numbers.
        text.replace(".0,", ",").into_bytes(),
        with_mark
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
        with_mark.into_bytes(),
    ];

    for variant in variants {
        dir.write("stored", variant);
        dir.run("stored model --deny metadata").assert_success();
    }
}

#[test]
fn a_damaged_one_is_refused_with_the_cause() {
    let dir = stored_and_model(1.0);
    let text = dir.read("stored");
    let small = text.lines().find(|line| line.contains("small")).unwrap();
    let damages = [
        (text[..text.len() / 2].to_owned(), "truncated"),
        (text.replace("fingerprint/1", "fingerprint/2"), "version 2"),
        (text.replace(small, ""), "checksum"),
        (text.replace("[90,100]", "[100,90]"), "checksum"),
        (text.replace(r#""pt""#, r#""tf""#), "checksum"),
        (text.replace(small, "<<<<<<< HEAD"), "edited"),
        (text.replace(r#""gguf""#, r#""new": 1, "gguf""#), "`new`"),
    ];

    for (damaged, cause) in damages {
        dir.write("stored", damaged);
        dir.run("stored model").assert_refused(&["stored", cause]);
    }
}

#[test]
fn one_in_the_place_of_the_weights_is_no_pass() {
    let dir = with_tensors(&weight(), &weight());
    dir.write("m/pytorch_model.bin", dir.read("a.fp"));
    dir.write("b.safetensors", dir.read("a.fp"));

    dir.run("a m")
        .assert_refused(&["pytorch_model.bin", "fingerprint"]);
    assert_eq!(dir.json("a b.safetensors").violations(), ["- malformed"]);
}
