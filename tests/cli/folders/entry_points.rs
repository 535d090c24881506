//! The weights that count are those that a loader finds.

use std::fs;

use crate::support::{Model, TestDir, assert_contains, read_fixture};

#[test]
fn an_adapter_does_not_stand_for_the_model_beside_it() {
    let dir = TestDir::new();
    dir.write("m/pytorch_model.bin", read_fixture("formats/zip.bin"));
    for file in ["adapter_config.json", "adapter_model.safetensors"] {
        dir.write(
            &format!("m/{file}"),
            read_fixture(&format!("lora/bf16/adapter/{file}")),
        );
    }
    for model in ["base", "merged"] {
        dir.write(
            model,
            read_fixture(&format!("lora/bf16/{model}/model.safetensors")),
        );
    }

    dir.run("m m")
        .assert_refused(&["adapter_model.safetensors, pytorch_model.bin"]);
    dir.run("base merged --lora m --applied-within 0.05")
        .assert_success();
}

#[test]
fn a_usual_name_goes_before_an_index_of_another_name() {
    let dir = TestDir::new();
    for (side, weights) in [("a", "formats/zip.bin"), ("b", "formats/legacy.bin")] {
        dir.save_sharded(side, &Model::llama(1), 2);
        let index = |stem: &str| dir.path(&format!("{side}/{stem}.safetensors.index.json"));
        fs::rename(index("model"), index("consolidated")).unwrap();
        dir.write(&format!("{side}/pytorch_model.bin"), read_fixture(weights));
    }

    dir.run("a b").assert_gate_failed();
}

#[test]
fn a_whole_copy_needs_a_name_that_loaders_look_for() {
    let dir = TestDir::new();
    dir.save("single/model.safetensors", &Model::llama(1));
    dir.save("renamed/model(1).safetensors", &Model::llama(1));
    dir.save_sharded("sharded", &Model::llama(1), 2);
    dir.save_sharded("lost", &Model::llama(1), 2);
    fs::remove_file(dir.path("lost/model.safetensors.index.json")).unwrap();

    dir.run("single sharded --whole").assert_success();
    dir.save(
        "other/diffusion_pytorch_model.safetensors",
        &Model::llama(1),
    );
    dir.save("variant/model.final.safetensors", &Model::llama(1));
    dir.run("single variant --whole").assert_gate_failed();
    dir.run("single other --whole").assert_gate_failed();
    dir.run("single renamed --whole").assert_gate_failed();
    dir.save_sharded("misnamed", &Model::llama(1), 2);
    let index = |stem: &str| dir.path(&format!("misnamed/{stem}.safetensors.index.json"));
    fs::rename(index("model"), index("pytorch_model")).unwrap();
    dir.run("sharded misnamed --whole").assert_gate_failed();
    let outcome = dir.run("sharded lost --whole").assert_gate_failed();
    assert_contains(&outcome.stdout, "index.json: only in BEFORE");
}

#[test]
fn rarer_tokenizer_files_are_metadata_too() {
    for file in [
        "spm_char.model",
        "bpe.model",
        "target_vocab.json",
        "vocab.pkl",
    ] {
        let dir = TestDir::new();
        dir.save("a/model.safetensors", &Model::llama(1));
        dir.save("b/model.safetensors", &Model::llama(1));
        dir.write(&format!("a/{file}"), "x");

        dir.run("a b --deny metadata").assert_gate_failed();
    }
}

#[test]
fn a_model_does_not_stand_for_the_adapter_beside_it() {
    let dir = TestDir::new();
    dir.save("m/model.safetensors", &Model::llama(1));
    dir.save("m/model.fp16.safetensors", &Model::llama(1));
    dir.write("m/adapter_model.bin", read_fixture("formats/zip.bin"));

    dir.run("m m").assert_refused(&["adapter_model.bin"]);
    dir.run("m m --variant fp16")
        .assert_refused(&["adapter_model.bin"]);
}

#[test]
fn safetensors_under_torchs_usual_name_are_malformed() {
    let dir = TestDir::new();
    for name in ["pytorch_model.bin", "weights.bin"] {
        dir.save(name, &Model::llama(1));
    }

    assert_eq!(
        dir.json("weights.bin pytorch_model.bin").violations(),
        ["- malformed"]
    );
    dir.run("weights.bin weights.bin").assert_success();
}

#[test]
fn weights_under_the_names_of_two_libraries_are_ambiguous() {
    let named_by_config = r#"{"transformers_weights": "w.safetensors"}"#;
    for (first, second, config) in [
        ("model.safetensors", "diffusion_pytorch_model.bin", "{}"),
        ("adapter_model.safetensors", "model.fp16.safetensors", "{}"),
        (
            "w.safetensors",
            "adapter_model.safetensors",
            named_by_config,
        ),
    ] {
        let dir = TestDir::new();
        dir.save(&format!("m/{first}"), &Model::llama(1));
        dir.save(&format!("m/{second}"), &Model::llama(1));
        dir.write("m/config.json", config);

        dir.run("m m").assert_refused(&[first, second]);
    }
}

#[test]
fn an_index_that_adds_to_the_single_file_is_malformed() {
    let dir = TestDir::new();
    dir.save("m/model.safetensors", &super::weights(1.0));
    dir.save(
        "m/head.safetensors",
        &super::weights(1.0).renamed(|_| "head".into()),
    );
    let index = r#"{"weight_map": {"w": "model.safetensors", "head": "head.safetensors"}}"#;
    dir.write("m/model.safetensors.index.json", index);

    assert_eq!(dir.json("m m").violations(), ["- malformed"]);
}
