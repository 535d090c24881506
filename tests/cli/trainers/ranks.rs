//! A state dict from each rank, and the replicas in those.

use std::fs;

use super::{bump, copy_case, rename, replace, with_save};
use crate::support::{TestDir, assert_contains, assert_lacks, read_fixture};

/// A save in which rank 3's copy of an element of `embed.weight` is not that of rank 1.
fn with_differing_replica() -> TestDir {
    let dir = with_save("ranks-replicas");
    bump(&dir, "save/model_world_size_4_rank_3.pt", 21.5);
    dir
}

#[test]
fn a_replica_that_differs_is_malformed_on_either_side() {
    let dir = with_differing_replica();
    for pair in [
        "model.safetensors save",
        "save model.safetensors",
        "save save",
    ] {
        let report = dir.json(pair);

        assert_eq!(report.counts(), "7 unchanged", "{pair}");
        assert_eq!(
            report.findings(),
            ["replicas-differ embed.weight"],
            "{pair}"
        );
        assert_eq!(
            report["gate"]["violations"][0]["rule"], "malformed",
            "{pair}"
        );
        dir.run(&format!("{pair} --allow changed"))
            .assert_gate_failed();
        dir.run(&format!("{pair} --allow malformed"))
            .assert_success();
        dir.run(&format!("{pair} --allow malformed --deny replicas-differ"))
            .assert_gate_failed();
    }
}

#[test]
fn every_job_that_reads_values_reads_the_replicas() {
    let dir = with_differing_replica();
    let fault = "the ranks disagree on embed.weight";

    assert_contains(&dir.run("inspect save --stats").stdout, fault);
    assert_contains(&dir.run("show save save embed.weight").stdout, fault);
    assert_lacks(&dir.run("show save save up.weight").stdout, fault);
    dir.run("fingerprint save").assert_refused(&[fault]);
    dir.run("series model.safetensors save --max-rel-l2 1")
        .assert_gate_failed();
    let against_base = dir.run("model.safetensors model.safetensors --base save");
    assert_contains(&against_base.assert_gate_failed().stdout, fault);
}

#[test]
fn structure_alone_reads_no_replica() {
    let dir = with_differing_replica();
    dir.run("model.safetensors save --structure-only")
        .assert_success();
}

#[test]
fn a_tensor_that_one_rank_lacks_is_a_replica_that_differs() {
    let dir = with_save("ranks-rows");
    replace(
        &dir,
        "save/model_world_size_3_rank_1.pt",
        b"scale",
        b"shift",
    );

    let report = dir.json("save save --structure-only");

    assert_eq!(
        report.findings(),
        ["replicas-differ scale", "replicas-differ shift"]
    );
}

#[test]
fn files_that_swapped_names_are_malformed() {
    let dir = with_save("ranks-rows");
    let file = |rank: &str| format!("save/model_world_size_3_rank_{rank}.pt");
    rename(&dir, &file("0"), &file("spare"));
    rename(&dir, &file("1"), &file("0"));
    rename(&dir, &file("spare"), &file("1"));

    let outcome = dir.run("model.safetensors save").assert_gate_failed();

    assert_contains(&outcome.stdout, "it holds the shards of rank 1");
}

#[test]
fn one_ranks_file_in_the_place_of_anothers_leaves_a_hole() {
    let dir = with_save("ranks-rows");
    let file = |rank| dir.path(&format!("save/model_world_size_3_rank_{rank}.pt"));
    fs::copy(file(0), file(1)).unwrap();

    dir.run("inspect save")
        .assert_refused(&["embed.weight", "hole", "[3, 0]"]);
}

#[test]
fn the_files_of_two_world_sizes_are_refused() {
    let dir = with_save("ranks-rows");
    copy_case(&dir, "ranks-mesh", "save");
    dir.run("inspect save")
        .assert_refused(&["two saves", "model_world_size_4_rank_0.pt"]);
}

#[test]
fn a_sum_that_was_not_taken_is_refused() {
    let dir = TestDir::in_fixtures("trainers");
    dir.run("inspect ranks-partial")
        .assert_refused(&["not yet taken", "full_tensor()"]);
}

#[test]
fn a_step_stands_for_its_actor_and_not_for_its_data_loader() {
    let dir = with_save("ranks-rows");
    copy_case(&dir, "ranks-rows", "step/actor");
    copy_case(&dir, "ranks-mesh", "step/critic");
    dir.write("step/data.pt", read_fixture("formats/zip.bin"));

    let outcome = dir.run("model.safetensors step").assert_success();

    assert_contains(&outcome.stdout, "critic/model_world_size_4_rank_0.pt");
}

#[test]
fn a_shard_that_repeats_its_storage_without_end_is_refused() {
    let dir = TestDir::in_fixtures("trainers");
    dir.run("inspect ranks-expanded")
        .assert_refused(&["its views expand"]);
}
