//! `torch.distributed.checkpoint`.

use std::fs;

use serde_json::json;

use super::{bump, remove, rename, replace, with_save};
use crate::support::{TestDir, assert_contains, assert_lacks, read_fixture};

#[test]
fn plain_items_are_metadata_and_a_tuple_gives_its_tensors() {
    let report = TestDir::in_fixtures("trainers").json("inspect dcp-training");

    let metadata = json!({"epoch": "3", "pair.1": "7", "run.name": "tiny"});
    assert_eq!(report["metadata"], metadata);
    assert_eq!(report.tensor("pair.0")["shape"], json!([2]));
}

#[test]
fn a_chunk_is_read_by_its_own_strides() {
    let dir = with_save("dcp-training");
    super::copy_case(&dir, "dcp-training", "other");
    let has_it = |file: &&str| {
        let bytes = fs::read(dir.path(file)).unwrap();
        bytes.windows(4).any(|word| word == 201.5f32.to_le_bytes())
    };
    let file = ["other/__0_0.distcp", "other/__1_0.distcp"]
        .into_iter()
        .find(has_it);
    bump(&dir, file.unwrap(), 201.5);

    let report = dir.json("save other");

    assert_eq!(
        report.tensor("transposed")["delta"]["max_abs_index"],
        json!([1, 0])
    );
}

#[test]
fn the_prefix_of_the_model_in_a_training_state_is_suggested() {
    let dir = TestDir::in_fixtures("trainers");

    let before = dir
        .run("dcp-training model.safetensors")
        .assert_gate_failed();
    let after = dir
        .run("model.safetensors dcp-training")
        .assert_gate_failed();
    let taken = dir.run("dcp-training model.safetensors --before-prefix model.");

    assert_contains(&before.stdout, "--before-prefix \"model.\"");
    assert_contains(&after.stdout, "--after-prefix \"model.\"");
    assert_lacks(&taken.assert_success().stdout, "among other tensors");
}

#[test]
fn the_metadata_file_stands_for_its_folder() {
    let dir = TestDir::in_fixtures("trainers");
    dir.run("model.safetensors dcp-rows/.metadata")
        .assert_success();
}

#[test]
fn one_data_file_is_not_taken_for_a_checkpoint() {
    let dir = TestDir::in_fixtures("trainers");
    dir.run("inspect dcp-rows/__0_0.distcp")
        .assert_refused(&["give its folder"]);
}

#[test]
fn a_stored_path_may_not_leave_the_folder() {
    let dir = with_save("dcp-rows");
    rename(&dir, "save/__1_0.distcp", "1_0.distc");
    replace(&dir, "save/.metadata", b"__1_0.distcp", b"../1_0.distc");

    dir.run("inspect save")
        .assert_refused(&["../1_0.distc", "outside"]);
}

#[test]
fn a_chunk_that_is_not_as_listed_is_refused() {
    let dir = with_save("dcp-rows");
    replace(&dir, "save/.metadata", b"float32", b"float64");

    dir.run("save save")
        .assert_refused(&[".distcp", "where the metadata says F64"]);
}

#[test]
fn bytes_that_the_metadata_does_not_list_are_named() {
    let dir = with_save("dcp-rows");
    let bytes = read_fixture("trainers/dcp-rows/__1_0.distcp");
    dir.write("save/__1_0.distcp", [&bytes[..], b"more"].concat());

    let outcome = dir.run("model.safetensors save").assert_success();

    assert_contains(&outcome.stdout, "4 bytes of save/__1_0.distcp");
}

#[test]
fn without_collectives_every_rank_has_a_replica() {
    let dir = with_save("dcp-no-collectives");
    bump(&dir, "save/__1_0.distcp", 85.5);

    let report = dir.json("model.safetensors save");

    assert_eq!(report.findings(), ["replicas-differ scale"]);
}

#[test]
fn megatrons_common_state_is_part_of_its_save() {
    let dir = with_save("dcp-rows");
    dir.write("save/metadata.json", r#"{"sharded_backend": "torch_dist"}"#);
    dir.write("save/common.pt", read_fixture("formats/zip.bin"));

    let report = dir.json("model.safetensors save");

    assert_contains(&report.counts(), "added");
    remove(&dir, "save/.metadata");
    dir.run("save save")
        .assert_refused(&[".metadata", "missing"]);
}

#[test]
fn megatrons_other_formats_are_refused() {
    let dir = TestDir::new();
    dir.write("zarr/metadata.json", r#"{"sharded_backend": "zarr"}"#);
    dir.write("zarr/common.pt", read_fixture("formats/zip.bin"));
    dir.write("ranks/mp_rank_01/model_optim_rng.pt", "");

    dir.run("zarr zarr")
        .assert_refused(&["\"zarr\"", "torch_dist"]);
    dir.run("ranks ranks")
        .assert_refused(&["without the model's code"]);
}

#[test]
fn the_manual_shows_what_is_printed() {
    let page = include_str!("../../../docs/trainers.md");
    let dir = TestDir::in_fixtures("trainers");
    let sessions = Vec::from_iter(page.split("```text\n$ stdiff ").skip(1));
    assert_eq!(sessions.len(), 2);
    for session in sessions {
        let (args, rest) = session.split_once('\n').unwrap();
        let (shown, _) = rest.split_once("```").unwrap();

        assert_eq!(dir.run(args).stdout, shown);
    }
}

#[test]
fn the_empty_file_of_an_idle_thread_is_part_of_the_save() {
    let dir = with_save("dcp-rows");
    super::copy_case(&dir, "dcp-rows", "threads");
    dir.write("threads/__0_1.distcp", "");
    dir.run("save threads --whole").assert_success();
}

#[test]
fn tensors_that_share_one_long_list_of_chunks_are_refused() {
    const COUNT: usize = 1500;
    let object = |class: &str, attributes: &str| {
        format!("ctorch.distributed.checkpoint.metadata\n{class}\n)R({attributes}db")
    };
    let text = |text: &str| format!("U{}{text}", text.len() as u8 as char);
    let empty = format!("{}(I0\nt{}(I0\nt", text("offsets"), text("sizes"));
    let chunks = object("ChunkStorageMetadata", &empty).repeat(COUNT);
    let properties = object(
        "TensorProperties",
        &format!("{}ctorch\nfloat32\n", text("dtype")),
    );
    let attributes = format!(
        "{}{properties}{}(I0\nt{}({chunks}l",
        text("properties"),
        text("size"),
        text("chunks")
    );
    let tensor = object("TensorStorageMetadata", &attributes);
    let items = String::from_iter((0..COUNT).map(|index| text(&index.to_string()) + "g0\n"));
    let tables = format!(
        "{}({items}d{}}}",
        text("state_dict_metadata"),
        text("storage_data")
    );
    let dir = TestDir::new();
    dir.write(
        "save/.metadata",
        format!("{tensor}p0\n0{}.", object("Metadata", &tables)),
    );

    dir.run("inspect save")
        .assert_refused(&["a million chunks"]);
}
