//! What holds for every layout.

use std::fs;

use serde_json::json;

use super::{bump, copy_case, remove, with_save};
use crate::support::TestDir;

const WHOLE_MODELS: [&str; 9] = [
    "dcp-rows",
    "dcp-mesh",
    "dcp-no-collectives",
    "dcp-safetensors",
    "ranks-rows",
    "ranks-mesh",
    "ranks-replicas",
    "ranks-off-mesh",
    "ranks-sharded-tensor",
];

#[test]
fn each_layout_equals_the_model() {
    let dir = TestDir::in_fixtures("trainers");
    for case in WHOLE_MODELS {
        let report = dir.json(&format!("model.safetensors {case}"));

        assert_eq!(report.counts(), "7 unchanged", "{case}");
        assert_eq!(report["gate"]["passed"], true, "{case}");
    }
}

#[test]
fn how_a_model_was_cut_is_no_difference_even_in_metadata_or_files() {
    let dir = TestDir::in_fixtures("trainers");
    dir.run("dcp-rows dcp-mesh --whole --deny metadata")
        .assert_success();
    dir.run("ranks-rows ranks-mesh --whole --deny metadata")
        .assert_success();
}

#[test]
fn a_fingerprint_does_not_depend_on_the_cut() {
    let dir = TestDir::in_fixtures("trainers");
    let rows = dir.run("fingerprint dcp-rows").assert_success();
    let mesh = dir.run("fingerprint dcp-mesh").assert_success();
    assert_eq!(rows.stdout, mesh.stdout);
}

#[test]
fn a_changed_element_is_found_at_its_index_in_the_whole() {
    let cases = [
        ("dcp-rows/__2_0.distcp", 21.5, "embed.weight", [6, 2]),
        ("dcp-mesh/__3_0.distcp", 77.5, "down.weight", [2, 7]),
        ("dcp-mesh/__1_0.distcp", 34.5, "up.weight", [4, 0]),
        (
            "dcp-no-collectives/__1_0.distcp",
            21.5,
            "embed.weight",
            [6, 2],
        ),
        (
            "dcp-safetensors/shard-00002-model-00001-of-00001.safetensors",
            11.5,
            "embed.weight",
            [3, 1],
        ),
        (
            "ranks-mesh/model_world_size_4_rank_2.pt",
            29.5,
            "up.weight",
            [2, 1],
        ),
        (
            "ranks-sharded-tensor/model_world_size_2_rank_1.pt",
            66.5,
            "down.weight",
            [1, 4],
        ),
    ];
    for (path, value, tensor, index) in cases {
        let (case, file) = path.split_once('/').unwrap();
        let dir = with_save(case);
        bump(&dir, &format!("save/{file}"), value);

        let report = dir.json("model.safetensors save");

        assert_eq!(report.violations(), [format!("{tensor} changed")], "{path}");
        assert_eq!(
            report.tensor(tensor)["delta"]["max_abs_index"],
            json!(index),
            "{path}"
        );
    }
}

const LAST_FILES: [&str; 7] = [
    "dcp-rows/__2_0.distcp",
    "dcp-rows/.metadata",
    "dcp-no-collectives/__1.metadata",
    "ranks-rows/model_world_size_3_rank_2.pt",
    "zero2/global_step0/bf16_zero_pp_rank_2_mp_rank_00_optim_states.pt",
    "zero2/global_step0/mp_rank_00_model_states.pt",
    "zero3/global_step0/zero_pp_rank_2_mp_rank_00_model_states.pt",
];

#[test]
fn a_missing_file_is_named_without_reading_any_values() {
    for path in LAST_FILES {
        let (case, file) = path.split_once('/').unwrap();
        let dir = with_save(case);
        remove(&dir, &format!("save/{file}"));

        dir.run("inspect save").assert_refused(&[file, "missing"]);
    }
}

#[test]
fn a_cut_file_is_named_without_reading_any_values() {
    for path in LAST_FILES {
        let (case, file) = path.split_once('/').unwrap();
        let dir = with_save(case);
        let copy = format!("save/{file}");
        let bytes = fs::read(dir.path(&copy)).unwrap();
        dir.write(&copy, &bytes[..bytes.len() - 1]);

        dir.run("inspect save").assert_refused(&[file]);
    }
}

#[test]
fn an_exported_model_beside_a_save_stands_for_the_folder() {
    let dir = with_save("zero3");
    copy_case(&dir, "dcp-rows", "save");
    fs::copy(
        dir.path("model.safetensors"),
        dir.path("save/model.safetensors"),
    )
    .unwrap();

    let outcome = dir.run("model.safetensors save").assert_success();

    assert!(outcome.stdout.contains("passed over"), "{}", outcome.stdout);
}

#[test]
fn a_hole_in_sharded_safetensors_names_the_tensor() {
    let dir = with_save("dcp-safetensors");
    remove(&dir, "save/shard-00002-model-00001-of-00001.safetensors");
    dir.run("inspect save")
        .assert_refused(&["a hole", ".weight"]);
}

#[test]
fn shards_that_overlap_are_refused() {
    let dir = with_save("dcp-safetensors");
    let file = "save/shard-00002-model-00001-of-00001.safetensors";
    super::replace(&dir, file, b"[3, 0]", b"[2, 0]");
    dir.run("inspect save")
        .assert_refused(&["overlap", "[2, 0]"]);
}

#[test]
fn a_file_of_any_other_name_does_not_displace_a_save() {
    for (case, file) in [("dcp-rows", "stats.safetensors"), ("zero3", "mine.pt")] {
        let dir = with_save(case);
        fs::copy(
            dir.path("model.safetensors"),
            dir.path(&format!("save/{file}")),
        )
        .unwrap();

        dir.run("save save")
            .assert_refused(&[file, "both a distributed checkpoint"]);
    }
}

#[test]
fn sharded_safetensors_need_every_file_of_the_model() {
    let dir = with_save("dcp-safetensors");
    for rank in 1..=3 {
        let name = |count| format!("save/shard-0000{rank}-model-00001-of-0000{count}.safetensors");
        super::rename(&dir, &name(1), &name(2));
    }
    dir.run("save save")
        .assert_refused(&["model-00002-of-00002", "missing"]);
}
