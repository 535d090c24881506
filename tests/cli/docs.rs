//! The documentation is true: the README's output, the recipes, the man page and the completions.

use std::path::Path;
use std::process::Command;

use safetensors::Dtype;

use crate::support::{Model, Tensor, TestDir, read_fixture};

const README: &str = include_str!("../../README.md");
const RECIPES: &str = include_str!("../../docs/recipes.md");

/// The contents of a Markdown page's fenced blocks in one language.
fn code_blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let first_line = format!("{language}\n");
    let fenced = page.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|block| block.strip_prefix(&first_line))
        .collect()
}

#[test]
fn the_readme_shows_what_the_demo_prints() {
    // `cargo test` builds the examples, next to the binary.
    let binary = Path::new(env!("CARGO_BIN_EXE_stdiff"));
    let demo = binary.with_file_name("examples").join("demo");

    let output = Command::new(demo)
        .output()
        .expect("run all of `cargo test`");

    let printed = String::from_utf8(output.stdout).unwrap();
    assert_eq!(code_blocks(README, "text")[0], printed);
}

#[test]
fn every_recipe_passes_a_good_checkpoint() {
    let dir = recipe_inputs();
    for (path, model) in good_models() {
        dir.save(path, &model);
    }
    dir.write("model.safetensors", read_fixture("formats/zip.safetensors"));
    let merged = read_fixture("lora/bf16/merged/model.safetensors");
    dir.write("merged/model.safetensors", merged);

    for args in recipes() {
        dir.run(&args).assert_success();
    }
}

#[test]
fn every_recipe_fails_a_bad_checkpoint() {
    let dir = recipe_inputs();
    for (path, model) in good_models() {
        dir.save(path, &model.tuned(0.5));
    }
    let another_model = read_fixture("formats/legacy.safetensors");
    dir.write("model.safetensors", another_model);
    let never_merged = read_fixture("lora/bf16/base/model.safetensors");
    dir.write("merged/model.safetensors", never_merged);

    for args in recipes() {
        dir.run(&args).assert_gate_failed();
    }
}

/// The arguments of each command on the page, without the quotes that a shell would remove.
fn recipes() -> Vec<String> {
    let mut recipes = Vec::new();
    for block in code_blocks(RECIPES, "sh") {
        for command in block.lines() {
            let args = command.strip_prefix("stdiff ").unwrap();
            recipes.push(args.replace('\'', ""));
        }
    }
    assert_eq!(recipes.len(), 6, "{recipes:#?}");
    recipes
}

/// All that the recipes read, apart from the checkpoints that they check.
fn recipe_inputs() -> TestDir {
    let dir = TestDir::new();
    dir.save("base/model.safetensors", &Model::llama(2));
    dir.write("pytorch_model.bin", read_fixture("formats/zip.bin"));
    let llm = read_fixture("lora/bf16/base/model.safetensors");
    dir.write("llm/model.safetensors", llm);
    for file in [
        "adapter/adapter_config.json",
        "adapter/adapter_model.safetensors",
    ] {
        dir.write(file, read_fixture(&format!("lora/bf16/{file}")));
    }
    dir.write("stdiff.toml", code_blocks(RECIPES, "toml")[0]);
    dir
}

/// The models that the recipes compare with `base`, each with its path.
fn good_models() -> [(&'static str, Model); 3] {
    let base = Model::llama(2);
    let frozen = "model.embed_tokens.weight";
    let classifier = Tensor::random(77, &[2, 16]);

    let bf16 = base.clone().cast(Dtype::BF16);
    let tuned = base.clone().tuned(0.01).with(frozen, base[frozen].clone());
    let probe = base.with("classifier.weight", classifier);
    [
        ("bf16/model.safetensors", bf16),
        ("tuned/model.safetensors", tuned),
        ("probe/model.safetensors", probe),
    ]
}

#[test]
fn completions_and_the_man_page_know_the_flags() {
    for command in ["completions bash", "completions zsh", "man"] {
        let text = TestDir::new().run(command).assert_success().stdout;

        // A man page puts a backslash before each hyphen.
        let unescaped = text.replace('\\', "");
        assert!(unescaped.contains("--max-rel-l2"), "{command}");
    }
}
