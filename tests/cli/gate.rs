//! What passes, what fails, and what gets no verdict.

use std::process::Stdio;

use safetensors::Dtype;
use serde_json::json;

use crate::support::{Model, Tensor, TestDir, assert_contains, assert_empty};

const EMBEDDING: &str = "model.embed_tokens.weight";
const LAYER_0_QUERY: &str = "model.layers.0.self_attn.q_proj.weight";
const LAYER_1_QUERY: &str = "model.layers.1.self_attn.q_proj.weight";

/// Two models in which the last of the four elements of `w` went from 4 to 4.5.
fn one_element_moved() -> TestDir {
    let unchanged = Model::new().with("still", Tensor::floats(&[0.0]));
    let before = unchanged
        .clone()
        .with("w", Tensor::floats(&[1.0, 2.0, 3.0, 4.0]));
    let after = unchanged.with("w", Tensor::floats(&[1.0, 2.0, 3.0, 4.5]));
    TestDir::with_models(&before, &after)
}

#[test]
fn each_limit_holds_up_to_its_value() {
    struct Limit {
        flag: &'static str,
        passes_at: f64,
        fails_at: f64,
        violation: &'static str,
    }
    let limits = [
        Limit {
            flag: "--atol",
            passes_at: 0.5,
            fails_at: 0.49,
            violation: "w atol",
        },
        Limit {
            flag: "--rtol",
            passes_at: 0.125,
            fails_at: 0.12,
            violation: "w atol",
        },
        Limit {
            flag: "--max-rel-l2",
            passes_at: 0.1,
            fails_at: 0.09,
            violation: "w max-rel-l2",
        },
        Limit {
            flag: "--min-cosine",
            passes_at: 0.99,
            fails_at: 0.9999,
            violation: "w min-cosine",
        },
        Limit {
            flag: "--max-changed-fraction",
            passes_at: 0.25,
            fails_at: 0.2,
            violation: "w max-changed-fraction",
        },
        Limit {
            flag: "--max-mean-delta",
            passes_at: 0.125,
            fails_at: 0.1,
            violation: "w max-mean-delta",
        },
        Limit {
            flag: "--max-std-delta",
            passes_at: 0.2,
            fails_at: 0.1,
            violation: "w max-std-delta",
        },
    ];
    let dir = one_element_moved();

    for limit in limits {
        let loose = format!("a b {} {}", limit.flag, limit.passes_at);
        let tight = format!("a b {} {}", limit.flag, limit.fails_at);

        dir.run(&loose).assert_success();
        assert_eq!(dir.json(&tight).violations(), [limit.violation], "{tight}");
    }
}

#[test]
fn without_flags_any_change_fails() {
    one_element_moved().run("a b").assert_gate_failed();
}

#[test]
fn a_change_passes_under_each_flag_that_waives_it() {
    let dir = one_element_moved();

    for flag in [
        "--exit-zero",
        "--allow changed",
        "--ignore w",
        "--structure-only",
    ] {
        dir.run(&format!("a b {flag}")).assert_success();
    }
}

#[test]
fn a_mean_that_falls_is_limited_too() {
    one_element_moved()
        .run("b a --max-mean-delta 0.1")
        .assert_gate_failed();
}

#[test]
fn the_first_element_outside_the_tolerance_is_reported() {
    let report = one_element_moved().json("a b --atol 0.1");

    assert_eq!(
        report.tensor("w")["delta"]["first_outside"],
        json!({"index": [3], "before": 4.0, "after": 4.5})
    );
}

#[test]
fn a_limit_that_an_allowance_cancels_gets_a_warning() {
    let outcome = one_element_moved().run("a b --atol 0.1 --allow changed");

    assert_contains(&outcome.stderr, "nothing to check");
}

#[test]
fn a_difference_that_overflows_meets_no_tolerance() {
    let before = Tensor::new(Dtype::F64, &[1.7e308]);
    let after = Tensor::new(Dtype::F64, &[-1.7e308]);
    let dir = TestDir::with_tensors(&before, &after);

    dir.run("a b --rtol 1.5").assert_gate_failed();
}

