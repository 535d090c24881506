//! The files that `-o` writes, replaces and removes.

use crate::support::{Model, TestDir};

/// One model twice: as the folder `m`, and as a file whose name `b.json` could be a report's.
fn inputs_named_like_reports() -> TestDir {
    let dir = TestDir::new();
    dir.save_sharded("m", &Model::llama(1), 2);
    dir.write("m/config.json", "{}");
    dir.save("b.json", &Model::llama(1));
    dir
}

#[test]
fn a_report_never_replaces_an_input() {
    let dir = inputs_named_like_reports();

    for output in [
        "b.json",
        "./m/../b.json",
        "m/config.json",
        "m/model.safetensors.index.json",
    ] {
        dir.run(&format!("m b.json -o {output}"))
            .assert_refused(&["this is an input"]);
    }
    // The refusals have left every input intact.
    dir.run("m b.json").assert_success();
}

#[test]
fn a_report_in_an_input_folder_does_not_become_an_input() {
    let dir = inputs_named_like_reports();

    dir.run("m b.json -o m/report.json").assert_success();
    dir.run("m b.json -o m/report.json").assert_success();
}

#[test]
fn a_run_without_a_verdict_leaves_no_earlier_pass() {
    let dir = TestDir::with_models(&Model::llama(1), &Model::llama(1));

    for args in [
        "a missing",
        "a b --atol -1",
        "a b --only [",
        "a b -o nowhere/r.md",
        "a b -o r.pdf",
    ] {
        let earlier_pass = dir.run("a b -q -o r.json").assert_success();
        assert_eq!(earlier_pass.stdout, "");

        dir.run(&format!("{args} -o r.json")).assert_refused(&[]);

        assert!(!dir.path("r.json").exists(), "{args}");
    }
}
