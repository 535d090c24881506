//! A run's folder, with a folder for each step.

use super::{copy_case, with_save};
use crate::support::{TestDir, assert_contains, read_fixture};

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

#[test]
fn the_state_of_a_data_loader_is_never_taken_for_the_model() {
    let dir = with_save("zero3");
    let loader = read_fixture("formats/zip.bin");
    dir.write("save/dl_state_dict.bin", &loader);
    for step in ["megatron", "unknown"] {
        dir.write(&format!("{step}/data.pt"), &loader);
    }
    copy_case(&dir, "dcp-rows", "megatron/actor/dist_ckpt");
    dir.write("unknown/actor/other.pt", &loader);

    dir.run("save save/global_step0").assert_success();
    dir.run("model.safetensors megatron").assert_success();
    dir.run("unknown unknown")
        .assert_refused(&["holds it: actor"]);
}

#[test]
fn another_programs_latest_does_not_get_in_the_way() {
    let dir = TestDir::new();
    for (folder, latest) in [("version", "1.2.0"), ("path", "/srv/models")] {
        dir.write(
            &format!("{folder}/model.onnx"),
            read_fixture("onnx/net.onnx"),
        );
        dir.write(&format!("{folder}/latest"), latest);
    }
    dir.run("version path").assert_success();
}

#[test]
fn a_series_without_a_gate_warns_of_a_replica_that_differs() {
    let dir = with_save("ranks-replicas");
    super::bump(&dir, "save/model_world_size_4_rank_3.pt", 21.5);

    let outcome = dir.run("series model.safetensors save").assert_success();

    assert_contains(&outcome.stderr, "the ranks disagree");
}
