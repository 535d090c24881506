//! Checkpoints in several folders, which a manifest names.

use std::fs;

use serde_json::{Value, json};

use super::weights;
use crate::support::{TestDir, assert_contains, assert_empty};

const SIDES: [&str; 2] = ["a", "b"];

fn write_to_both(dir: &TestDir, file: &str, content: &Value) {
    for side in SIDES {
        dir.write(&format!("{side}/{file}"), content.to_string());
    }
}

/// Saves a model with its config in a folder of each side. Its one value differs between them.
fn save_changed(dir: &TestDir, folder: &str) {
    write_to_both(dir, &format!("{folder}/config.json"), &json!({}));
    dir.save(&format!("a/{folder}/model.safetensors"), &weights(1.0));
    dir.save(&format!("b/{folder}/model.safetensors"), &weights(2.0));
}

/// The pipelines `a` and `b`, with a VAE and a scheduler. Their index also lists `name`.
fn pipelines_listing(name: &str, class: &str) -> TestDir {
    let dir = TestDir::new();
    let index = json!({
        "_class_name": "Pipeline",
        "vae": ["diffusers", "AutoencoderKL"],
        "scheduler": ["diffusers", "DDIMScheduler"],
        "safety_checker": [null, null],
        name: ["diffusers", class],
    });
    write_to_both(&dir, "model_index.json", &index);
    write_to_both(&dir, "scheduler/scheduler_config.json", &json!({}));
    for side in SIDES {
        dir.save(&format!("{side}/vae/model.safetensors"), &weights(0.0));
    }
    dir
}

fn multi_controlnets() -> TestDir {
    let dir = pipelines_listing("net", "MultiControlNetModel");
    for folder in ["net", "net_1", "net_2", "net_4"] {
        save_changed(&dir, folder);
    }
    dir
}

const NETS_CHANGED: [&str; 3] = ["net/w changed", "net_1/w changed", "net_2/w changed"];

#[test]
fn every_controlnet_that_is_loaded_is_compared() {
    let report = multi_controlnets().json("a b");

    assert_eq!(report.violations(), NETS_CHANGED);
    assert_eq!(
        report["notes"][0],
        "passed over in a: net_4/model.safetensors"
    );
}

#[test]
fn a_component_without_its_weights_is_refused() {
    for left in [
        None,
        Some("README.md"),
        Some("config.json"),
        Some("tokenizer_config.json"),
    ] {
        let dir = pipelines_listing("unet", "UNet2DConditionModel");
        if let Some(file) = left {
            dir.write(&format!("a/unet/{file}"), "{}");
        }

        dir.run("a a --allow malformed")
            .assert_refused(&["unet", "missing"]);
    }
}

#[test]
fn a_model_that_is_called_a_tokenizer_needs_weights() {
    let dir = pipelines_listing("audio_tokenizer", "AudioTokenizer");
    dir.write("a/audio_tokenizer/config.json", "{}");

    dir.run("a a")
        .assert_refused(&["audio_tokenizer", "missing"]);
}

#[test]
fn a_missing_tokenizer_is_malformed() {
    let dir = pipelines_listing("tokenizer", "CLIPTokenizer");

    assert_eq!(dir.json("a b").violations(), ["- malformed"]);
    dir.run("a b --allow malformed").assert_success();
}

