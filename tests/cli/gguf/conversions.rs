//! What llama.cpp's converter writes equals its source, and no other model.

use std::fs;

use safetensors::SafeTensors;
use stdiff::{Checkpoint, Options, Status};

use super::file::{Gguf, Value};
use crate::support::{
    Model, Tensor, TestDir, assert_contains, fixture_cases, fixture_path, read_fixture,
};

const FOLDER: &str = "gguf/conversions";

/// `a` is a case's source, and `b` its conversion.
fn copy_of(case: &str) -> TestDir {
    let dir = TestDir::new();
    for entry in fixture_path(&format!("{FOLDER}/{case}/source"))
        .read_dir()
        .unwrap()
    {
        let entry = entry.unwrap();
        let name = entry.file_name().into_string().unwrap();
        dir.write(&format!("a/{name}"), fs::read(entry.path()).unwrap());
    }
    dir.write("b", read_fixture(&format!("{FOLDER}/{case}/model.gguf")));
    dir
}

#[track_caller]
fn edit(dir: &TestDir, path: &str, from: &str, to: &str) {
    let text = dir.read(path);
    assert_contains(&text, from);
    dir.write(path, text.replace(from, to));
}

#[test]
fn each_conversion_equals_its_source_on_either_side() {
    let dir = TestDir::in_fixtures(FOLDER);
    for case in fixture_cases(FOLDER) {
        dir.run(&format!("{case}/source {case}/model.gguf --allow retyped"))
            .assert_success();
        dir.run(&format!("{case}/model.gguf {case}/source --allow retyped"))
            .assert_success();
    }
}

#[test]
fn a_change_to_any_tensor_of_the_source_is_seen() {
    for case in fixture_cases(FOLDER) {
        let mut file = read_fixture(&format!("{FOLDER}/{case}/source/model.safetensors"));
        let (header_len, header) = SafeTensors::read_metadata(&file).unwrap();
        let data = &mut file[size_of::<u64>() + header_len..];
        for info in header.tensors().values() {
            // The sign of the first element.
            data[info.data_offsets.0 + info.dtype.bitsize() / 8 - 1] ^= 0x80;
        }
        let source = Checkpoint::from_bytes("source", file).unwrap();
        let gguf = Checkpoint::open(fixture_path(&format!("{FOLDER}/{case}/model.gguf"))).unwrap();

        let report = stdiff::compare(&source, &gguf, &Options::default()).unwrap();

        let deltas = report
            .diff
            .tensors
            .iter()
            .filter(|tensor| tensor.status != Status::Added);
        let changed: Vec<u64> = deltas
            .map(|tensor| tensor.delta.as_ref().unwrap().changed)
            .collect();
        assert_eq!(changed, vec![1; header.tensors().len()], "{case}");
    }
}

#[test]
fn each_expert_has_a_row_of_its_own() {
    let report = copy_of("mixtral").json("a b");

    assert_eq!(
        report.tensor("blk.0.ffn_up_exps.2.weight")["before"]["name"],
        "model.layers.0.block_sparse_moe.experts.2.w3.weight"
    );
}

#[test]
fn an_absurd_number_of_experts_is_refused() {
    let dir = copy_of("mixtral");
    let stack = Tensor::floats(&[]).reshape(&[1 << 40, 0, 1]);
    dir.write(
        "b",
        Gguf::of("llama")
            .with("blk.0.ffn_up_exps.weight", &stack)
            .to_bytes(),
    );

    dir.run("a b")
        .assert_refused(&["ffn_up_exps", "past the limit"]);
}

#[test]
fn rope_tables_are_checked_against_the_config() {
    let llama = copy_of("llama3-rope");
    edit(&llama, "a/config.json", "500000.0", "500100.0");
    assert_eq!(
        llama.json("a b").violations(),
        ["rope_freqs.weight changed"]
    );

    let phi = copy_of("phi3");
    edit(&phi, "a/config.json", "2.3", "2.4");
    assert_eq!(
        phi.json("a b").violations(),
        ["rope_factors_long.weight changed"]
    );
}

#[test]
fn without_a_config_a_rope_table_is_added() {
    let dir = copy_of("llama3-rope");
    dir.run("a/model.safetensors b").assert_success();

    fs::remove_file(dir.path("a/config.json")).unwrap();
    assert_eq!(dir.json("a b").violations(), ["rope_freqs.weight added"]);
}

#[test]
fn the_heads_of_linear_attention_are_checked_against_the_config() {
    let dir = copy_of("qwen35");
    let setting = "\"linear_num_key_heads\": ";
    edit(
        &dir,
        "a/config.json",
        &format!("{setting}2"),
        &format!("{setting}3"),
    );

    let report = dir.json("a b");

    assert_eq!(
        report.tensor("blk.0.ssm_out.weight")["status"],
        "not_compared"
    );
}

#[test]
fn a_gguf_that_lacks_the_rope_table_of_the_config_fails() {
    let dir = copy_of("llama-backbone");
    edit(&dir, "a/config.json", "\"default\"", "\"llama3\"");

    assert_eq!(dir.json("a b").violations(), ["rope_freqs.weight removed"]);
}

#[test]
fn cut_embedding_rows_are_named_and_pass_only_if_no_token_has_them() {
    let dir = copy_of("gemma3");
    assert_contains(&dir.json("a b")["notes"].to_string(), "rows 4 to 5");

    edit(&dir, "a/tokenizer.json", "\"id\": 3", "\"id\": 4");
    for source in ["a", "a/model.safetensors"] {
        let report = dir.json(&format!("{source} b"));
        assert_eq!(report.violations(), ["token_embd.weight reshaped"]);
    }
}

#[test]
fn inv_freq_is_set_aside_with_a_note() {
    let tensor = Tensor::floats(&[1.0, 2.0]);
    let source = Model::new().with("model.norm.weight", tensor.clone()).with(
        "model.layers.0.self_attn.rotary_emb.inv_freq",
        tensor.clone(),
    );
    let dir = TestDir::new();
    dir.save("a", &source);
    dir.write(
        "b",
        Gguf::of("llama")
            .with("output_norm.weight", &tensor)
            .to_bytes(),
    );

    for args in ["a b", "b a"] {
        assert_contains(&dir.run(args).assert_success().stdout, "inv_freq");
    }
}

#[test]
fn an_f16_norm_may_also_have_been_raised_in_f32() {
    let norm = Tensor::floats(&[1.0 / 4096.0]);
    let dir = TestDir::new();
    let source = Model::new().with("model.norm.weight", norm.clone());
    dir.save("a", &source.cast(safetensors::Dtype::F16));
    let raised = norm.map(|value| value + 1.0);
    dir.write(
        "b",
        Gguf::of("gemma2")
            .with("output_norm.weight", &raised)
            .to_bytes(),
    );

    dir.run("a b --allow retyped").assert_success();
}

#[test]
fn rows_that_do_not_fit_the_head_count_are_not_compared() {
    let query = Tensor::random(0, &[8, 2]);
    let dir = TestDir::new();
    dir.save(
        "a",
        &Model::new().with("model.layers.0.self_attn.q_proj.weight", query.clone()),
    );
    for heads in [Value::U32(0), Value::U32(3), Value::Text("many")] {
        let file = Gguf::of("llama")
            .with_key("llama.attention.head_count", heads)
            .with("blk.0.attn_q.weight", &query);
        dir.write("b", file.to_bytes());

        assert_eq!(
            dir.json("a b").violations(),
            ["blk.0.attn_q.weight not-compared"]
        );
    }
}
