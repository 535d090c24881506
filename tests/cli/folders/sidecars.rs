//! Configs, tokenizers and chat templates are metadata.

use serde_json::{Map, Value, json};

use super::weights;
use crate::support::{TestDir, assert_contains, assert_lacks};

/// The folders `a` and `b`, with equal weights, and a file that each has its own content for.
fn folders_with(file: &str, before: impl AsRef<[u8]>, after: impl AsRef<[u8]>) -> TestDir {
    let dir = TestDir::new();
    dir.save("a/model.safetensors", &weights(1.0));
    dir.save("b/model.safetensors", &weights(1.0));
    dir.write(&format!("a/{file}"), before);
    dir.write(&format!("b/{file}"), after);
    dir
}

/// The one change in the metadata of a run, which has to fail only if metadata is denied.
#[track_caller]
fn only_change(dir: &TestDir, sources: &str) -> Value {
    dir.run(sources).assert_success();
    let report = dir.json(&format!("{sources} --deny metadata"));
    assert_eq!(report.violations(), ["- metadata"]);
    let [change] = report.list("metadata") else {
        panic!("expected one change, found {}", report["metadata"]);
    };
    assert_ne!(change["before"], change["after"]);
    change.clone()
}

#[test]
fn each_is_compared_under_its_name() {
    for file in [
        "tokenizer.json",
        "tokenizer.model.v3",
        "merges.txt",
        "qwen.tiktoken",
        "generation_config.json",
        "adapter_config.json",
        "chat_template.jinja",
        "additional_chat_templates/tools.jinja",
    ] {
        let dir = folders_with(file, "[1]", "[2]");

        let expected = json!({"key": file, "before": "[1]", "after": "[2]"});
        assert_eq!(only_change(&dir, "a b"), expected);
    }
}

#[test]
fn what_no_loader_reads_is_not_metadata() {
    for file in ["README.md", "trainer_state.json"] {
        let dir = folders_with(file, "[1]", "[2]");

        dir.run("a b --deny metadata").assert_success();
    }
}

#[test]
fn spacing_counts_in_a_template_that_looks_like_json() {
    let dir = folders_with("chat_template.jinja", r#"["{{ x }}"]"#, r#"[ "{{ x }}"]"#);

    only_change(&dir, "a b");
}

#[test]
fn bytes_that_decode_alike_still_differ() {
    only_change(&folders_with("spiece.model", [0xf8], [0xf9]), "a b");
    only_change(&folders_with("vocab.txt", "a", "\u{feff}a"), "a b");
    only_change(
        &folders_with("vocab.json", b"[\"\xf8\"]", b"[\"\xf9\"]"),
        "a b",
    );
}

/// A tokenizer of about 200 KB.
fn large_tokenizer() -> Value {
    let vocab: Map<String, Value> = (0..10_000)
        .map(|id| (format!("t{id}"), id.into()))
        .collect();
    let merges: Vec<String> = (0..10_000).map(|id| format!("t {id}")).collect();
    json!({"normalizer": null, "model": {"type": "BPE", "vocab": vocab, "merges": merges}})
}

#[test]
fn a_large_file_is_summarized_by_its_parts() {
    let before = large_tokenizer();
    let mut after = before.clone();
    after["model"]["vocab"]["t5000"] = 5001.into();
    let dir = folders_with("tokenizer.json", before.to_string(), after.to_string());

    assert!(only_change(&dir, "a b").to_string().len() < 1000);
    let screen = dir.run("a b").stdout;
    assert_contains(&screen, r#""vocab": "10000 keys, hash"#);
    assert_lacks(&screen, "t5000");
}

#[test]
fn a_large_file_on_one_side_is_summarized() {
    let dir = folders_with("config.json", "{}", "{}");
    dir.write("b/tokenizer.json", large_tokenizer().to_string());

    assert!(only_change(&dir, "a b").to_string().len() < 1000);
}

#[test]
fn the_spacing_of_a_large_file_is_no_difference() {
    let tokenizer = large_tokenizer();
    let dir = folders_with(
        "tokenizer.json",
        tokenizer.to_string(),
        format!("{tokenizer:#}"),
    );

    dir.run("a b --deny metadata").assert_success();
}

#[test]
fn a_file_that_cannot_be_read_is_not_the_same() {
    let dir = folders_with("tokenizer.model", "", "");
    let file = std::fs::File::create(dir.path("a/tokenizer.model")).unwrap();
    file.set_len(100_000_001).unwrap();

    let report = dir.json("a a --deny metadata");

    assert_eq!(report.violations(), ["- metadata"]);
    assert_contains(&report["metadata"].to_string(), "not read");
}

#[cfg(feature = "remote")]
#[test]
fn usual_names_are_found_without_a_listing() {
    let tokenizer = large_tokenizer().to_string();
    let dir = folders_with(
        "tokenizer.json",
        &tokenizer,
        tokenizer.replace("t9999", "t999x"),
    );
    let server = super::serve(&dir);

    dir.run(&format!("b {}/b/ --deny metadata", server.url))
        .assert_success();
    only_change(&dir, &format!("a {}/b/", server.url));
}
