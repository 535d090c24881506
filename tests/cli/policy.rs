//! The policy file: which rule decides for a tensor, and how a fault in the file is reported.

use crate::support::{Model, Outcome, Tensor, TestDir, assert_contains};

/// Of the tensors in [`every_tensor_moved`], this lets only `bb` and `cc` pass.
const POLICY: &str = r#"
atol = 0.1
[[rule]]
match = "b*"
atol = 0.2
[[rule]]
match = "bb"
max-rel-l2 = 1
[[rule]]
match = "c*"
frozen = true
[[rule]]
match = ["cc", "absent"]
frozen = false
allow = "changed"
"#;

/// Two models whose five tensors each went from 1 to 1.5, and `policy` as the file `p.toml`.
fn every_tensor_moved(policy: &str) -> TestDir {
    let mut before = Model::new();
    let mut after = Model::new();
    for name in ["a", "b", "bb", "c", "cc"] {
        before.insert(name, Tensor::floats(&[1.0]));
        after.insert(name, Tensor::floats(&[1.5]));
    }
    let dir = TestDir::with_models(&before, &after);
    dir.write("p.toml", policy);
    dir
}

#[test]
fn the_last_rule_with_limits_decides() {
    let report = every_tensor_moved(POLICY).json("a b --policy p.toml");

    assert_eq!(report.violations(), ["a atol", "b atol", "c frozen"]);
}

#[test]
fn a_policy_may_have_a_byte_order_mark_and_crlf() {
    let from_windows = format!("\u{feff}{}", POLICY.replace('\n', "\r\n"));

    let report = every_tensor_moved(&from_windows).json("a b --policy p.toml");

    assert_eq!(report.violations(), ["a atol", "b atol", "c frozen"]);
}

#[test]
fn a_flag_replaces_the_top_level_and_leaves_the_rules() {
    let report = every_tensor_moved(POLICY).json("a b --policy p.toml --atol 1");

    assert_eq!(report.violations(), ["b atol", "c frozen"]);
}

#[test]
fn the_screen_says_how_many_tensors_a_rule_matched() {
    let outcome = every_tensor_moved(POLICY).run("a b --policy p.toml");

    let screen = outcome.assert_gate_failed().stdout;
    assert_contains(&screen, "rule b* matched 2 tensors");
}

/// Compares two equal models under `policy`.
#[track_caller]
fn run_with(policy: &str) -> Outcome {
    let dir = TestDir::with_models(&Model::llama(1), &Model::llama(1));
    dir.write("p.toml", policy);
    dir.run("a b --policy p.toml")
}

#[test]
fn a_misspelt_key_gets_a_suggestion() {
    run_with("\nmax-rel-12 = 0.1").assert_refused(&["line 2", "did you mean \"max-rel-l2\""]);
}

#[test]
fn a_negative_limit_is_refused() {
    run_with("\n\natol = -1").assert_refused(&["line 3", "atol cannot be -1"]);
}

#[test]
fn a_limit_in_quotes_is_refused() {
    run_with("atol = \"0.1\"").assert_refused(&["line 1", "a number"]);
}

#[test]
fn a_top_level_key_inside_a_rule_is_told_where_to_go() {
    run_with("[[rule]]\nmatch = \"*\"\nignore = \"x\"")
        .assert_refused(&["line 3", "above the first [[rule]]"]);
}

#[test]
fn a_rule_without_a_pattern_is_refused() {
    run_with("[[rule]]\nfrozen = true").assert_refused(&["line 1", "match"]);
}

#[test]
fn an_unknown_kind_of_difference_is_refused() {
    run_with("allow = [\"add\"]").assert_refused(&["line 1", "added"]);
}

#[test]
fn each_pattern_of_a_frozen_rule_must_match() {
    run_with("[[rule]]\nmatch = [\"*\", \"typo\"]\nfrozen = true")
        .assert_refused(&["typo", "matches no tensor"]);
}

#[test]
fn a_rule_that_matches_nothing_is_refused_with_a_near_name() {
    run_with("[[rule]]\nmatch = \"*.norn.*\"")
        .assert_refused(&["matches no tensor", "model.norm.weight"]);
}

#[test]
fn an_invisible_character_is_spelt_out() {
    run_with("atol\u{a0}= 1").assert_refused(&["line 1", "\\u{a0}"]);
}

#[test]
fn a_file_that_is_not_toml_is_refused() {
    run_with("atol = ").assert_refused(&["line 1", "TOML"]);
}
