//! An allowance waives what it says, and no more.

use safetensors::Dtype;
use serde_json::json;

use crate::support::{Model, Tensor, TestDir};

/// A tensor of `shape` with its axes in `order`, index by index.
fn permuted(tensor: &Tensor, shape: &[usize], order: &[usize]) -> Tensor {
    let new_shape: Vec<usize> = order.iter().map(|&axis| shape[axis]).collect();
    let values = tensor.values();
    let source_of = |mut position: usize| {
        let mut source = 0;
        for &axis in order.iter().rev() {
            let stride: usize = shape[axis + 1..].iter().product();
            source += position % shape[axis] * stride;
            position /= shape[axis];
        }
        source
    };
    tensor
        .map_indexed(|position, _| values[source_of(position)])
        .reshape(&new_shape)
}

#[test]
fn a_true_permutation_passes_as_reshaped_and_says_which() {
    let shape = [4, 5, 3, 3];
    let before = Tensor::random(0, &shape);
    for order in [[0, 2, 3, 1], [0, 3, 2, 1], [3, 2, 1, 0]] {
        let dir = TestDir::with_tensors(&before, &permuted(&before, &shape, &order));

        dir.run("a b --allow reshaped").assert_success();
        let report = dir.json("a b");
        assert_eq!(report.tensor("w")["compared_as"], "permuted");
        assert_eq!(report.tensor("w")["axes"], json!(order));
    }
}

#[test]
fn a_reshape_in_place_of_a_permutation_fails() {
    let cases: [[&[usize]; 2]; 3] = [
        [&[6, 4], &[4, 6]],
        [&[4, 5, 3, 2], &[4, 3, 2, 5]],
        [&[6, 4, 1, 1], &[4, 6]],
    ];
    for [shape_before, shape_after] in cases {
        let before = Tensor::random(0, shape_before);
        let dir = TestDir::with_tensors(&before, &before.clone().reshape(shape_after));

        let violations = dir.json("a b --allow reshaped").violations();
        assert_eq!(violations, ["w changed"], "{shape_after:?}");
    }
}

#[test]
fn joining_or_cutting_axes_passes_as_reshaped() {
    let before = Tensor::random(0, &[6, 4]);
    let shapes: [&[usize]; 3] = [&[24], &[2, 3, 4], &[1, 6, 4, 1]];
    for shape in shapes {
        let dir = TestDir::with_tensors(&before, &before.clone().reshape(shape));
        assert!(dir.run("a b --allow reshaped").succeeded(), "{shape:?}");
    }
}

/// Tensors of one shape, whose values go by their place in `names`.
fn model(names: &[&str]) -> Model {
    let mut model = Model::new();
    for (seed, name) in (0..).zip(names) {
        model.insert(name, Tensor::random(seed, &[4, 4]));
    }
    model
}

#[test]
fn tensors_that_traded_places_are_no_rename() {
    let before = model(&["old.0.q", "old.0.k", "old.0.v", "old.1.q"]);
    let cases = [
        (
            ["new.0.k", "new.0.q", "new.0.v", "new.1.q"],
            ["new.0.k swapped", "new.0.q swapped"],
        ),
        (
            ["new.1.q", "new.0.k", "new.0.v", "new.0.q"],
            ["new.0.q swapped", "new.1.q swapped"],
        ),
    ];
    for (names, expected) in cases {
        let dir = TestDir::with_models(&before, &model(&names));
        assert_eq!(dir.json("a b --allow renamed").violations(), expected);
    }
}

#[test]
fn three_tensors_that_moved_in_a_circle_are_no_rename() {
    let dir = TestDir::with_models(
        &model(&["old.q", "old.k", "old.v"]),
        &model(&["new.k", "new.v", "new.q"]),
    );
    assert_eq!(dir.json("a b --allow renamed").violations().len(), 3);
}

#[test]
fn layers_that_traded_places_are_seen_however_they_are_spelled() {
    let after = model(&["layers.1.mlp.0.w", "layers.0.mlp.0.w"]);
    for names in [
        ["layers.0.fc1.w", "layers.1.fc1.w"],
        ["layer_0.w", "layer_1.w"],
        ["layer0.w", "layer1.w"],
        ["h.0.fc.w", "h.1.fc.w"],
    ] {
        let report = TestDir::with_models(&model(&names), &after).json("a b --allow renamed");
        assert_eq!(report.violations().len(), 2, "{names:?}");
    }
}

#[test]
fn projections_that_traded_places_are_seen_however_they_are_spelled() {
    let right = model(&["attn.q_proj.w", "attn.k_proj.w"]);
    let swapped = model(&["attn.k_proj.w", "attn.q_proj.w"]);
    for [query, key] in [["q", "k"], ["to_q", "to_k"], ["wq", "wk"], ["query", "key"]] {
        let before = model(&[&format!("attn.{query}.w"), &format!("attn.{key}.w")]);
        let passes = |after| {
            let dir = TestDir::with_models(&before, after);
            dir.run("a b --allow renamed").succeeded()
        };
        assert!(passes(&right), "{query}");
        assert!(!passes(&swapped), "{query}");
    }
}

