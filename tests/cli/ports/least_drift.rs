//! `--min-rel-l2`.

use super::with_policy;
use crate::support::{Model, Tensor, TestDir, assert_contains};

/// One tensor has learned, one has only decayed, and one has left zero.
fn trained(policy: &str) -> TestDir {
    let weight = Tensor::random(0, &[64]);
    let before = Model::new()
        .with("learned", weight.clone())
        .with("decayed", weight.clone())
        .with("bias", weight.map(|_| 0.0));
    let after = Model::new()
        .with("learned", weight.tuned(1, 0.1))
        .with("decayed", weight.map(|value| value * 0.9999))
        .with("bias", weight.map(|_| 1e-6));
    with_policy(&before, &after, policy)
}

#[test]
fn weight_decay_alone_is_too_little() {
    let report = trained("").json("a b --expect-changed * --min-rel-l2 1%");

    assert_eq!(report.violations(), ["decayed min-rel-l2"]);
}

#[test]
fn it_lets_no_other_tensor_change() {
    let report = trained("").json("a b --expect-changed learned --min-rel-l2 1%");

    assert_eq!(report.violations(), ["bias changed", "decayed changed"]);
}

#[test]
fn a_rule_has_its_own_and_a_pass_states_both() {
    let policy =
        "expect-changed = '*'\nmin-rel-l2 = '1%'\n[[rule]]\nmatch = 'decayed'\nmin-rel-l2 = 1e-5";

    let screen = trained(policy)
        .run("a b --policy p")
        .assert_success()
        .stdout;

    assert_contains(&screen, "limits: min-rel-l2 1%");
    assert_contains(&screen, "limits for decayed: min-rel-l2 0.001%");
}

#[test]
fn it_must_have_something_to_check() {
    let policy = "allow = 'changed'\nexpect-changed = 'learned'\n[[rule]]\nmatch = 'decayed'\nmin-rel-l2 = 0.5";
    let dir = trained(policy);

    dir.run("a b --min-rel-l2 1%")
        .assert_refused(&["--expect-changed"]);
    dir.run("a b --expect-changed * --min-rel-l2 -1")
        .assert_refused(&["min-rel-l2 cannot be -1"]);
    assert_eq!(
        dir.json("a b --policy p").violations(),
        ["- nothing-compared"]
    );
}
