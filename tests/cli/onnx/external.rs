//! Values that lie in files beside the model.

use stdiff::{Checkpoint, ErrorKind};

use super::proto::{F32, I2, model, tensor};
use super::{fixture, fixtures};
use crate::support::{TestDir, assert_contains, assert_empty};

const DATA: &str = "model.onnx.data";

/// The fixture `one_file`, as the folders `a` and `b`.
fn two_copies() -> TestDir {
    let dir = TestDir::new();
    for folder in ["a", "b"] {
        for file in ["model.onnx", DATA] {
            let bytes = fixture(&format!("one_file/{file}"));
            dir.write(&format!("{folder}/{file}"), bytes);
        }
    }
    dir
}

fn data() -> Vec<u8> {
    fixture(&format!("one_file/{DATA}"))
}

/// A folder `m` whose model has one float, at `offset` of `location`.
fn pointing_at(location: &str, offset: u64) -> TestDir {
    let dir = TestDir::new();
    let weight = tensor("w", F32, &[]).external(location, offset);
    dir.write("m/model.onnx", model(&[], &[weight]));
    dir
}

#[test]
fn data_may_be_in_one_file_or_in_one_for_each_tensor() {
    for path in ["one_file", "one_file/model.onnx", "file_each"] {
        let report = fixtures().json(&format!("external.safetensors {path}"));

        assert_eq!(report.counts(), "3 unchanged", "{path}");
        assert_empty(report.list("notes"));
    }
}

#[test]
fn how_the_data_is_cut_into_files_is_no_difference() {
    let outcome = fixtures().run("one_file file_each --whole");

    assert_contains(&outcome.assert_success().stdout, "0 other files");
}

#[test]
fn a_change_in_the_data_is_found() {
    let dir = two_copies();
    let mut changed = data();
    changed[100] ^= 1;
    dir.write("b/model.onnx.data", changed);

    assert_eq!(dir.json("a b").violations(), ["second changed"]);
}

#[test]
fn missing_or_short_data_is_named() {
    let dir = two_copies();
    std::fs::remove_file(dir.path("a/model.onnx.data")).unwrap();
    dir.write("b/model.onnx.data", &data()[..200]);

    dir.run("inspect a").assert_refused(&[DATA, "missing"]);
    dir.run("inspect b").assert_refused(&[DATA, "truncated"]);
}

#[test]
fn data_outside_the_folder_is_refused() {
    for location in ["../outside", "sub/../../outside", "/outside", r"..\outside"] {
        let dir = pointing_at(location, 0);
        dir.write("outside", [0; 4]);

        dir.run("inspect m")
            .assert_refused(&["outside", "not within its folder"]);
    }
}

#[test]
fn data_may_be_in_a_subfolder_or_be_named_like_a_checkpoint() {
    for location in ["./sub/w", "weights.bin"] {
        let dir = pointing_at(location, 0);
        dir.write(&format!("m/{location}"), 1.5_f32.to_le_bytes());

        let listing = dir.json("inspect m --stats");

        assert_eq!(listing.tensor("w")["stats"]["mean"], 1.5, "{location}");
        assert_empty(listing.list("notes"));
    }
}

#[test]
fn bytes_that_no_tensor_has_are_named_and_compared_by_whole() {
    let dir = two_copies();
    dir.write("a/model.onnx.data", [&data()[..], b"one"].concat());
    dir.write("b/model.onnx.data", [&data()[..], b"two"].concat());

    assert_contains(&dir.run("a b").assert_success().stdout, "3 bytes of");
    dir.run("a b --whole").assert_gate_failed();
}

#[test]
fn padding_before_a_tensor_is_not_worth_a_note() {
    let dir = TestDir::new();
    let first = tensor("v", F32, &[]).external("data", 0);
    let aligned = tensor("w", F32, &[]).external("data", 4096);
    dir.write("model.onnx", model(&[], &[first, aligned]));
    dir.write("data", [0; 4100]);

    assert_empty(dir.json("inspect model.onnx").list("notes"));
}