fn equal_models() -> TestDir {
    TestDir::with_models(&Model::llama(2), &Model::llama(2))
}

#[test]
fn a_frozen_pattern_that_matches_nothing_is_refused_with_a_near_name() {
    equal_models()
        .run("a b --frozen model.embed_token.*")
        .assert_refused(&["embed_token.*", EMBEDDING]);
}

#[test]
fn freezing_only_ignored_tensors_is_refused() {
    equal_models()
        .run("a b --frozen *.norm.* --ignore *.norm.*")
        .assert_refused(&["--ignore"]);
}

#[test]
fn a_gate_that_makes_no_sense_has_no_verdict_even_with_exit_zero() {
    let dir = equal_models();

    for flags in [
        "--atol -1",
        "--atol nan",
        "--min-cosine 2",
        "--only nothing",
        "--ignore *",
        "--structure-only --atol 1",
        "--applied-within 0.1",
        "--allow all",
        "--cast i8",
        "--only [a-z]",
    ] {
        dir.run(&format!("a b --exit-zero {flags}"))
            .assert_refused(&[]);
    }
}

/// Two models of which `b` has gained a NaN in `w`, and an infinite tensor `head`.
fn diverged() -> TestDir {
    let before = Model::single(Tensor::floats(&[1.0, 2.0]));
    let after = Model::new()
        .with("w", Tensor::floats(&[1.0, f32::NAN]))
        .with("head", Tensor::floats(&[f32::INFINITY]));
    TestDir::with_models(&before, &after)
}

#[test]
fn no_tolerance_or_other_allowance_covers_a_new_nonfinite_value() {
    let report = diverged().json("a b --atol 1e9 --allow added,changed");

    assert_eq!(report.violations(), ["head nonfinite", "w nonfinite"]);
}

#[test]
fn a_nonfinite_value_that_disappears_fails_unless_its_tensor_does() {
    let report = diverged().json("b a --allow removed");

    assert_eq!(report.violations(), ["w nonfinite"]);
}

#[test]
fn nonfinite_values_can_be_allowed() {
    diverged()
        .run("a b --allow added,nonfinite")
        .assert_success();
}

#[test]
fn unchanged_nonfinite_values_fail_only_if_they_are_denied() {
    let dir = diverged();

    dir.run("b b").assert_success();
    dir.run("b b --deny nonfinite").assert_gate_failed();
}

/// Two models between which [`LAYER_0_QUERY`] was removed, and [`LAYER_1_QUERY`] changed.
fn one_query_removed_and_one_changed() -> TestDir {
    let after = Model::llama(2)
        .without(LAYER_0_QUERY)
        .with(LAYER_1_QUERY, Tensor::random(99, &[16, 16]));
    TestDir::with_models(&Model::llama(2), &after)
}

#[test]
fn no_allowance_lifts_frozen() {
    let frozen = format!("--frozen *.q_proj.* --frozen {EMBEDDING}");

    let report = one_query_removed_and_one_changed()
        .json(&format!("a b --allow removed,changed --atol 9 {frozen}"));

    assert_eq!(
        report.violations(),
        [
            format!("{LAYER_0_QUERY} frozen"),
            format!("{LAYER_1_QUERY} frozen")
        ]
    );
}

#[test]
fn no_allowance_lifts_expect_changed() {
    let expected = format!("--expect-changed *.q_proj.* --expect-changed {EMBEDDING}");

    let report = one_query_removed_and_one_changed()
        .json(&format!("a b --allow removed,changed --atol 9 {expected}"));

    assert_eq!(
        report.violations(),
        [
            format!("{EMBEDDING} expect-changed"),
            format!("{LAYER_0_QUERY} expect-changed")
        ]
    );
}

