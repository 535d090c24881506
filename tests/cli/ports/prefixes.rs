//! `--before-prefix` and `--after-prefix`.

use super::with_policy;
use crate::support::{Model, Tensor, TestDir, assert_contains};

/// `a` holds a model, its moving average and a step counter.
fn training_state(policy: &str) -> TestDir {
    let weight = Tensor::random(0, &[8]);
    let state = Model::new()
        .with("net.fc.w", weight.clone())
        .with("ema.fc.w", weight.tuned(1, 0.01))
        .with("step", Tensor::floats(&[5.0]));
    with_policy(&state, &Model::new().with("fc.w", weight), policy)
}

#[test]
fn two_subtrees_of_one_file_are_compared_under_their_own_names() {
    let report = training_state("").json("a a --before-prefix net. --after-prefix ema.");

    assert_eq!(report.violations(), ["fc.w changed"]);
}

#[test]
fn what_is_left_out_is_named() {
    let dir = training_state("before-prefix = 'net.'");

    let screen = dir.run("a b --policy p").assert_success().stdout;

    assert_contains(&screen, "keeps 1 tensor, and leaves out 2: ema., step");
}

#[test]
fn a_prefix_that_keeps_nothing_is_refused() {
    let dir = training_state("");

    dir.run("b a --after-prefix teacher.").assert_refused(&[
        "a: ",
        "\"teacher.\"",
        "ema., net., step",
    ]);
    dir.run("a b --before-prefix step")
        .assert_refused(&["the whole name"]);
}
