//! `stdiff fingerprint`: its options, and where it writes.

use safetensors::Dtype;

use super::{copy_in, weight, with_models, with_tensors};
use crate::support::{Model, Tensor, TestDir, assert_contains, fixture_cases, fixture_path};

fn text(dir: &TestDir, args: &str) -> String {
    dir.run(&format!("fingerprint {args}"))
        .assert_success()
        .stdout
}

#[test]
fn threads_shards_and_paths_do_not_change_its_bytes() {
    // More than one task's worth of elements.
    let model = Model::llama(1).with("large", Tensor::random(9, &[540_000]));
    let dir = TestDir::new();
    dir.save("one", &model);
    dir.save_sharded("sharded", &model, 3);

    assert_eq!(
        text(&dir, "one --threads 1"),
        text(&dir, "sharded --threads 5")
    );
}

#[test]
fn every_quantization_scheme_passes_against_its_fingerprint() {
    let dir = TestDir::new();
    for case in fixture_cases("quantized") {
        let folder = fixture_path(&format!("quantized/{case}"));
        let checkpoint = stdiff::Checkpoint::open(&folder).unwrap();
        let fingerprint = stdiff::fingerprint(&checkpoint, &Default::default()).unwrap();
        dir.write("fp", fingerprint.to_string());
        let stored = stdiff::Checkpoint::open(dir.path("fp")).unwrap();

        let report = stdiff::compare(&stored, &checkpoint, &Default::default()).unwrap();

        assert_eq!(report.gate.violations, [], "{case}");
        assert_eq!(report.diff.metadata, [], "{case}");
    }
}

#[test]
fn one_of_a_torch_file_stands_for_its_safetensors() {
    let dir = TestDir::new();
    copy_in(&dir, "formats/zip.bin", "a");
    copy_in(&dir, "formats/zip.safetensors", "b");

    dir.run("fingerprint a -o a.fp").assert_success();

    dir.run("a.fp b").assert_success();
}

#[test]
fn it_is_of_the_checkpoint_as_the_options_shape_it() {
    let trained = Model::new()
        .with("ema.old", weight())
        .with("ema.step", Tensor::floats(&[7.0]))
        .with("model.old", weight().tuned(2, 0.1));
    let dir = with_models(&trained, &Model::single(weight().cast(Dtype::BF16)));

    let shaped = text(
        &dir,
        "a --prefix ema. --rename old=w --ignore step --cast bf16",
    );

    assert_eq!(shaped, dir.read("b.fp"));
}

#[test]
fn one_of_a_merge_proves_the_merge() {
    let dir = TestDir::new();
    for file in [
        "base/model.safetensors",
        "merged/model.safetensors",
        "adapter/adapter_config.json",
        "adapter/adapter_model.safetensors",
    ] {
        copy_in(&dir, &format!("lora/bf16/{file}"), file);
    }

    dir.run("fingerprint base --lora adapter -o fp")
        .assert_success();

    dir.run("fp merged --max-rel-l2 0.001").assert_success();
    dir.run("fp base --max-rel-l2 0.001").assert_gate_failed();
}

#[test]
fn one_of_a_fingerprint_is_the_same() {
    let dir = with_models(&Model::llama(1), &Model::llama(1));

    assert_eq!(text(&dir, "a.fp"), dir.read("a.fp"));
}

#[test]
fn names_stay_text_in_a_terminal() {
    let model = Model::new().with("w\u{1b}[2J\u{9b}\u{202e}😀", weight());
    let dir = with_models(&model, &model);

    let is_printable = |byte: u8| byte == b'\n' || (b' '..=b'~').contains(&byte);
    assert!(dir.read("a.fp").bytes().all(is_printable));
    dir.run("a.fp b").assert_success();
}

#[test]
fn a_nan_that_it_takes_in_is_named() {
    let dir = TestDir::with_tensors(&weight().with_value(3, f32::NAN), &weight());

    assert_contains(&dir.run("fingerprint a").stderr, "NaN or infinity");
    assert_eq!(dir.run("fingerprint b").stderr, "");
}

#[test]
fn a_malformed_checkpoint_gets_none() {
    let dir = TestDir::new();
    dir.write("a", [Model::llama(1).to_bytes(), vec![0; 3]].concat());

    dir.run("fingerprint a")
        .assert_refused(&["malformed", "trailing"]);
}

#[test]
fn it_replaces_an_earlier_one_and_no_weights() {
    let dir = with_tensors(&weight(), &weight());
    dir.save("m/model.safetensors", &Model::llama(1));
    dir.write("m/config.json", "{}");

    for _ in 0..2 {
        dir.run("fingerprint m -o m/fingerprint.json")
            .assert_success();
    }
    for args in ["a -o a", "a -o b", "a.fp -o a.fp", "m -o m/config.json"] {
        dir.run(&format!("fingerprint {args}"))
            .assert_refused(&["would replace"]);
    }
}

#[test]
fn a_checkpoint_that_is_called_fingerprint_is_compared() {
    let dir = with_tensors(&weight(), &weight().tuned(2, 0.1));
    dir.save("fingerprint/model.safetensors", &Model::single(weight()));

    dir.run("fingerprint b").assert_gate_failed();
}

#[test]
fn a_folder_of_fingerprints_may_be_called_so() {
    let dir = with_tensors(&weight(), &weight());
    dir.write("fingerprint/old.json", dir.read("a.fp"));

    dir.run("fingerprint b -o fingerprint/new.json")
        .assert_success();

    assert_contains(&dir.read("fingerprint/new.json"), "stdiff.fingerprint/1");
}
