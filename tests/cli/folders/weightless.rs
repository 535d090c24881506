//! Components that have no weights, and models that are named like them.

use serde_json::json;

use super::weights;
use crate::support::{TestDir, assert_contains};

/// The pipeline `m`, with a VAE and one more component, whose folder has `files`.
fn pipeline(name: &str, class: &str, files: &[&str]) -> TestDir {
    let dir = TestDir::new();
    let index = json!({"vae": ["diffusers", "AutoencoderKL"], name: ["transformers", class]});
    dir.write("m/model_index.json", index.to_string());
    dir.save("m/vae/model.safetensors", &weights(0.0));
    for file in files {
        dir.write(&format!("m/{name}/{file}"), "{}");
    }
    dir
}

#[test]
fn a_tokenizer_needs_its_vocabulary_or_its_config() {
    for files in [
        &["tokenizer_config.json"][..],
        &["vocab.json", "merges.txt"],
        &["config.json", "spiece.model"],
    ] {
        let dir = pipeline("tokenizer", "T5Tokenizer", files);

        dir.run("m m").assert_success();
    }
}

#[test]
fn a_tokenizer_that_goes_by_bytes_needs_no_vocabulary() {
    let files = ["config.json", "tokenizer_config.json"];
    let dir = pipeline("tokenizer", "ByT5Tokenizer", &files);

    dir.run("m m").assert_success();
}

#[test]
fn another_sidecar_does_not_stand_in_for_a_component() {
    for class in ["CLIPTokenizer", "DDIMScheduler", "CLIPImageProcessor"] {
        for file in ["special_tokens_map.json", "generation_config.json"] {
            let outcome = pipeline("part", class, &[file]).run("m m");

            assert_contains(&outcome.assert_gate_failed().stdout, "is missing");
        }
    }
}

#[test]
fn a_model_needs_weights_whatever_lies_beside_its_config() {
    for class in ["AudioTokenizer", "SpeechTokenizerModel", "Codec"] {
        for file in ["preprocessor_config.json", "tokenizer_config.json"] {
            let dir = pipeline("audio_tokenizer", class, &["config.json", file]);

            dir.run("m m --allow malformed")
                .assert_refused(&["audio_tokenizer", "weights are missing"]);
        }
    }
}

#[test]
fn the_name_of_its_folder_does_not_excuse_a_model() {
    pipeline(
        "feature_extractor",
        "Dinov2Model",
        &["preprocessor_config.json"],
    )
    .run("m m")
    .assert_refused(&["weights are missing"]);
}

#[test]
fn a_config_that_names_the_class_shows_a_model() {
    let class = "DepthFeatureExtractor";
    let dir = pipeline("depth", class, &["config.json", "preprocessor_config.json"]);
    dir.run("m m").assert_success();

    for config in [
        json!({"_class_name": class}),
        json!({"architectures": [class]}),
    ] {
        dir.write("m/depth/config.json", config.to_string());

        dir.run("m m").assert_refused(&["weights are missing"]);
    }
}
