//! A run's folder, with a folder for each step.

use super::{copy_case, with_save};
use crate::support::TestDir;

#[test]
fn series_follows_each_trainers_steps_in_the_order_of_their_numbers() {
    let cases = [
        ("dcp-rows", ["step-9", "step-10"], ""),
        ("dcp-rows", ["iter_0000009", "iter_0000010"], ""),
        ("zero3/global_step0", ["global_step9", "global_step10"], ""),
        ("ranks-rows", ["global_step_9", "global_step_10"], "/actor"),
    ];
    for (case, steps, inner) in cases {
        let dir = TestDir::new();
        for step in steps {
            copy_case(&dir, case, &format!("run/{step}{inner}"));
        }

        let series = dir.json("series run");

        let [first, second] = steps;
        assert!(
            series["first"].as_str().unwrap().ends_with(first),
            "{first}"
        );
        assert!(
            series["steps"][0]["source"]
                .as_str()
                .unwrap()
                .ends_with(second),
            "{second}"
        );
    }
}

#[test]
fn the_steps_of_two_runs_are_not_mixed() {
    let dir = TestDir::new();
    for step in ["step-1", "step-2", "iter_0000001"] {
        copy_case(&dir, "dcp-rows", &format!("run/{step}"));
    }
    dir.run("series run").assert_refused(&["two runs"]);
}

#[test]
fn a_run_stands_for_the_step_that_it_names() {
    for (case, step) in [
        ("dcp-rows", "iter_0000012"),
        ("ranks-rows", "global_step_12/actor"),
    ] {
        let dir = with_save(case);
        copy_case(&dir, case, &format!("run/{step}"));
        dir.write("run/latest_checkpointed_iteration.txt", "12\r\n");

        dir.run("model.safetensors run").assert_success();
    }
}

#[test]
fn a_step_that_is_named_has_to_be_in_the_run() {
    let dir = with_save("zero3");

    dir.write("save/latest", "global_step7");
    dir.run("inspect save")
        .assert_refused(&["global_step7", "missing"]);
    dir.write("save/latest", "../save/global_step0");
    dir.run("inspect save")
        .assert_refused(&["latest", "no folder within"]);
}
