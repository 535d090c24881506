//! A fingerprint in each command and each report.

use super::{weight, with_models, with_tensors};
use crate::support::{Model, TestDir, assert_contains, assert_near};

fn with_fine_tune() -> TestDir {
    with_tensors(&weight(), &weight().tuned(2, 0.03))
}

#[test]
fn the_screen_has_each_estimate_with_its_bounds() {
    let model = Model::new()
        .with("layers.0.w", weight())
        .with("layers.1.w", weight());
    let dir = with_models(&model, &model.clone().tuned(0.03));

    let screen = dir
        .run("a.fp b --max-rel-l2 2%")
        .assert_gate_failed()
        .stdout;

    insta::assert_snapshot!(screen);
}

#[test]
fn every_report_marks_estimates() {
    let dir = with_fine_tune();

    for format in ["text", "json", "markdown", "junit", "html"] {
        let args = format!("a.fp b --max-rel-l2 1 --format {format}");
        assert_contains(&dir.run(&args).assert_success().stdout, "is an estimate");
    }
    let report = dir.json("a.fp b");
    assert_eq!(report["before"]["fingerprint"], true);
    assert!(report["summary"]["rel_l2"].is_null());
    assert_near(&report["summary"]["estimate"]["rel_l2"], 0.03, 0.2);
}

#[test]
fn inspect_gives_its_tensors_and_their_statistics() {
    let dir = with_fine_tune();
    let expected = dir.json("inspect a --stats");

    let found = dir.json("inspect a.fp --stats");

    assert_eq!(found["summary"], expected["summary"]);
    let std = expected.tensor("w")["stats"]["std"].as_f64().unwrap();
    assert_near(&found.tensor("w")["stats"]["std"], std, 1e-9);
}

#[test]
fn a_series_is_followed_and_gated() {
    let dir = with_fine_tune();

    let series = dir.json("series a.fp b.fp b");

    assert_near(&series["families"][0]["from_previous"][0], 0.03, 0.2);
    assert_eq!(series["families"][0]["from_previous"][1], 0.0);
    assert_contains(&dir.run("series a.fp b.fp").stdout, "≈");
    dir.run("series a.fp b.fp --max-rel-l2 5%").assert_success();
    dir.run("series a.fp b.fp --max-rel-l2 3%")
        .assert_gate_failed();
}

#[test]
fn a_written_policy_passes_its_pair_and_fails_a_worse_one() {
    let base = Model::llama(2);
    let dir = with_models(&base, &base.clone().tuned(0.01));
    dir.save("worse", &base.tuned(0.03));

    dir.write(
        "policy.toml",
        dir.run("policy a.fp b").assert_success().stdout,
    );

    dir.run("a.fp b --policy policy.toml").assert_success();
    dir.run("a.fp worse --policy policy.toml")
        .assert_gate_failed();
}

#[test]
fn the_git_driver_compares_two_versions() {
    let dir = with_fine_tune();

    let outcome = dir.run("git-diff m.json a.fp 1f 100644 b.fp 2f 100644");

    assert_contains(&outcome.assert_success().stdout, "1 changed");
}
