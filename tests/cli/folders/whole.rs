//! `--whole` compares every file of two folders.

use std::fs;

use super::weights;
use crate::support::{Model, TestDir, read_fixture};

/// The folders `a` and `b`, with the same model in two shard layouts.
fn folders() -> TestDir {
    let dir = TestDir::new();
    dir.save("a/model.safetensors", &Model::llama(1));
    dir.save_sharded("b", &Model::llama(1), 2);
    dir
}

fn folders_with(path: &str, before: impl AsRef<[u8]>, after: impl AsRef<[u8]>) -> TestDir {
    let dir = folders();
    dir.write(&format!("a/{path}"), before);
    dir.write(&format!("b/{path}"), after);
    dir
}

/// Asserts the one violation, under a tolerance that is not to bear on it.
#[track_caller]
fn assert_differs(dir: &TestDir, detail: &str) {
    let report = dir.json("a b --whole --atol 100");

    assert_eq!(report.violations(), ["- file"]);
    assert_eq!(report["gate"]["violations"].as_array().unwrap().len(), 1);
    assert_eq!(report["gate"]["violations"][0]["detail"], detail);
}

#[test]
fn a_pass_counts_the_files_and_passes_none_over() {
    let dir = folders_with("onnx/model.onnx", "graph", "graph");

    let report = dir.json("a b --whole");

    assert_eq!(report["other_files"], 1);
    assert!(report.list("notes").is_empty());
    for format in ["text", "markdown"] {
        let outcome = dir.run(&format!("a b --whole --format {format}"));
        let text = outcome.assert_success().stdout;
        assert!(text.contains("and 1 other file checked"), "{text}");
    }
}

#[test]
fn any_other_file_goes_by_its_bytes() {
    for path in ["x/y/code.py", "config.json", ".env", ".cache/x", "x.bin"] {
        let dir = folders_with(path, "{} ", "{}\n");

        dir.run("a b").assert_success();
        let detail = format!("{path}: its bytes differ, first at offset 2");
        assert_differs(&dir, &detail);
    }
}

#[test]
fn a_long_file_is_read_to_its_end() {
    let before = vec![0; 2_500_000];
    let mut after = before.clone();
    after[2_499_999] = 1;

    let dir = folders_with("data", before, after);

    assert_differs(&dir, "data: its bytes differ, first at offset 2499999");
}

#[test]
fn a_file_on_one_side_is_named_in_every_report() {
    let dir = folders();
    dir.write("b/extra/empty", "");

    assert_differs(&dir, "extra/empty: only in AFTER");
    for format in ["text", "markdown", "junit", "html"] {
        let outcome = dir.run(&format!("b a --whole --format {format}"));
        let text = outcome.assert_gate_failed().stdout;
        assert!(text.contains("extra/empty: only in BEFORE"), "{text}");
    }
}

#[test]
fn a_brief_report_counts_the_files_that_it_does_not_name() {
    let dir = folders();
    for number in 10..35 {
        dir.write(&format!("b/logs/{number}"), "");
    }

    let brief = dir.run("a b --whole").assert_gate_failed().stdout;
    let all = dir.run("a b --whole --all").assert_gate_failed().stdout;

    assert!(brief.contains("5 more files"), "{brief}");
    assert!(brief.contains("in 25 of 25 other files"), "{brief}");
    assert_eq!(all.matches("only in AFTER").count(), 25);
}

#[test]
fn the_own_weights_stay_with_the_tolerances() {
    let dir = folders();
    dir.save("a/model.safetensors", &Model::llama(1).tuned(0.01));

    dir.run("a b --whole --max-rel-l2 5%").assert_success();
    dir.run("a b --whole").assert_gate_failed();
}

#[test]
fn other_weights_go_by_their_tensors_and_metadata() {
    let before = weights(1.0).to_bytes();
    let with_after = |after: Model| folders_with("ema/w.bin", &before, after.to_bytes());

    let changed = with_after(weights(2.0));
    assert_differs(&changed, "ema/w.bin: its tensors differ: w (changed)");
    let annotated = with_after(weights(1.0).with_metadata("lr", "1"));
    assert_differs(&annotated, "ema/w.bin: its metadata differs: lr");
}

