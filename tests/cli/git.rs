//! `stdiff git-diff`, with the arguments that git passes to an external diff driver:
//!
//! ```text
//! PATH  BEFORE-FILE BEFORE-HASH BEFORE-MODE  AFTER-FILE AFTER-HASH AFTER-MODE  [NEW-PATH HEADER]
//! ```
//!
//! scripts/check-git.sh runs it under git and Git LFS themselves.

use safetensors::Dtype;

use crate::support::{LFS_POINTER, Model, Tensor, TestDir, assert_contains, assert_lacks};

/// What the driver prints. Git stops at a driver that fails, so even a difference must exit 0.
#[track_caller]
fn git_diff(args: &str) -> String {
    let dir = TestDir::with_models(&Model::llama(1), &Model::llama(1).tuned(0.1));
    dir.run(&format!("git-diff {args}")).assert_success().stdout
}

#[test]
fn a_changed_file_is_compared() {
    let screen = git_diff("m a 1f 100644 b 00 100644");

    assert_contains(&screen, "a/m");
    assert_contains(&screen, "6 changed");
}

#[test]
fn an_added_file_is_listed() {
    let screen = git_diff("m /dev/null . . b 2f 100644");

    assert_contains(&screen, "added");
    assert_contains(&screen, "q_proj");
}

#[test]
fn a_deleted_file_is_listed() {
    let screen = git_diff("m a 1f 100644 /dev/null . .");

    assert_contains(&screen, "deleted");
    assert_contains(&screen, "q_proj");
}

#[test]
fn a_renamed_file_is_compared_under_both_paths() {
    let screen = git_diff("old a 1f 100644 a 1f 100644 new similarity");

    assert_contains(&screen, "\"old\" → \"new\"");
    assert_contains(&screen, "6 unchanged");
}

#[test]
fn a_symbolic_link_is_only_named() {
    let screen = git_diff("m a 1f 120000 b 2f 120000");

    assert_contains(&screen, "\"m\"");
    assert_contains(&screen, "symbolic link");
}

#[test]
fn an_unmerged_path_is_only_named() {
    let screen = git_diff("m");

    assert_contains(&screen, "\"m\"");
    assert_contains(&screen, "unmerged");
}

#[test]
fn a_pointer_without_its_object_says_how_to_fetch_it() {
    let dir = TestDir::new();
    dir.write("pointer", LFS_POINTER);
    dir.save("b", &Model::llama(1));

    dir.run("git-diff m pointer 1f 100644 b 00 100644")
        .assert_refused(&["a/m", "git lfs fetch"]);
}

/// A weight of ones in FP8, with one block's scale.
fn scaled_by(scale: f32) -> Model {
    let codes = Tensor::new(Dtype::F8_E4M3, &[0x38u8; 4]).reshape(&[2, 2]);
    let scale = Tensor::floats(&[scale]).reshape(&[1, 1]);
    Model::new()
        .with("fc.weight", codes)
        .with("fc.weight_scale_inv", scale)
}

/// The driver's output for a committed model, against a working tree with an FP8 config.
fn against_a_quantized_tree(committed: &Model) -> String {
    let config = r#"{"quantization_config": {"quant_method": "fp8", "weight_block_size": [2, 2]}}"#;
    let dir = TestDir::new();
    dir.save("committed/m", committed);
    dir.save("tree/m", &scaled_by(0.5));
    dir.write("tree/config.json", config);
    let outcome = dir.run("git-diff tree/m committed/m 1f 100644 tree/m 00 100644");
    outcome.assert_success().stdout
}

#[test]
fn both_versions_are_decoded_by_the_working_trees_config() {
    let screen = against_a_quantized_tree(&scaled_by(0.25));

    assert_contains(&screen, "1 changed, 0 unchanged · overall drift 100%");
    assert_contains(&screen, "decoded by the working tree's config");
}

#[test]
fn a_config_that_does_not_fit_the_committed_version_does_not_stop_git() {
    let other_blocks = Tensor::floats(&[0.5; 9]).reshape(&[3, 3]);
    let committed = scaled_by(0.5).with("fc.weight_scale_inv", other_blocks);

    let screen = against_a_quantized_tree(&committed);

    assert_contains(&screen, "taken as stored");
    assert_contains(&screen, "fc.weight_scale_inv");
}

#[test]
fn a_shard_is_said_to_be_one() {
    let change = "a 1f 100644 b 00 100644";

    let one_of_many = git_diff(&format!("m-00001-of-00010.safetensors {change}"));
    let the_only_one = git_diff(&format!("m-00001-of-00001.safetensors {change}"));

    assert_contains(&one_of_many, "this is one shard");
    assert_lacks(&the_only_one, "note:");
}

#[test]
fn a_part_of_a_split_gguf_is_only_named() {
    let screen = git_diff("m-00002-of-00003.gguf a 1f 100644 b 00 100644");

    assert_contains(&screen, "\"m-00002-of-00003.gguf\": a part of a split");
}

#[test]
fn an_index_without_its_shards_is_only_named() {
    let dir = TestDir::new();
    dir.write("index", r#"{"weight_map": {"w": "shard.safetensors"}}"#);

    let outcome = dir.run("git-diff m /dev/null . . index 2f 100644");

    assert_contains(&outcome.assert_success().stdout, "a part of a split");
}

#[test]
fn a_difference_is_no_failure_under_git() {
    assert_lacks(&git_diff("m a 1f 100644 b 00 100644"), "FAIL");
}
