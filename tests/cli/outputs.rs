//! The files that `-o` writes, replaces and removes.

use crate::support::{Model, TestDir, assert_contains};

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

#[test]
fn an_earlier_verdict_is_removed_in_every_format() {
    let dir = TestDir::with_models(&Model::llama(1), &Model::llama(1));
    let long_name = "w".repeat(200);
    dir.save(&long_name, &Model::llama(1));

    for (command, files) in [
        ("a b", &["r.txt", "r.json", "r.md", "r.xml", "r.html"][..]),
        (&format!("{long_name} b"), &["r.txt"]),
        ("series a b --atol 1", &["r.txt", "r.json", "r.html"]),
    ] {
        let outputs = format!("-o {}", files.join(" -o "));
        dir.run(&format!("{command} {outputs}")).assert_success();

        dir.run(&format!("a missing {outputs}")).assert_refused(&[]);

        for file in files {
            assert!(!dir.path(file).exists(), "{file} of {command}");
        }
    }
}

#[test]
fn a_mistyped_flag_leaves_no_earlier_pass() {
    let dir = TestDir::with_models(&Model::llama(1), &Model::llama(1));

    for output in [
        "-o r.md",
        "-or.md",
        "-qo r.md",
        "--output r.md",
        "--output=r.md",
    ] {
        dir.run(&format!("a b {output}")).assert_success();

        assert!(!dir.run(&format!("a b --typo {output}")).succeeded());

        assert!(!dir.path("r.md").exists(), "{output}");
    }
}

#[test]
fn a_run_without_a_verdict_keeps_a_file_that_is_no_report() {
    let dir = TestDir::with_models(&Model::llama(1), &Model::llama(1));
    dir.write("notes.md", "my notes");

    for args in [
        "a missing",
        "inspect a",
        "a b --typo",
        "a b -o nowhere/r.md",
    ] {
        assert!(!dir.run(&format!("{args} -o notes.md")).succeeded());

        assert_eq!(dir.read("notes.md"), "my notes", "{args}");
    }
    dir.run("a b -o notes.md").assert_success();
    assert_contains(&dir.read("notes.md"), "PASS");
}

#[test]
fn no_file_of_an_input_folder_is_replaced_whatever_its_name() {
    let dir = inputs_named_like_reports();

    for file in ["m/README.md", "m/modules.json", "m/deep/er/labels.txt"] {
        dir.write(file, "[]");
        for input in ["m", "m/model.safetensors.index.json"] {
            dir.run(&format!("{input} b.json -o {file}"))
                .assert_refused(&["this is an input"]);
        }
        assert_eq!(dir.read(file), "[]");
    }
}

#[cfg(unix)]
#[test]
fn a_file_that_an_input_folder_links_to_is_not_replaced() {
    use std::os::unix::fs::symlink;

    let dir = inputs_named_like_reports();
    dir.write("shared/settings.json", "{}");
    symlink("../shared", dir.path("m/linked")).unwrap();
    symlink(".", dir.path("m/circle")).unwrap();

    dir.run("m b.json -o shared/settings.json")
        .assert_refused(&["this is an input"]);
}

#[test]
fn an_inspection_in_its_own_folder_can_be_repeated() {
    let dir = inputs_named_like_reports();

    for _ in 0..2 {
        dir.run("inspect m -o m/list.txt -o m/list.json")
            .assert_success();
    }
}
