//! A limit holds exactly, and only a limit that measured something can pass.

use safetensors::Dtype;

use crate::support::{Model, Tensor, TestDir};

fn scaled_by(factor: f32) -> TestDir {
    let weight = Tensor::random(0, &[8, 8]);
    TestDir::with_tensors(&weight, &weight.map(|value| value * factor))
}

#[test]
fn a_relative_limit_may_be_a_percentage() {
    let dir = scaled_by(1.08);
    dir.write("loose.toml", "max-rel-l2 = '9%'");
    dir.write("tight.toml", "max-rel-l2 = '7 %'");

    dir.run("a b --max-rel-l2 9%").assert_success();
    dir.run("a b --policy loose.toml").assert_success();
    for flags in ["--max-rel-l2 7%", "--policy tight.toml"] {
        let report = dir.json(&format!("a b {flags}"));
        assert_eq!(report["gate"]["violations"][0]["limit"], 0.07);
    }
}

#[test]
fn an_absolute_limit_may_not() {
    let dir = scaled_by(1.08);
    dir.write("p.toml", "atol = '9%'");

    assert_eq!(
        dir.stdiff()
            .args(["a", "b", "--atol", "9%"])
            .output()
            .unwrap()
            .status
            .code(),
        Some(2)
    );
    dir.run("a b --policy p.toml")
        .assert_refused(&["line 1", "cannot be 9%"]);
}

#[test]
fn a_limit_with_no_pair_to_measure_fails() {
    let kept = Tensor::random(0, &[4]);
    let before = Model::new()
        .with("kept", kept.clone())
        .with("old", Tensor::random(1, &[4]));
    let after = Model::new()
        .with("kept", kept)
        .with("new", Tensor::random(2, &[4]));
    let dir = TestDir::with_models(&before, &after);
    dir.write("p.toml", "[[rule]]\nmatch = 'new'\nmax-rel-l2 = 0.05");

    dir.run("a b --allow added,removed --max-rel-l2 0.05")
        .assert_success();
    for flags in ["--max-rel-l2 0.05 --ignore kept", "--policy p.toml"] {
        let report = dir.json(&format!("a b --allow added,removed {flags}"));
        assert_eq!(
            report["gate"]["violations"][0]["rule"], "nothing-compared",
            "{flags}"
        );
    }
}

#[test]
fn a_large_integer_difference_is_judged_exactly() {
    let limit: i64 = 1 << 53;
    let zero = Tensor::new(Dtype::I64, &[0i64]);
    let command = format!("a b --atol {limit}");

    let at_the_limit = TestDir::with_tensors(&zero, &Tensor::new(Dtype::I64, &[limit]));
    at_the_limit.run(&command).assert_success();
    let past_it = TestDir::with_tensors(&zero, &Tensor::new(Dtype::I64, &[-limit - 1]));
    past_it.run(&command).assert_gate_failed();
}

#[test]
fn a_denied_finding_fails_and_is_looked_for() {
    let dir = scaled_by(0.99);

    dir.run("a b --max-rel-l2 5% --deny zeroed,shifted")
        .assert_success();
    assert_eq!(
        dir.json("a b --max-rel-l2 5% --deny scaled").violations(),
        ["w scaled"]
    );
    dir.run("a b --deny scaled --structure-only")
        .assert_refused(&["reads no values"]);
}

#[test]
fn a_policy_that_only_ignores_gates_a_series() {
    let dir = scaled_by(1.08);
    dir.write("p.toml", "ignore = 'step'");

    dir.run("series a a --policy p.toml").assert_success();
    dir.run("series a a b --policy p.toml").assert_gate_failed();
}

#[test]
fn a_pass_does_not_claim_a_limit_that_was_switched_off() {
    let dir = scaled_by(1.08);

    assert_eq!(
        dir.json("a b --max-rel-l2 9%")["gate"]["limits"][0]["limit"],
        0.09
    );
    assert!(dir.json("a b --max-rel-l2 1% --allow changed")["gate"]["limits"].is_null());
}

#[test]
fn a_pass_does_not_claim_a_limit_that_a_rule_replaced() {
    let dir = scaled_by(3.0);
    dir.write("p.toml", "[[rule]]\nmatch = '*'\nmin-cosine = 0.5");

    let report = dir.json("a b --max-rel-l2 1% --policy p.toml");
    let expected = serde_json::json!([{"rule": "min-cosine", "limit": 0.5, "patterns": ["*"]}]);
    assert_eq!(report["gate"]["limits"], expected);
}

#[test]
fn a_more_specific_finding_does_not_hide_a_denied_one() {
    let weight = Tensor::random(0, &[128, 128]);
    let values = weight.values();
    let transposed = weight.map_indexed(|index, _| values[index % 128 * 128 + index / 128]);
    let dir = TestDir::with_tensors(&weight, &transposed);
    assert_eq!(
        dir.json("a b --allow changed --explain --deny unrelated")
            .violations(),
        ["w unrelated"]
    );

    let dir = TestDir::with_tensors(&Tensor::floats(&[1.0, 2.0]), &Tensor::floats(&[0.0; 3]));
    assert_eq!(
        dir.json("a b --allow changed,reshaped --deny resized")
            .violations(),
        ["w resized"]
    );
}