#[test]
fn tensors_of_two_shapes_can_trade_places() {
    let query = Tensor::random(0, &[4, 4]);
    let key = Tensor::random(1, &[2, 4]);
    let before = Model::new()
        .with("attn.q", query.clone())
        .with("attn.k", key.clone());
    let after = Model::new().with("att.k", query).with("att.q", key);

    let report = TestDir::with_models(&before, &after).json("a b --allow renamed");
    assert_eq!(report.violations(), ["att.k swapped", "att.q swapped"]);
}

#[test]
fn equal_tensors_cannot_trade_places() {
    let copies = |names: [&str; 4]| {
        let mut model = Model::new();
        for name in names {
            model.insert(name, Tensor::random(0, &[4]));
        }
        model
    };
    let before = copies(["h.0.a.f", "h.0.b.f", "h.1.a.f", "h.1.b.f"]);
    let after = copies(["cross.0.f", "cross.1.f", "self.0.f", "self.1.f"]);
    TestDir::with_models(&before, &after)
        .run("a b --allow renamed")
        .assert_success();
}

#[test]
fn a_block_number_is_not_taken_for_a_stage_number() {
    let before = model(&["layer1.1.conv1.w", "layer2.0.conv1.w"]);
    let after = model(&["stages.0.layers.1.layer.0.w", "stages.1.layers.0.layer.0.w"]);
    TestDir::with_models(&before, &after)
        .run("a b --allow renamed")
        .assert_success();
}

#[test]
fn new_words_and_shifted_numbers_are_a_rename() {
    let before = model(&["old.1.conv1", "old.1.conv2", "old.2.conv1", "old.3.conv1"]);
    let after = model(&["new.0.first", "new.0.second", "new.1.first", "new.2.first"]);
    TestDir::with_models(&before, &after)
        .run("a b --allow renamed")
        .assert_success();
}

#[test]
fn an_ignored_copy_does_not_excuse_a_missing_tensor() {
    let before = model(&["body.w", "head.w", "head.b"]);
    // The first is paired by content, and the second by its wrapper.
    for names in [
        ["body.w", "ema.one", "ema.two"],
        ["body.w", "ema.head.w", "ema.head.b"],
    ] {
        let dir = TestDir::with_models(&before, &model(&names));

        let lost = dir.json("a b --ignore ema.* --allow renamed").violations();
        assert_eq!(lost, ["head.b removed", "head.w removed"]);
    }
}

#[test]
fn a_rename_with_a_cast_is_paired() {
    let before = model(&["first.kernel", "second.kernel"]);
    let after = model(&["one.weight", "two.weight"]).cast(Dtype::BF16);
    let dir = TestDir::with_models(&before, &after);

    assert_eq!(
        dir.json("a b").tensor("two.weight")["before"]["name"],
        "second.kernel"
    );
    dir.run("a b --allow renamed --cast bf16").assert_success();
    dir.run("a b --allow renamed,retyped").assert_gate_failed();
}

#[test]
fn a_cast_of_other_values_is_not_paired() {
    let weight = Tensor::floats(&[-1.0, 0.3, 0.4, 1.0]);
    let edited = weight.with_value(1, 0.35).cast(Dtype::BF16);
    let dir = TestDir::with_models(
        &Model::new().with("old", weight),
        &Model::new().with("new", edited),
    );

    assert_eq!(dir.json("a b").violations(), ["new added", "old removed"]);
}

#[test]
fn a_zero_bias_follows_its_module_under_slashed_names() {
    let zeros = Tensor::floats(&[0.0; 4]);
    let before = model(&["Dense_0/kernel", "Dense_1/kernel"])
        .with("Dense_0/bias", zeros.clone())
        .with("Dense_1/bias", zeros.clone());
    let after = model(&["up.weight", "down.weight"])
        .with("up.bias", zeros.clone())
        .with("down.bias", zeros);

    let report = TestDir::with_models(&before, &after).json("a b");
    assert_eq!(report.tensor("down.bias")["before"]["name"], "Dense_1/bias");
}

#[test]
fn a_removed_tensor_does_not_share_its_name_with_another_row() {
    let before = model(&["l.0", "l.1"]);
    let after = Model::new().with("l.0", Tensor::random(1, &[4, 4]));
    let dir = TestDir::with_models(&before, &after);

    let report = dir.json("a b --rename l.0=dropped --rename l.1=l.0");
    assert_eq!(report.violations(), ["l.0 (BEFORE) removed"]);
    assert_eq!(report.tensor("l.0")["status"], "unchanged");
}

#[test]
fn metadata_is_waived_by_key() {
    let before = model(&["w"])
        .with_metadata("step", "1")
        .with_metadata("format", "pt");
    let after = model(&["w"])
        .with_metadata("step", "2")
        .with_metadata("format", "pt");
    let dir = TestDir::with_models(&before, &after);

    dir.run("a b --deny metadata --allow metadata:st*")
        .assert_success();
    dir.run("a b --deny metadata --allow metadata:format")
        .assert_gate_failed();
}