#[test]
fn an_allowance_with_a_pattern_covers_only_its_matches() {
    let dir = one_query_removed_and_one_changed();

    dir.run("a b --allow removed:*.0.* --expect-changed *.[1].*q_proj*")
        .assert_success();
    dir.run("a b --allow removed:*.1.* --expect-changed *.[1].*q_proj*")
        .assert_gate_failed();
}

/// The violations under `--allow reshaped` when the tensor `[1, 2]` becomes `after`.
#[track_caller]
fn violations_after_resize(after: &[f32]) -> Vec<String> {
    let dir = TestDir::with_tensors(&Tensor::floats(&[1.0, 2.0]), &Tensor::floats(after));
    dir.json("a b --allow reshaped").violations()
}

#[test]
fn allow_reshaped_passes_a_tensor_that_only_grew() {
    assert_empty(&violations_after_resize(&[1.0, 2.0, 3.0]));
}

#[test]
fn allow_reshaped_does_not_cover_a_changed_value() {
    assert_eq!(violations_after_resize(&[1.0, 5.0, 3.0]), ["w changed"]);
}

#[test]
fn allow_reshaped_does_not_cover_a_nan_in_the_new_part() {
    let violations = violations_after_resize(&[1.0, 2.0, f32::NAN]);

    assert_eq!(violations, ["w nonfinite"]);
}

#[test]
fn allow_reshaped_does_not_cover_an_emptied_tensor() {
    assert_eq!(violations_after_resize(&[]), ["w not-compared"]);
}

#[test]
fn allow_tied_covers_an_exact_copy_but_not_a_near_one_or_a_constant() {
    let weight = Tensor::random(0, &[8]);
    let zeros = Tensor::floats(&[0.0; 8]);
    let after = Model::single(weight.clone()).with("bias", zeros.clone());
    let before = after
        .clone()
        .with("head", weight.clone())
        .with("other", weight.tuned(1, 1e-3))
        .with("zero", zeros);

    let report = TestDir::with_models(&before, &after).json("a b --allow tied");

    assert_eq!(report.violations(), ["other removed", "zero removed"]);
}

#[test]
fn a_name_that_is_removed_and_added_is_tied_on_one_side_only() {
    let weight = Tensor::random(0, &[8]);
    let before = Model::new().with("a", weight.clone()).with("b", weight);
    let after = before.clone().with("b", Tensor::random(1, &[8]));

    let report = TestDir::with_models(&before, &after).json("a b --rename ^b$=gone --allow tied");

    assert_eq!(report.violations(), ["b added"]);
}

#[test]
fn a_cast_that_rounds_to_nearest_passes() {
    let before = Tensor::random(0, &[90, 90]);
    let dir = TestDir::with_tensors(&before, &before.cast(Dtype::BF16));

    dir.run("a b --cast bfloat16").assert_success();
}

#[test]
fn a_cast_that_truncates_fails() {
    let before = Tensor::random(0, &[90, 90]);
    let high_halves = before.map(|value| f32::from_bits(value.to_bits() & 0xffff_0000));
    let dir = TestDir::with_tensors(&before, &high_halves.cast(Dtype::BF16));

    assert_eq!(dir.json("a b --cast bf16").violations(), ["w changed"]);
}

#[test]
fn a_cast_that_overflows_fails() {
    // The largest F16 is 65504.
    let before = Tensor::floats(&[1.0, 70000.0]);
    let dir = TestDir::with_tensors(&before, &before.cast(Dtype::F16));

    assert_eq!(dir.json("a b --cast f16").violations(), ["w nonfinite"]);
}

#[test]
fn a_closed_pipe_keeps_the_failure() {
    // So many layers make a report that is larger than a pipe's buffer.
    let before = Model::llama(300);
    let dir = TestDir::with_models(&before, &before.clone().tuned(0.1));
    let mut child = dir
        .stdiff()
        .args(["a", "b", "--format", "json"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();

    drop(child.stdout.take());

    assert_eq!(child.wait().unwrap().code(), Some(1));
}
