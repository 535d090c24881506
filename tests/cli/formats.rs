//! PyTorch, NumPy and GGUF files are read as their own libraries read them.
//!
//! In tests/fixtures/formats, a file's twin is a safetensors file of what the library that wrote
//! it reads from it.

use crate::support::{TestDir, assert_contains, assert_near, offset_of, read_fixture};

fn fixtures() -> TestDir {
    TestDir::in_fixtures("formats")
}

/// Checks with the file on each side in turn.
#[track_caller]
fn assert_equals_twin(file: &str, twin: &str) {
    fixtures().run(&format!("{file} {twin}")).assert_success();
    fixtures().run(&format!("{twin} {file}")).assert_success();
}

#[test]
fn each_torch_file_equals_its_twin() {
    assert_equals_twin("zip.bin", "zip.safetensors");
    assert_equals_twin("deflated.bin", "zip.safetensors");
    assert_equals_twin("legacy.bin", "legacy.safetensors");
    assert_equals_twin("module.pt", "module.safetensors");
    assert_equals_twin("extras.pt", "extras.safetensors");
    assert_equals_twin("framed.pt", "framed.safetensors");
}

#[test]
fn each_numpy_file_equals_its_twin() {
    assert_equals_twin("stored.npz", "arrays.safetensors");
    assert_equals_twin("one.npy", "one.safetensors");
}

#[test]
fn each_gguf_conversion_equals_its_twin() {
    assert_equals_twin("llama.gguf", "llama.safetensors");
    assert_equals_twin("qwen2-00002-of-00002.gguf", "qwen2.safetensors");
    assert_equals_twin("qwen3.gguf", "qwen3.safetensors");
    assert_equals_twin("gemma2.gguf", "gemma2.safetensors");
}

#[test]
fn a_training_checkpoint_has_dotted_names() {
    let report = fixtures().json("inspect training.ckpt");

    assert_eq!(
        report.tensor("optimizer.state.0.exp_avg")["shape"],
        report.tensor("model.0.weight")["shape"]
    );
}

#[test]
fn the_plain_values_of_a_training_checkpoint_are_metadata() {
    let report = fixtures().json("inspect training.ckpt");

    let metadata = &report["metadata"];
    assert_eq!(metadata["epoch"], "3");
    assert_eq!(metadata["optimizer.param_groups.0.betas"], "[0.9, 0.999]");
    let args = metadata["args"].as_str().unwrap();
    assert!(args.starts_with("<argparse.Namespace"), "{args}");
}

#[test]
fn a_trainers_other_files_are_passed_over() {
    let dir = TestDir::new();
    dir.write("run/pytorch_model.bin", read_fixture("formats/zip.bin"));
    dir.write("run/optimizer.pt", read_fixture("formats/training.ckpt"));
    dir.write("twin", read_fixture("formats/zip.safetensors"));

    let screen = dir.run("run twin").assert_success().stdout;

    assert_contains(&screen, "optimizer.pt");
}

#[test]
fn a_torch_dtype_that_cannot_be_decoded_is_compared_by_its_bytes() {
    let report = fixtures().json("chalf.pt chalf.pt");

    assert_eq!(report.counts(), "1 unchanged");
}

#[test]
fn a_compressed_member_is_read_whole() {
    let report = fixtures().json("arrays.safetensors compressed.npz");

    assert_eq!(report.counts(), "1 added, 4 unchanged");
    assert_near(
        &report.tensor("long")["after"]["stats"]["mean"],
        3.95,
        1e-12,
    );
}

#[test]
fn gguf_blocks_are_decoded() {
    let args = "blocks.safetensors blocks.gguf --allow retyped --max-rel-l2 1e-7 --ignore opaque";

    fixtures().run(args).assert_success();
}

#[test]
fn a_long_gguf_array_is_shown_by_its_length() {
    let outcome = fixtures().run("inspect blocks.gguf --metadata");

    assert_contains(&outcome.assert_success().stdout, "100 items");
}

#[test]
fn one_token_of_a_long_vocabulary_is_a_difference() {
    let before = read_fixture("formats/blocks.gguf");
    let mut after = before.clone();
    let offset = offset_of(&after, b"token77");
    after[offset] = b'T';
    let dir = TestDir::new();
    dir.write("a", before);
    dir.write("b", after);

    assert_eq!(dir.json("a b")["metadata"][0]["key"], "vocabulary");
}

#[test]
fn an_unknown_gguf_architecture_is_named() {
    let outcome = fixtures().run("llama.safetensors blocks.gguf");

    let screen = outcome.assert_gate_failed().stdout;
    assert_contains(&screen, "\"test\" is not in stdiff's table");
}

#[test]
fn raw_leaves_gguf_names_unmapped() {
    let report = fixtures().json("llama.safetensors llama.gguf --raw --no-renames");

    assert_eq!(report.counts(), "11 added, 11 removed");
}

#[test]
fn gguf_mapping_holds_across_a_rename() {
    fixtures()
        .run(r"gemma2.safetensors gemma2.gguf --rename ^model\.= --allow renamed")
        .assert_success();
}

#[test]
fn a_split_gguf_names_its_missing_part() {
    let dir = TestDir::new();
    let first_part = read_fixture("formats/qwen2-00001-of-00002.gguf");
    dir.write("m-00001-of-00002.gguf", first_part);

    dir.run("inspect m-00001-of-00002.gguf")
        .assert_refused(&["m-00002-of-00002"]);
}

#[test]
fn part_of_a_split_gguf_is_refused_under_any_name() {
    let dir = TestDir::new();
    dir.write("blob", read_fixture("formats/qwen2-00001-of-00002.gguf"));

    dir.run("inspect blob").assert_refused(&["split over 2"]);
}
