//! A bad map is exit 2, with its line, the tensor and the shapes.

use safetensors::Dtype;

use super::with_policy;
use crate::support::{Model, Tensor};

/// `keys` are the lines of one map, with `;` between them.
#[track_caller]
fn assert_refused(keys: &str, phrases: &[&str]) {
    let before = Model::new()
        .with("fused", Tensor::random(0, &[12, 4]))
        .with("other", Tensor::random(1, &[12, 3]))
        .with(
            "steps",
            Tensor::new(Dtype::I64, &[1i64; 4]).reshape(&[1, 4]),
        )
        .with("hollow", Tensor::floats(&[]).reshape(&[1 << 40, 0]))
        .with("e.0.w", Tensor::random(2, &[2]))
        .with("e.0.b", Tensor::random(3, &[2]))
        .with("e.2.w", Tensor::random(4, &[2]));
    let after = Model::new()
        .with("q", Tensor::random(5, &[4, 4]))
        .with("k", Tensor::random(6, &[4, 4]));
    let policy = format!("\n[[map]]\n{}", keys.replace(';', "\n"));

    with_policy(&before, &after, &policy)
        .run("a b --policy p")
        .assert_refused(&[&["p, line "], phrases].concat());
}

#[test]
fn a_map_that_matches_nothing() {
    assert_refused(
        "from = 'fussed.{n}'",
        &["line 2", "fussed.{n}", "nearest are fused"],
    );
}

#[test]
fn keys_that_disagree() {
    assert_refused("to = 'q'", &["no from"]);
    assert_refused(
        "from = 'fused'; transpose = true",
        &["line 4", "\"transpose\""],
    );
    assert_refused("from = 'fused'; atol = 1", &["move it above"]);
    assert_refused("from = ['fused', 'other']; to = 'q'", &["concat"]);
    assert_refused("from = 'fused'; to = ['q', 'k']", &["split"]);
    assert_refused("from = 'fused'; to = 'q.{n}'", &["{n}"]);
    assert_refused("from = 'e.{e}.w'; stack = 'e'", &["{e}"]);
    assert_refused("from = 'fused'; unstack = 'e'", &["{e}"]);
    assert_refused("from = 'fused'; sizes = { a = 1 }", &["rearrange"]);
    assert_refused("from = 'e.*.w'", &["{word}"]);
}

#[test]
fn a_step_that_would_lose_values() {
    assert_refused("from = 'fused'; scale = 0", &["scale cannot be 0"]);
    assert_refused("from = 'fused'; offset = inf", &["offset cannot be inf"]);
    assert_refused("from = 'steps'; offset = 1", &["\"steps\"", "I64"]);
    assert_refused("from = 'fused'; rearrange = 'a b -> a'", &["b is dropped"]);
    let short = "from = 'fused'; to = ['q', 'k']; split = 0";
    assert_refused(short, &["\"fused\"", "q [4, 4], k [4, 4]", "[12, 4]"]);
}

#[test]
fn shapes_that_do_not_fit() {
    assert_refused(
        "from = 'fused'; rearrange = 'a -> a'",
        &["\"fused\"", "[12, 4]"],
    );
    assert_refused(
        "from = 'fused'; to = 'q'; split = 2",
        &["split = 2", "[12, 4]"],
    );
    let join = |other| format!("from = ['fused', '{other}']; to = 'q'; concat = 0");
    assert_refused(&join("other"), &["\"fused\"", "[12, 4]", "[12, 3]"]);
    assert_refused(&join("steps"), &["F32 and I64"]);
}

#[test]
fn a_missing_part_is_named() {
    assert_refused(
        "from = 'e.{e}.w'; to = 'q'; stack = 'e'",
        &["lacks number 1"],
    );
    assert_refused(
        "from = 'e.0.{p}'; to = 'q'; stack = 'p'",
        &["needs a number"],
    );
    let join = "from = ['e.{e}.w', 'e.{e}.b']; to = 'q.{e}'; concat = 0";
    assert_refused(join, &["BEFORE has no \"e.2.b\""]);
    assert_refused(
        "from = 'fused'; to = ['q', 'v']; split = 0",
        &["AFTER has no \"v\""],
    );
}

#[test]
fn one_name_for_two_tensors() {
    assert_refused(
        "from = 'fused'; to = 'other'",
        &["\"other\", which BEFORE has"],
    );
    assert_refused("from = 'e.{e}.w'; to = 'q'", &["e.2.w", "e.0.w"]);
    let twice = "from = 'fused'; to = 'q'; [[map]]; from = 'other'; to = 'q'";
    assert_refused(twice, &["line 5", "other", "fused"]);
}

#[test]
fn a_short_map_cannot_ask_for_endless_tensors() {
    assert_refused(
        "from = 'hollow'; to = 'q.{i}'; unstack = 'i'",
        &["far more tensors"],
    );
}