#[test]
fn the_config_of_a_scheduler_is_metadata() {
    let dir = pipelines_listing("scheduler", "DDIMScheduler");
    dir.write("b/scheduler/scheduler_config.json", r#"{"steps": 2}"#);

    let report = dir.json("a b");

    assert_empty(&report.violations());
    assert_eq!(
        report["metadata"][0]["key"],
        "scheduler/scheduler_config.json"
    );
}

/// The sentence transformers `a` and `b`, with equal weights at the top, pooling, and one more module.
fn sentence_transformers_listing(path: &str, class: &str) -> TestDir {
    let dir = TestDir::new();
    let modules = json!([
        {"path": "", "type": "sentence_transformers.models.Transformer"},
        {"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"},
        {"path": path, "type": format!("sentence_transformers.models.{class}")},
        {"path": "3_Normalize", "type": "sentence_transformers.models.Normalize"},
    ]);
    write_to_both(&dir, "modules.json", &modules);
    write_to_both(&dir, "1_Pooling/config.json", &json!({}));
    for side in SIDES {
        dir.save(&format!("{side}/model.safetensors"), &weights(0.0));
    }
    dir
}

#[test]
fn a_module_with_weights_is_compared_whatever_its_class() {
    for class in ["Dense", "Pooling", "Custom"] {
        let dir = sentence_transformers_listing("2_X", class);
        save_changed(&dir, "2_X");

        let report = dir.json("a b");

        assert_eq!(report.counts(), "1 changed, 1 unchanged", "{class}");
        assert_eq!(report.violations(), ["2_X/w changed"], "{class}");
        assert_empty(report.list("notes"));
    }
}

#[test]
fn the_modules_of_a_router_are_compared() {
    for config in ["router_config.json", "config.json"] {
        let dir = sentence_transformers_listing("2_Router", "Router");
        let types = json!({"types": {"query": "models.Dense", "": "models.Router"}});
        write_to_both(&dir, &format!("2_Router/{config}"), &types);
        save_changed(&dir, "2_Router/query");

        assert_eq!(
            dir.json("a b").violations(),
            ["2_Router/query/w changed"],
            "{config}"
        );
    }
}

#[test]
fn the_transformer_may_have_a_folder_of_its_own() {
    let dir = TestDir::new();
    let modules = json!([{"path": "0_Transformer", "type": "models.Transformer"}]);
    write_to_both(&dir, "modules.json", &modules);
    save_changed(&dir, "0_Transformer");

    assert_eq!(dir.json("a b").violations(), ["0_Transformer/w changed"]);
}

#[test]
fn a_module_without_its_weights_is_refused() {
    sentence_transformers_listing("2_Dense", "Dense")
        .run("a b")
        .assert_refused(&["2_Dense", "missing", "modules.json"]);
}

#[test]
fn the_weights_of_a_module_do_not_stand_in_for_those_at_the_top() {
    let dir = sentence_transformers_listing("2_Dense", "Dense");
    save_changed(&dir, "2_Dense");
    fs::remove_file(dir.path("a/model.safetensors")).unwrap();

    dir.run("a a").assert_refused(&["missing", "modules.json"]);
}

#[test]
fn a_module_of_an_unknown_class_does_not_pass_without_weights() {
    let dir = sentence_transformers_listing("2_Custom", "Custom");
    dir.write("a/2_Custom/config.json", "{}");

    assert_contains(&dir.run("a a").assert_gate_failed().stdout, "2_Custom");
    dir.run("a a --allow malformed").assert_success();
}

#[test]
fn a_module_outside_the_folder_is_refused() {
    sentence_transformers_listing("../b", "Dense")
        .run("a b")
        .assert_refused(&["modules.json", "outside its folder"]);
}

#[test]
fn a_damaged_list_of_modules_is_refused() {
    for text in ["[{", "{}", r#"[{"type": "Dense"}]"#] {
        let dir = sentence_transformers_listing("", "Normalize");
        dir.write("a/modules.json", text);

        dir.run("a b").assert_refused(&["modules.json"]);
    }
}

#[cfg(unix)]
#[test]
fn a_router_that_holds_itself_is_refused() {
    let dir = sentence_transformers_listing("r", "Router");
    let types = json!({"types": {"x": "Router", "y": "Router"}});
    dir.write("a/r/router_config.json", types.to_string());
    for link in ["a/r/x", "a/r/y"] {
        std::os::unix::fs::symlink(".", dir.path(link)).unwrap();
    }

    dir.run("a a").assert_refused(&["limit"]);
}

#[cfg(feature = "remote")]
#[test]
fn components_are_found_without_a_listing() {
    let dir = multi_controlnets();
    let server = super::serve(&dir);

    let report = dir.json(&format!("a {}/b/ --deny metadata", server.url));

    assert_eq!(report.violations(), NETS_CHANGED);
}

#[cfg(feature = "remote")]
#[test]
fn a_component_that_a_server_withholds_is_refused() {
    let dir = pipelines_listing("unet", "UNet2DConditionModel");
    let server = super::serve(&dir);

    dir.run(&format!("{0}/a/ {0}/b/", server.url))
        .assert_refused(&["unet", "withheld"]);
}
