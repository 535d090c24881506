//! `stdiff git-diff`, with the arguments that git passes to an external diff driver:
//!
//! ```text
//! PATH  BEFORE-FILE BEFORE-HASH BEFORE-MODE  AFTER-FILE AFTER-HASH AFTER-MODE  [NEW-PATH HEADER]
//! ```
//!
//! scripts/check-git.sh runs it under git and Git LFS themselves.

use crate::support::{LFS_POINTER, Model, TestDir, assert_contains};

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
