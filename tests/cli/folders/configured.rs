//! A config that names its weights, by `transformers_weights`.

use serde_json::{Value, json};

use super::weights;
use crate::support::{Model, TestDir};

/// The folder `m`, with stale weights under the usual name, and a config that names `file`.
fn folder_naming(file: impl Into<Value>) -> TestDir {
    let dir = TestDir::new();
    dir.save("m/model.safetensors", &weights(0.0));
    let config = json!({"transformers_weights": file.into()});
    dir.write("m/config.json", config.to_string());
    dir
}

#[test]
fn the_named_file_is_read_and_not_the_usual_one() {
    let dir = folder_naming("tuned.safetensors");
    dir.save("m/tuned.safetensors", &weights(1.0));

    dir.run("m m/tuned.safetensors").assert_success();
    dir.run("m m/model.safetensors").assert_gate_failed();
}

#[test]
fn the_named_file_may_be_an_index() {
    let dir = folder_naming("model.safetensors.index.json");
    dir.save_sharded("m", &Model::llama(1), 2);
    dir.save("a", &Model::llama(1));

    dir.run("a m").assert_success();
}

#[test]
fn null_names_nothing() {
    let dir = folder_naming(Value::Null);

    dir.run("m m/model.safetensors").assert_success();
}

#[test]
fn a_named_file_that_is_missing_is_refused() {
    folder_naming("tuned.safetensors")
        .run("m m")
        .assert_refused(&["tuned.safetensors", "missing", "transformers_weights"]);
}

#[test]
fn what_is_no_file_of_the_folder_is_refused() {
    for value in [json!("../m/model.safetensors"), json!(""), json!(7)] {
        folder_naming(value)
            .run("m m")
            .assert_refused(&["config.json", "no file in its folder"]);
    }
}

#[test]
fn a_variant_that_the_loader_would_ignore_is_refused() {
    let dir = folder_naming("model.safetensors");
    dir.save("m/model.fp16.safetensors", &weights(1.0));

    dir.run("m m --variant fp16")
        .assert_refused(&["fp16", "transformers_weights"]);
}
