//! What the reports for people say of the gate.

use serde_json::{Value, json};
use stdiff::{Format, Report, Style};

use crate::support::{Model, Tensor, TestDir, assert_contains, assert_lacks};

const FORMATS_FOR_PEOPLE: [Format; 3] = [Format::Text, Format::Markdown, Format::Html];

/// `w` moves by 4%, and `fixed` does not.
fn tuned_pair() -> TestDir {
    let before = Model::single(Tensor::floats(&[1.0])).with("fixed", Tensor::floats(&[5.0]));
    let after = before.clone().with("w", Tensor::floats(&[1.04]));
    TestDir::with_models(&before, &after)
}

/// The report of `stdiff ARGS` on [`tuned_pair`], after an edit to its JSON.
fn edited_report(args: &str, edit: impl FnOnce(&mut Value)) -> Report {
    let outcome = tuned_pair().run(&format!("{args} --format json"));
    let mut report: Value = serde_json::from_str(&outcome.stdout).unwrap();
    edit(&mut report);
    Report::from_json(&report.to_string()).unwrap()
}

fn written(report: &Report, format: Format, style: &Style) -> String {
    let mut bytes = Vec::new();
    report.write(format, style, &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// For a page, its data without the text report that it also holds.
fn shown(report: &Report, format: Format) -> String {
    let text = written(report, format, &Style::default());
    text.rsplit("</pre>").next().unwrap().to_owned()
}

#[test]
fn the_text_ends_with_the_verdict() {
    let dir = tuned_pair();

    for (args, last_line) in [
        ("a a", "PASS: 2 tensors checked; the gate is equality"),
        (
            "a b",
            "FAIL: 1 violation in 1 of 2 tensors; the gate is equality",
        ),
        (
            "a b --exit-zero",
            "FAIL: 1 violation in 1 of 2 tensors; the gate is equality",
        ),
        (
            "a b --only fixed",
            "PASS: 1 tensor checked; the gate is equality",
        ),
        ("a b --atol 1", "PASS: 2 tensors checked"),
        ("series a b --atol 1", "PASS: 1 step checked"),
    ] {
        assert_eq!(
            dir.run(args).stdout.lines().last(),
            Some(last_line),
            "{args}"
        );
    }
}

#[test]
fn a_narrow_screen_ends_with_the_verdict_too() {
    let mut style = Style::default();
    style.width = 40;

    let screen = written(&edited_report("a b", |_| ()), Format::Text, &style);

    let ending = "the gate is equality\nFAIL: 1 violation in 1 of 2 tensors\n";
    assert!(screen.ends_with(ending), "{screen}");
}

#[test]
fn a_pass_by_structure_says_that_no_values_were_read() {
    for flags in ["", "--allow added"] {
        let report = edited_report(&format!("a b --structure-only {flags}"), |_| ());

        for format in FORMATS_FOR_PEOPLE {
            assert_contains(&shown(&report, format), "no values were read");
            assert_lacks(&shown(&report, format), "Same");
        }
    }
}

#[test]
fn a_pass_states_its_limits() {
    let dir = tuned_pair();
    dir.write(
        "p.toml",
        "[[rule]]\nmatch = [\"fixed\"]\nmin-cosine = 0.9\n",
    );
    let flags = "--max-rel-l2 0.07 --atol 0.5 --policy p.toml";

    for args in [
        "a b",
        "a b --format markdown",
        "a b --format html",
        "series a b",
        "series a b --format html",
    ] {
        let text = dir.run(&format!("{args} {flags}")).assert_success().stdout;

        let text = text.rsplit("</pre>").next().unwrap();
        assert_contains(text, "limits: atol 0.5, max-rel-l2 7%");
        assert_contains(text, "limits for fixed: min-cosine 0.9");
    }
}

#[test]
fn a_limit_has_the_unit_of_its_figure() {
    let screen = tuned_pair().run("a b --max-rel-l2 0.03 --atol 0.01").stdout;

    assert_contains(&screen, "found 4%, limit 3%");
    assert_contains(&screen, "max |Δ| 0.04, limit 0.01");
}

#[test]
fn where_frozen_holds_the_verdict_names_the_flag_that_accepts_the_rest() {
    let dir = tuned_pair();

    let screen = dir.run("a b --frozen fixed").assert_gate_failed().stdout;

    assert_contains(&screen, "1 other tensor, add --allow changed,");
    dir.run("a b --frozen fixed --allow changed")
        .assert_success();
    assert_lacks(&dir.run("a b --frozen w").stdout, "--allow changed");
}

#[test]
fn a_rule_of_a_later_release_is_shown_by_its_fields() {
    let violations = json!([
        {"tensor": null, "rule": "of-file", "detail": "vocab.txt differs"},
        {"tensor": "w", "rule": "novel", "detail": "with v", "found": 3.0, "limit": 2.0},
        {"tensor": "unlisted", "rule": "stray", "detail": "not a row"},
    ]);
    for args in ["a b", "a b --atol 0"] {
        let report = edited_report(args, |report| {
            report["gate"]["violations"] = violations.clone()
        });

        for format in [Format::Text, Format::Markdown, Format::Html, Format::Junit] {
            let text = shown(&report, format);
            assert_contains(&text, "vocab.txt differs");
            assert_contains(&text, "novel");
            assert_contains(&text, "with v: found 3.0, limit 2.0");
            assert_contains(&text, "not a row");
        }
    }
}

#[test]
fn a_fault_that_is_allowed_is_still_shown() {
    let report = edited_report("a a --allow malformed", |report| {
        report["after"]["malformed"] = json!(["a: its tensors overlap"]);
    });

    for format in FORMATS_FOR_PEOPLE {
        assert_contains(&shown(&report, format), "its tensors overlap");
    }
}

#[test]
fn all_shows_every_note() {
    let notes: Vec<String> = (1..=12).map(|number| format!("number {number}")).collect();
    let report = edited_report("a b", |report| report["notes"] = json!(notes));
    let mut all = Style::default();
    all.all = true;

    assert_contains(
        &shown(&report, Format::Text),
        "number 10\n  … 2 more notes (--all",
    );
    assert_contains(&written(&report, Format::Text, &all), "number 12");
}

#[test]
fn a_config_on_one_side_is_one_line() {
    let config = "{\n  \"model_type\": \"bert\"\n}\n";
    let report = edited_report("a b", |report| {
        report["metadata"] = json!([{"key": "config.json", "before": null, "after": config}]);
    });

    assert_contains(&shown(&report, Format::Text), "+ config.json  (3 lines)\n");
}

#[test]
fn a_permutation_is_spelled_out_where_equal_axes_leave_a_choice() {
    let permuted = |before: [u64; 3], after: [u64; 3]| {
        edited_report("a b --only w", |report| {
            let tensor = &mut report["tensors"][0];
            tensor["status"] = json!("reshaped");
            tensor["compared_as"] = json!("permuted");
            tensor["axes"] = json!([2, 0, 1]);
            tensor["before"]["shape"] = json!(before);
            tensor["after"]["shape"] = json!(after);
        })
    };

    for format in FORMATS_FOR_PEOPLE {
        assert_contains(
            &shown(&permuted([3, 3, 5], [5, 3, 3]), format),
            "by axes (2, 0, 1)",
        );
        assert_lacks(&shown(&permuted([2, 3, 5], [5, 2, 3]), format), "by axes");
    }
}