#[test]
fn other_weights_that_are_stored_differently_are_the_same() {
    let stored = read_fixture("formats/zip.bin");
    let deflated = read_fixture("formats/deflated.bin");

    let dir = folders_with("old/w.bin", stored, deflated);

    dir.run("a b --whole").assert_success();
}

#[test]
fn bytes_after_the_tensors_are_a_difference() {
    let with_tail = |tail: u8| [weights(1.0).to_bytes(), vec![tail]].concat();
    let offset = weights(1.0).to_bytes().len();

    let dir = folders_with("x/w.bin", with_tail(0), with_tail(1));

    let detail = format!("x/w.bin: its bytes differ, first at offset {offset}");
    assert_differs(&dir, &detail);
}

#[test]
fn a_stale_file_is_compared_with_the_weights_of_its_name() {
    let dir = TestDir::new();
    dir.write("a/pytorch_model.bin", read_fixture("formats/zip.bin"));
    dir.write(
        "b/model.safetensors",
        read_fixture("formats/zip.safetensors"),
    );
    dir.save("b/pytorch_model.bin", &weights(2.0));

    assert_eq!(dir.json("a b --whole").violations(), ["- file"]);
}

#[test]
fn the_records_of_a_copy_are_left_out_and_named() {
    let dir = folders_with(".git/HEAD", "one", "another");
    dir.write("b/.cache/huggingface/download/x.metadata", "etag");

    let report = dir.json("a b --whole");

    assert!(report.violations().is_empty());
    let note = "--whole leaves out .cache/huggingface, .git";
    assert_eq!(report.list("notes"), [note]);
}

#[cfg(unix)]
#[test]
fn a_link_counts_as_what_it_leads_to() {
    use std::os::unix::fs::symlink;

    let dir = folders();
    dir.write("a/docs/card", "one");
    dir.write("elsewhere/card", "one");
    symlink("../elsewhere", dir.path("b/docs")).unwrap();
    symlink(".", dir.path("a/here")).unwrap();
    symlink(".", dir.path("b/here")).unwrap();
    dir.run("a b --whole").assert_success();

    dir.write("elsewhere/card", "longer");
    assert_differs(&dir, "docs/card: its size differs, 3 → 6 bytes");

    fs::remove_file(dir.path("elsewhere/card")).unwrap();
    symlink("nowhere", dir.path("elsewhere/card")).unwrap();
    dir.run("a b --whole").assert_refused(&["card", "missing"]);
}

#[test]
fn it_needs_two_folders_and_their_contents() {
    let dir = folders();

    for args in ["a/model.safetensors b", "a b/model.safetensors.index.json"] {
        let outcome = dir.run(&format!("{args} --whole"));
        outcome.assert_refused(&["--whole", "this is a file"]);
    }
    let outcome = dir.run("a b --whole --structure-only");
    outcome.assert_refused(&["--whole", "--structure-only"]);
}

#[test]
fn a_search_that_is_cut_short_is_no_pass() {
    let dir = folders();
    for number in 0..10_000 {
        fs::create_dir(dir.path(&format!("a/{number}"))).unwrap();
    }

    dir.run("a b --whole").assert_refused(&["too large"]);
}

#[cfg(feature = "remote")]
#[test]
fn a_folder_that_cannot_be_listed_is_no_pass() {
    let dir = folders();
    let server = super::serve(&dir);

    let outcome = dir.run(&format!("a {}/b/ --whole", server.url));

    outcome.assert_refused(&["cannot be listed"]);
}

#[test]
fn an_adapter_keeps_the_settings_in_its_header() {
    let dir = TestDir::new();
    let configured =
        weights(1.0).with_metadata("lora_adapter_metadata", r#"{"unet.lora_alpha": 16}"#);
    dir.save("a/pytorch_lora_weights.safetensors", &configured);
    dir.save("b/pytorch_lora_weights.safetensors", &weights(1.0));

    dir.run("a a --whole").assert_success();
    dir.run("a b --whole").assert_gate_failed();
}
