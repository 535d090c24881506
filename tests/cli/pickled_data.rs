//! No data in a torch file goes unread: each storage and array is compared, or is named and fails.
//!
//! In tests/fixtures/pickles, NAME.a.pt and NAME.b.pt differ in one thing, which is under the key `x`.

use std::io::{Cursor, Write};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::support::{TestDir, read_fixture};

fn fixtures() -> TestDir {
    TestDir::in_fixtures("pickles")
}

/// Checks that a pair has these violations, and that neither of its files differs from itself.
#[track_caller]
fn assert_compared(pair: &str, violations: &[&str]) {
    let report = fixtures().json(&format!("{pair}.a.pt {pair}.b.pt"));
    assert_eq!(report.violations(), violations, "{pair}");
    for side in ["a", "b"] {
        let args = format!("{pair}.{side}.pt {pair}.{side}.pt --deny metadata");
        fixtures().run(&args).assert_success();
    }
}

#[track_caller]
fn assert_not_compared(pair: &str, tensor: &str) {
    let report = fixtures().json(&format!("{pair}.a.pt {pair}.b.pt"));
    assert_eq!(report.violations(), [format!("{tensor} not-compared")]);
}

#[test]
fn an_array_of_any_kind_is_compared() {
    for pair in ["python2", "fortran", "scalar", "objects"] {
        assert_compared(pair, &["x changed"]);
    }
    assert_compared("mask", &["x.mask changed"]);
}

#[test]
fn equal_bytes_of_two_dtypes_differ() {
    for pair in ["unit", "record"] {
        assert_compared(pair, &["x not-compared", "x retyped"]);
    }
}

#[test]
fn pickled_arrays_are_read_as_numpy_reads_them() {
    for file in ["arrays2.pt", "arrays5.pt"] {
        let args = format!("{file} arrays.safetensors");
        fixtures().run(&args).assert_success();
    }
}

#[test]
fn an_array_that_another_library_rebuilds_is_not_compared() {
    assert_not_compared("foreign", "x.2");
}

#[test]
fn a_tensor_that_is_a_key_is_compared() {
    assert_compared("key", &["x.0.<key> changed"]);
}

#[test]
fn tensors_go_by_their_keys_where_those_are_objects() {
    let changed = ["x.__main__.Role(1) changed", "x.__main__.Role(2) changed"];

    assert_compared("enum", &changed);
}

#[test]
fn a_tensor_that_is_the_state_of_another_is_compared() {
    assert_compared("state", &["x.<state> changed"]);
}

#[test]
fn a_number_that_is_an_attribute_of_a_tensor_is_metadata() {
    let report = fixtures().json("number.a.pt number.b.pt");

    assert_eq!(report["metadata"][0]["key"], "x.scale");
}

#[test]
fn a_tensor_where_none_is_looked_for_is_named_by_its_storage() {
    assert_not_compared("hidden", "<storage 0>");
}

#[test]
fn a_tensor_that_is_not_compared_accounts_for_its_storages() {
    assert_not_compared("sparse", "x");
}

#[test]
fn the_conjugate_bit_is_a_difference() {
    assert_compared("conj", &["x changed"]);
    assert_compared("conj32", &["x changed"]);
}

#[test]
fn the_lazy_signs_of_complex32_equal_the_values_that_they_stand_for() {
    assert_compared("resolved32", &[]);
}

#[test]
fn a_shared_submodule_is_compared_under_each_name() {
    assert_compared("shared", &["x.2.weight changed"]);
    fixtures()
        .run("shared.a.pt shared.state.pt")
        .assert_success();
}

#[test]
fn a_whole_lstm_equals_its_state_dict() {
    fixtures().run("lstm.pt lstm.state.pt").assert_success();
}

#[test]
fn a_flat_weight_that_is_not_its_parameter_is_listed() {
    let report = fixtures().json("lstm.pt lstm.rewired.pt");

    assert_eq!(
        report.violations(),
        ["_flat_weights.0 added", "_flat_weights.2 added"]
    );
}

#[test]
fn torchscript_constants_are_compared() {
    assert_compared("constant", &["CONSTANTS.0 changed"]);
}

#[test]
fn torchscript_code_is_metadata() {
    let report = fixtures().json("constant.a.pt code.b.pt");

    assert_eq!(report["metadata"][0]["key"], "<code/__torch__.py>");
}

/// The TorchScript fixture with one more member.
fn archive_with(path: &str, content: &[u8]) -> Vec<u8> {
    let archive = Cursor::new(read_fixture("pickles/constant.a.pt"));
    let mut writer = ZipWriter::new_append(archive).unwrap();
    writer
        .start_file(path, SimpleFileOptions::default())
        .unwrap();
    writer.write_all(content).unwrap();
    writer.finish().unwrap().into_inner()
}

#[test]
fn any_other_member_of_the_archive_is_compared_or_named() {
    let cases = [
        ("net/weights.bin", "<weights.bin> changed"),
        ("net/data/7", "<storage 7> not-compared"),
        ("net/constants/7", "CONSTANTS.<storage 7> not-compared"),
    ];
    for (path, violation) in cases {
        let dir = TestDir::new();
        dir.write("a", archive_with(path, b"1"));
        dir.write("b", archive_with(path, b"2"));

        assert_eq!(dir.json("a b").violations(), [violation], "{path}");
    }
}

#[test]
fn a_member_outside_the_folder_is_compared_and_malformed() {
    let dir = TestDir::new();
    dir.write("a", archive_with("other/data/0", b"1"));
    dir.write("b", archive_with("other/data/0", b"2"));

    let expected = ["- malformed", "<other/data/0> changed"];
    assert_eq!(dir.json("a b").violations(), expected);
}
