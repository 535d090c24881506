//! Weights that have their modules' names on one side, and are anonymous on the other.

use super::{fixture, fixtures};
use crate::support::TestDir;

const OPTIMIZED_ON_EITHER_SIDE: [&str; 2] = [
    "net.onnx net_tuned_optimized.onnx",
    "net_tuned_optimized.onnx net.onnx",
];
const TUNED: &str = "layers.0.mlp.0.weight";

#[test]
fn a_dump_of_the_initializers_equals_its_model() {
    for name in ["net", "tied_dynamo"] {
        let sides = format!("{name}.onnx {name}_stored.safetensors");

        fixtures().run(&sides).assert_success();
    }
}

#[test]
fn patterns_and_prefixes_reach_them() {
    for sides in OPTIMIZED_ON_EITHER_SIDE {
        let violations = |flags| fixtures().json(&format!("{sides} {flags}")).violations();

        assert_eq!(
            violations("--only layers.0.*"),
            [format!("{TUNED} changed")]
        );
        assert_eq!(
            violations("--frozen layers.0.* --allow changed,added,removed"),
            [format!("{TUNED} frozen")]
        );
        assert_eq!(
            violations("--before-prefix layers.0. --after-prefix layers.0."),
            ["mlp.0.weight changed"]
        );
    }
}

#[test]
fn show_finds_the_change_at_its_index_in_the_modules_weight() {
    for sides in OPTIMIZED_ON_EITHER_SIDE {
        let closeup = fixtures().json(&format!("show {sides} {TUNED}"));

        assert_eq!(closeup["largest"][0]["index"], serde_json::json!([2, 5]));
    }
}

#[test]
fn a_fingerprint_of_the_stored_form_is_compared_under_the_modules_names() {
    let dir = TestDir::new();
    for file in ["net_stored.safetensors", "net.onnx", "net_tuned.onnx"] {
        dir.write(file, fixture(file));
    }
    dir.run("fingerprint net_stored.safetensors -o print")
        .assert_success();

    assert_eq!(dir.json("print net.onnx").counts(), "13 unchanged");
    assert_eq!(
        dir.json("print net_tuned.onnx --only layers.*")
            .violations(),
        ["layers.1.q.weight changed"]
    );
}

#[test]
fn a_tied_head_meets_the_head_and_not_the_embedding_that_has_its_name() {
    let sides = "tied_dynamo_stored.safetensors tied_dynamo_wrong_head.onnx";

    assert_eq!(fixtures().json(sides).violations(), ["head.weight changed"]);
}
