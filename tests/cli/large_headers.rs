//! A header that would take far more memory than its size is refused, or is kept as a summary.

use serde_json::{Value, json};

use crate::support::{TestDir, assert_contains};

/// A safetensors file of this header, which has no data.
fn file_of(header: &str) -> Vec<u8> {
    let length = (header.len() as u64).to_le_bytes();
    [&length, header.as_bytes()].concat()
}

/// A file of one empty tensor, and this metadata.
fn file_with_metadata(metadata: &Value) -> Vec<u8> {
    let empty = json!({"dtype": "F32", "shape": [0], "data_offsets": [0, 0]});
    file_of(&json!({"w": empty, "__metadata__": metadata}).to_string())
}

#[test]
fn a_long_shape_is_refused_before_it_is_parsed() {
    let shape = "1,".repeat(1 << 19);
    let header = format!(r#"{{"w":{{"dtype":"F32","data_offsets":[0,0],"shape":[{shape}1]}}}}"#);
    let dir = TestDir::new();
    dir.write("m", file_of(&header));

    dir.run("inspect m").assert_refused(&["limit of 1 MiB"]);
}

#[test]
fn a_long_list_in_place_of_a_string_is_refused() {
    let list = "1,".repeat(1 << 19);
    let dir = TestDir::new();
    dir.write(
        "m",
        file_of(&format!(r#"{{"__metadata__":{{"key":[{list}1]}}}}"#)),
    );

    dir.run("inspect m")
        .assert_refused(&["key", "limit of 1 MiB"]);
}

#[test]
fn a_long_name_is_refused_and_not_quoted() {
    let dir = TestDir::new();
    dir.write("m", file_with_metadata(&json!({"k".repeat(1 << 17): ""})));

    let outcome = dir.run("inspect m").assert_refused(&["limit of 64 KiB"]);

    assert!(outcome.stderr.len() < 1000);
}

#[test]
fn the_last_byte_of_a_long_metadata_value_is_a_difference() {
    let dir = TestDir::new();
    for name in ["a", "b"] {
        let long = "x".repeat(4 << 20) + name;
        dir.write(name, file_with_metadata(&json!({"key": long})));
    }

    let report = dir.json("a b");

    let after = report["metadata"][0]["after"].as_str().unwrap();
    assert_contains(after, "<4194305 bytes, ");
}

#[test]
fn metadata_that_is_one_string_is_not_quoted() {
    let dir = TestDir::new();
    dir.write("m", file_with_metadata(&json!("x".repeat(10_000))));

    let outcome = dir.run("inspect m").assert_refused(&["bad __metadata__"]);

    assert!(outcome.stderr.len() < 1000);
}