#[test]
fn other_bytes_than_zeros_are_no_padding() {
    let dir = TestDir::new();
    for (folder, filling) in [("a", 1), ("b", 2)] {
        let first = tensor("v", F32, &[]).external("data", 0);
        let aligned = tensor("w", F32, &[]).external("data", 4096);
        let mut data = [0; 4100];
        data[2000] = filling;
        dir.write(
            &format!("{folder}/model.onnx"),
            model(&[], &[first, aligned]),
        );
        dir.write(&format!("{folder}/data"), data);
    }

    assert_contains(&dir.run("a b").assert_success().stdout, "4092 bytes of");
    dir.run("a b --whole").assert_gate_failed();
}

#[test]
fn data_that_is_named_like_a_checkpoint_does_not_hide_the_real_fault() {
    let dir = pointing_at("weights.bin", 60);
    dir.write("m/weights.bin", [b'?'; 40]);
    dir.run("inspect m")
        .assert_refused(&["weights.bin", "expected at least 64 bytes"]);

    dir.write("m/model.onnx", &fixture("net.onnx")[..100]);
    dir.run("inspect m")
        .assert_refused(&["model.onnx", "truncated"]);
}

#[test]
fn shared_data_of_narrow_integers_counts_by_its_elements() {
    const ELEMENTS: i64 = 1 << 20;
    let sharing = |index| tensor(&format!("w{index}"), I2, &[ELEMENTS]).external("data", 0);
    let tensors = Vec::from_iter((0..2000).map(sharing));
    let dir = TestDir::new();
    dir.write("model.onnx", model(&[], &tensors));
    dir.write("data", vec![0; ELEMENTS as usize / 4]);

    dir.run("inspect model.onnx")
        .assert_refused(&["64 times its external data"]);
}

#[test]
fn an_offset_that_overflows_is_refused() {
    let dir = pointing_at("data", u64::MAX);
    dir.write("m/data", [0; 4]);

    dir.run("inspect m").assert_refused(&["data", "truncated"]);
}

#[test]
fn a_small_model_cannot_have_its_data_read_without_end() {
    const ELEMENTS: i64 = 1 << 18;
    let sharing = |index| tensor(&format!("w{index}"), F32, &[ELEMENTS]).external("data", 0);
    let dir = TestDir::new();
    dir.write(
        "model.onnx",
        model(&[], &Vec::from_iter((0..2000).map(sharing))),
    );
    dir.write("data", vec![0; 4 * ELEMENTS as usize]);

    dir.run("inspect model.onnx")
        .assert_refused(&["64 times its external data"]);
}

#[test]
fn bytes_alone_say_which_file_they_lack() {
    let error = Checkpoint::from_bytes("m", fixture("one_file/model.onnx")).unwrap_err();

    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert_contains(&error.to_string(), DATA);
}

#[test]
fn git_is_not_given_the_working_trees_data_for_a_committed_model() {
    let dir = two_copies();
    dir.write("blob/model.onnx", fixture("one_file/model.onnx"));

    let outcome = dir.run("git-diff b/model.onnx blob/model.onnx 1f 100644 b/model.onnx 00 100644");

    assert_contains(&outcome.assert_success().stdout, "not read");
}

#[cfg(feature = "remote")]
#[test]
fn a_server_is_asked_for_the_data_beside_the_model() {
    use crate::support::server::{Response, Server};

    let server = Server::start(|request| match request.target.strip_prefix("/m/") {
        Some(file @ ("model.onnx" | DATA)) => {
            Response::ranged(request, &fixture(&format!("one_file/{file}")))
        }
        _ => Response::status(404),
    });

    for path in ["m/", "m/model.onnx"] {
        let report = fixtures().json(&format!("external.safetensors {}/{path}", server.url));
        assert_eq!(report.counts(), "3 unchanged", "{path}");
    }
}

#[cfg(feature = "remote")]
#[test]
fn padding_on_a_server_is_checked_too() {
    use crate::support::server::{Response, Server};

    let weight = tensor("w", F32, &[]).external("data", 4096);
    let first = tensor("v", F32, &[]).external("data", 0);
    let file = model(&[], &[first, weight]);
    let server = Server::start(move |request| match request.target.as_str() {
        "/m/model.onnx" => Response::ranged(request, file.as_ref()),
        "/m/data" => Response::ranged(request, &[1; 4100]),
        _ => Response::status(404),
    });

    let outcome = fixtures().run(&format!("inspect {}/m/model.onnx --stats", server.url));

    assert_contains(&outcome.assert_success().stdout, "4092 bytes of");
}
