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

#[test]
fn a_config_in_the_working_tree_does_not_decode_one_side_alone() {
    let codes = Tensor::new(Dtype::F8_E4M3, &[0x38u8; 4]).reshape(&[2, 2]);
    let scale = Tensor::floats(&[0.5]).reshape(&[1, 1]);
    let model = Model::new()
        .with("fc.weight", codes)
        .with("fc.weight_scale_inv", scale);
    let config = r#"{"quantization_config": {"quant_method": "fp8", "weight_block_size": [2, 2]}}"#;
    let dir = TestDir::new();
    dir.save("committed/m", &model);
    dir.save("tree/m", &model);
    dir.write("tree/config.json", config);

    let outcome = dir.run("git-diff tree/m committed/m 1f 100644 tree/m 00 100644");

    assert_contains(&outcome.assert_success().stdout, "0 changed, 2 unchanged\n");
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
