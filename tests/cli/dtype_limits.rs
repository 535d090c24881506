//! `--close` and `--max-ulps`, whose bounds follow the dtypes.

use safetensors::Dtype;

use crate::support::{Tensor, TestDir, assert_contains};

fn pair(dtype: Dtype, before: &[f32], after: &[f32]) -> TestDir {
    let before = Tensor::floats(before).cast(dtype);
    TestDir::with_tensors(&before, &Tensor::floats(after).cast(dtype))
}

fn max_ulps(dir: &TestDir) -> Option<u64> {
    let report = dir.json("a b --max-ulps 0 --allow retyped");
    report["tensors"][0]["delta"]["max_ulps"].as_u64()
}

#[test]
fn close_takes_the_bound_of_the_dtype() {
    for (dtype, inside, outside) in [
        (Dtype::F32, 100.0001, 100.0002),
        (Dtype::F16, 100.0625, 100.125),
        (Dtype::BF16, 101.5, 102.0),
    ] {
        pair(dtype, &[100.0], &[inside])
            .run("a b --close")
            .assert_success();
        let report = pair(dtype, &[100.0], &[outside]).json("a b --close");
        assert_eq!(report["gate"]["violations"][0]["rule"], "atol", "{dtype}");
    }
}

#[test]
fn close_goes_by_the_coarser_side() {
    let fine = Tensor::random(0, &[64]);
    let coarse = fine.cast(Dtype::BF16);
    let dir = TestDir::with_tensors(&fine, &coarse);

    dir.run("a b --close --allow retyped").assert_success();
    dir.run("b a --close --allow retyped").assert_success();
    dir.run("a b --close").assert_gate_failed();
}

#[test]
fn close_demands_equal_integers() {
    let before = Tensor::new(Dtype::I64, &[1_000_000_000i64]);
    let after = Tensor::new(Dtype::I64, &[1_000_000_001i64]);
    let dir = TestDir::with_tensors(&before, &after);

    dir.run("a b --close").assert_gate_failed();
    assert_eq!(max_ulps(&dir), Some(1));
}

#[test]
fn close_and_atol_must_both_hold() {
    let dir = pair(Dtype::BF16, &[100.0], &[101.0]);
    dir.run("a b --close --atol 1").assert_success();
    let report = dir.json("a b --close --atol 0.5");
    assert_eq!(report["gate"]["violations"][0]["limit"], 0.5);

    let report = pair(Dtype::BF16, &[1.0], &[1.5]).json("a b --close --atol 1");
    assert_eq!(report["gate"]["violations"][0]["rtol"], 1.6e-2);
}

#[test]
fn steps_are_counted_across_zero_and_across_octaves() {
    let least = f32::from_bits(1);
    assert_eq!(max_ulps(&pair(Dtype::F32, &[-least], &[least])), Some(2));
    assert_eq!(max_ulps(&pair(Dtype::BF16, &[1.0], &[4.0])), Some(256));
}

#[test]
fn a_nan_that_both_sides_have_hides_no_step() {
    let dir = pair(Dtype::F16, &[f32::NAN, 2048.0], &[f32::NAN, 2054.0]);
    assert_eq!(max_ulps(&dir), Some(3));
    let outcome = dir.run("a b --max-ulps 2").assert_gate_failed();
    assert_contains(&outcome.stdout, "found 3, limit 2");
}

#[test]
fn a_correct_cast_is_no_step_away() {
    let fine = Tensor::random(0, &[5000]);
    assert_eq!(
        max_ulps(&TestDir::with_tensors(&fine, &fine.cast(Dtype::F16))),
        Some(0)
    );
}

#[test]
fn a_value_that_was_clamped_is_far_away() {
    let largest = Tensor::floats(&[65504.0]).cast(Dtype::F16);
    let dir = TestDir::with_tensors(&Tensor::floats(&[131_008.0]), &largest);
    assert_eq!(max_ulps(&dir), Some(1024));
}

#[test]
fn an_integer_against_a_float_has_no_steps() {
    let dir = TestDir::with_tensors(&Tensor::new(Dtype::I32, &[3]), &Tensor::floats(&[3.25]));
    dir.run("a b --max-ulps 1000000000 --allow retyped")
        .assert_gate_failed();
}

#[test]
fn both_are_policy_keys() {
    let dir = pair(Dtype::BF16, &[100.0], &[101.0]);
    dir.write("pass.toml", "close = true\nmax-ulps = 2");
    dir.write(
        "fail.toml",
        "close = true\n[[rule]]\nmatch = '*'\nmax-ulps = 1",
    );
    dir.write("half.toml", "max-ulps = 1.5");
    dir.write("off.toml", "close = false");

    let outcome = dir.run("a b --policy pass.toml").assert_success();
    assert_contains(&outcome.stdout, "limits: close, max-ulps 2\n");
    dir.run("a b --policy fail.toml").assert_gate_failed();
    dir.run("a b --policy half.toml")
        .assert_refused(&["line 1", "whole number"]);
    dir.run("a b --policy off.toml")
        .assert_refused(&["line 1", "atol = 0"]);
}
