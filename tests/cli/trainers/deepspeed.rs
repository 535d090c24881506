//! DeepSpeed ZeRO. In these cases `down` is frozen, and `head` is tied to `embed`.

use std::fs;

use serde_json::json;

use super::{bump, remove, with_save};
use crate::support::{TestDir, assert_contains, offset_of};

const STAGE_3_OPTIMIZER: &str = "save/global_step0/zero_pp_rank_2_mp_rank_00_optim_states.pt";

#[test]
fn each_stage_has_the_model_and_the_tied_name() {
    let dir = TestDir::in_fixtures("trainers");
    for case in ["zero1", "zero2", "zero3", "zero3/global_step0"] {
        let report = dir.json(&format!("model.safetensors {case} --allow retyped"));

        assert_eq!(report.violations(), ["head.weight added"], "{case}");
    }
}

#[test]
fn master_weights_and_float_buffers_are_f32_and_the_rest_keeps_its_dtype() {
    let report = TestDir::in_fixtures("trainers").json("inspect zero2");

    let dtypes =
        ["up.weight", "scale", "down.weight", "steps"].map(|name| &report.tensor(name)["dtype"]);
    assert_eq!(dtypes, ["F32", "F32", "BF16", "I64"]);
}

#[test]
fn a_tied_parameter_changes_under_both_names() {
    let dir = with_save("zero3");
    super::copy_case(&dir, "zero3", "original");
    bump(&dir, STAGE_3_OPTIMIZER, 15.5);

    let report = dir.json("original save");

    assert_eq!(
        report.violations(),
        ["embed.weight changed", "head.weight changed"]
    );
    assert_eq!(
        report.tensor("head.weight")["delta"]["max_abs_index"],
        json!([4, 2])
    );
}

#[test]
fn a_buffer_is_a_replica_in_stage_3() {
    let dir = with_save("zero3");
    bump(
        &dir,
        "save/global_step0/zero_pp_rank_1_mp_rank_00_model_states.pt",
        85.5,
    );

    assert_eq!(dir.json("save save").findings(), ["replicas-differ scale"]);
}

#[test]
fn the_report_says_what_was_not_compared() {
    let outcome = TestDir::in_fixtures("trainers")
        .run("zero1 zero3")
        .assert_success();
    assert_contains(&outcome.stdout, "moments");
    assert_contains(&outcome.stdout, "global_step0, which latest names");
}

#[test]
fn stage_3_without_its_optimizer_has_no_weights() {
    let dir = with_save("zero3");
    for rank in 0..3 {
        remove(
            &dir,
            &STAGE_3_OPTIMIZER.replace("rank_2", &format!("rank_{rank}")),
        );
    }
    dir.run("save save")
        .assert_refused(&["rank_0_mp_rank_00_optim_states.pt", "missing"]);
}

#[test]
fn a_file_of_a_rank_too_many_is_refused() {
    let dir = with_save("zero3");
    let extra = STAGE_3_OPTIMIZER.replace("rank_2", "rank_3");
    fs::copy(dir.path(STAGE_3_OPTIMIZER), dir.path(&extra)).unwrap();

    dir.run("inspect save")
        .assert_refused(&["rank_3", "two saves"]);
}

#[test]
fn a_partition_of_another_layout_is_refused() {
    let dir = with_save("zero3");
    super::copy_case(&dir, "zero1", "other");
    fs::copy(
        dir.path(&STAGE_3_OPTIMIZER.replace("save", "other")),
        dir.path(STAGE_3_OPTIMIZER),
    )
    .unwrap();

    dir.run("inspect save")
        .assert_refused(&["rank_2", "its stage"]);
}

#[test]
fn what_needs_the_models_code_is_refused_with_the_reason() {
    let cases = [
        ("mp_rank_01_model_states.pt", "tensor-parallel"),
        ("layer_03-model_states.pt", "pipeline"),
        ("layer_0_expert_1_mp_rank_00_model_states.pt", "experts"),
    ];
    for (file, reason) in cases {
        let dir = with_save("zero2");
        dir.write(&format!("save/global_step0/{file}"), "");

        dir.run("inspect save")
            .assert_refused(&["without the model's code", reason]);
    }
}

#[test]
fn tensor_parallelism_shows_in_the_first_ranks_file_alone() {
    let dir = with_save("zero2");
    let file = "save/global_step0/mp_rank_00_model_states.pt";
    let mut bytes = fs::read(dir.path(file)).unwrap();
    let key = offset_of(&bytes, b"mp_world_size");
    let number = key + offset_of(&bytes[key..], b"K\x01") + 1;
    bytes[number] = 2;
    dir.write(file, bytes);

    dir.run("inspect save").assert_refused(&["tensor-parallel"]);
}

#[test]
fn a_placeholder_whose_values_are_in_no_file_is_not_compared() {
    let dir = with_save("zero3");
    for rank in 0..3 {
        let file = format!("save/global_step0/zero_pp_rank_{rank}_mp_rank_00_model_states.pt");
        // The first is its key in the module's state dict.
        super::replace(&dir, &file, b"up.bias", b"up.lost");
    }
    assert_eq!(dir.json("save save").violations(), ["up.lost not-compared"]);
}
