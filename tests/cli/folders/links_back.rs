//! `--whole` compares the links that lead back up the tree, which it cannot follow.

use std::os::unix::fs::symlink;

use super::weights;
use crate::support::{TestDir, assert_contains};

/// The equal folders `a` and `b`, each with a subfolder `sub`.
fn folders() -> TestDir {
    let dir = TestDir::new();
    for side in ["a", "b"] {
        dir.save(&format!("{side}/model.safetensors"), &weights(1.0));
        dir.write(&format!("{side}/sub/card"), "text");
    }
    dir
}

#[test]
fn a_link_on_one_side_is_a_difference() {
    for target in [".", "..", "../.."] {
        let dir = folders();
        symlink(target, dir.path("b/sub/up")).unwrap();

        dir.run("a b").assert_success();
        let screen = dir.run("a b --whole").assert_gate_failed().stdout;
        assert_contains(&screen, "sub/up: only in AFTER");
    }
}

#[test]
fn links_to_different_folders_differ() {
    for target in [".", "../.."] {
        let dir = folders();
        symlink("..", dir.path("a/sub/up")).unwrap();
        symlink(target, dir.path("b/sub/up")).unwrap();

        assert_eq!(dir.json("a b --whole").violations(), ["- file"]);
    }
}

#[test]
fn the_spelling_of_a_link_is_no_difference() {
    let dir = folders();
    symlink("..", dir.path("a/sub/up")).unwrap();
    symlink(dir.path("b"), dir.path("b/sub/up")).unwrap();

    dir.run("a b --whole").assert_success();
}
