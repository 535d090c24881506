//! What a GGUF says of itself is checked against the other side's config, or is named as unchecked.

use serde_json::{Value as Json, json};

use super::file::{Gguf, Value};
use crate::support::{Model, Tensor, TestDir, assert_contains, assert_empty};

const NORM: &str = "model.norm.weight";
const QUERY: &str = "model.layers.0.self_attn.q_proj.weight";
/// The two ways to give the source.
const SOURCES: [&str; 2] = ["a", "a/model.safetensors"];

/// `a` is a folder with the `source` and its `config`, and `b` is the GGUF.
fn conversion(source: &Model, config: &Json, file: &Gguf) -> TestDir {
    let dir = TestDir::new();
    dir.save("a/model.safetensors", source);
    dir.write("a/config.json", config.to_string());
    dir.write("b", file.to_bytes());
    dir
}

fn norm() -> Tensor {
    Tensor::floats(&[0.5, 0.25])
}

/// A model of one norm, which a GGUF of `architecture` has unchanged.
fn copied_norm(architecture: &'static str, config: &Json) -> TestDir {
    let file = Gguf::of(architecture).with("output_norm.weight", &norm());
    conversion(&Model::new().with(NORM, norm()), config, &file)
}

/// A Llama with two heads, which the converter took to have `heads`.
fn converted_with_heads(heads: usize) -> TestDir {
    let query = Tensor::random(0, &[8, 2]);
    let halves = query.clone().reshape(&[heads, 2, 4 / heads, 2]);
    let interleaved = halves.permuted(&[0, 2, 1, 3]).reshape(&[8, 2]);
    let file = Gguf::of("llama")
        .with_key("llama.attention.head_count", Value::U32(heads as u32))
        .with("blk.0.attn_q.weight", &interleaved)
        .with("blk.0.attn_k.weight", &interleaved);
    let source = Model::new()
        .with(QUERY, query.clone())
        .with(&QUERY.replace("q_proj", "k_proj"), query);
    let config = json!({"text_config": {"model_type": "llama", "num_attention_heads": 2}});
    conversion(&source, &config, &file)
}

#[test]
fn rows_that_were_permuted_by_the_wrong_head_count_fail() {
    let right = converted_with_heads(2);
    assert_empty(right.json("a b").list("notes"));
    right.run("a b").assert_success();

    let wrong = converted_with_heads(1);
    for args in ["a b", "a/model.safetensors b"] {
        assert_eq!(
            wrong.json(args).violations(),
            [
                "blk.0.attn_k.weight not-compared",
                "blk.0.attn_q.weight not-compared"
            ]
        );
    }
    let screen = wrong.run("b a").assert_gate_failed().stdout;
    assert_contains(&screen, "num_attention_heads");
}

#[test]
fn a_gemma_that_was_converted_as_a_llama_fails() {
    let dir = copied_norm("llama", &json!({"model_type": "gemma"}));

    for source in SOURCES {
        let report = dir.json(&format!("{source} b"));
        assert_eq!(report.violations(), ["output_norm.weight not-compared"]);
    }
}

#[test]
fn what_no_config_confirms_is_named() {
    let dir = converted_with_heads(2);
    std::fs::remove_file(dir.path("a/config.json")).unwrap();

    for source in SOURCES {
        let screen = dir.run(&format!("{source} b")).assert_success().stdout;
        for unchecked in ["model_type", "num_attention_heads", "rope_freqs.weight"] {
            assert_contains(&screen, unchecked);
        }
    }
}

#[test]
fn a_missing_rope_table_fails_even_if_the_config_does_not_give_its_values() {
    let cases = [
        ("llama", json!({"rope_type": "llama3"}), "rope_freqs"),
        (
            "llama",
            json!({"rope_type": "llama3", "factor": "8"}),
            "rope_freqs",
        ),
        ("phi3", json!({"type": "longrope"}), "rope_factors_long"),
        ("phi3", json!({"long_factor": [1.0]}), "rope_factors_short"),
    ];
    for (architecture, scaling, table) in cases {
        let overridden = json!({"rope_type": "default"});
        let config = json!({"head_dim": 4, "rope_scaling": scaling, "rope_parameters": overridden});
        let dir = copied_norm(architecture, &config);

        for source in SOURCES {
            let violations = dir.json(&format!("{source} b")).violations();
            let expected = format!("{table}.weight removed");
            assert!(violations.contains(&expected), "{config}: {violations:?}");
        }
    }
}

#[test]
fn an_invalid_config_is_refused() {
    let dir = copied_norm("llama", &json!({}));

    for text in ["{\"rope_scaling\": ", "[]"] {
        dir.write("a/config.json", text);
        for source in SOURCES {
            dir.run(&format!("{source} b"))
                .assert_refused(&["config.json"]);
        }
    }
}

#[test]
fn a_tensor_that_the_converter_changes_does_not_pass_under_its_own_name() {
    for (architecture, name) in [("gemma2", NORM), ("llama", QUERY)] {
        let file = Gguf::of(architecture).with(name, &norm());
        let dir = conversion(&Model::new().with(name, norm()), &json!({}), &file);

        for args in ["a b", "b a"] {
            let violations = dir.json(args).violations();
            assert_eq!(violations, [format!("{name} not-compared")]);
        }
        dir.run("a b --raw").assert_success();
    }
}

#[test]
fn other_tensors_pass_under_their_own_names_only_if_all_have_them() {
    let source = Model::new().with(NORM, norm());
    let file = Gguf::of("qwen2").with(NORM, &norm());
    conversion(&source, &json!({}), &file)
        .run("a b")
        .assert_success();

    let source = source.with(QUERY, norm());
    let mixed = file.with("blk.0.attn_q.weight", &norm());
    let report = conversion(&source, &json!({}), &mixed).json("a b");
    assert_eq!(report.violations(), [format!("{NORM} not-compared")]);
}
