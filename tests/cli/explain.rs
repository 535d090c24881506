//! `--explain` finds each cause, finds it alone, and finds none where there is none.

use safetensors::Dtype;
use serde_json::{Value, json};

use crate::support::{JsonReport, Model, Tensor, TestDir, assert_empty, assert_lacks};

/// The rows and columns of [`weight`].
const SIZE: usize = 128;

/// The square F32 matrix that most tests start from.
fn weight() -> Tensor {
    Tensor::random(0, &[SIZE, SIZE])
}

#[track_caller]
fn explain(before: &Tensor, after: &Tensor) -> JsonReport {
    TestDir::with_tensors(before, after).json("a b --explain")
}

/// A tensor that was changed in a known way, and the finding that should say so.
struct Cause {
    id: &'static str,
    detail: Value,
    after: Tensor,
}

fn scaled(before: &Tensor) -> Cause {
    Cause {
        id: "scaled",
        detail: json!({"factor": 0.94}),
        after: before.map(|value| value * 0.94),
    }
}

fn shifted(before: &Tensor) -> Cause {
    Cause {
        id: "shifted",
        detail: json!({"offset": 1.0}),
        after: before.map(|value| value + 1.0),
    }
}

fn transposed(before: &Tensor) -> Cause {
    let values = before.values();
    let after = before.map_indexed(|index, _| {
        let row = index / SIZE;
        let column = index % SIZE;
        values[column * SIZE + row]
    });
    Cause {
        id: "transposed",
        detail: json!({}),
        after,
    }
}

/// Each block of eight rows trades places with its neighbour.
fn rows_permuted(before: &Tensor) -> Cause {
    let values = before.values();
    let after = before.map_indexed(|index, _| {
        let source_row = (index / SIZE) ^ 8;
        values[source_row * SIZE + index % SIZE]
    });
    Cause {
        id: "rows-permuted",
        detail: json!({}),
        after,
    }
}

fn rows_changed(before: &Tensor) -> Cause {
    let after = before.map_indexed(|index, value| match index / SIZE {
        7 | 100 => -value,
        _ => value,
    });
    Cause {
        id: "rows-changed",
        detail: json!({"rows": [7, 100], "count": 2}),
        after,
    }
}

fn low_rank(before: &Tensor) -> Cause {
    Cause {
        id: "low-rank",
        detail: json!({"rank": 8}),
        after: plus_low_rank(before, 8),
    }
}

fn cast_to_bf16(before: &Tensor) -> Cause {
    Cause {
        id: "cast",
        detail: json!({"dtype": "BF16", "rounding": "nearest"}),
        after: before.cast(Dtype::BF16),
    }
}

fn cast_to_f16_and_back(before: &Tensor) -> Cause {
    Cause {
        id: "cast",
        detail: json!({"dtype": "F16", "rounding": "nearest"}),
        after: before.cast(Dtype::F16).cast(Dtype::F32),
    }
}

/// `matrix` plus the product of two random matrices of this rank.
fn plus_low_rank(matrix: &Tensor, rank: usize) -> Tensor {
    let rows = matrix.shape[0];
    let columns = matrix.shape[1];
    let left = Tensor::random(1, &[rows, rank]).values();
    let right = Tensor::random(2, &[rank, columns]).values();
    matrix.map_indexed(|index, value| {
        let row = index / columns;
        let column = index % columns;
        let products = (0..rank).map(|k| left[row * rank + k] * right[k * columns + column]);
        value + products.sum::<f32>()
    })
}

#[track_caller]
fn assert_found_alone(before: &Tensor, cause: &Cause) {
    let report = explain(before, &cause.after);

    let case = format!("{} in {}", cause.id, before.dtype);
    assert_eq!(report.findings(), [format!("{} w", cause.id)], "{case}");
    assert_eq!(report["findings"][0]["detail"], cause.detail, "{case}");
}

#[test]
fn each_cause_is_found_alone() {
    for dtype in [Dtype::F32, Dtype::BF16] {
        let before = weight().cast(dtype);
        for make_cause in [
            scaled,
            shifted,
            transposed,
            rows_permuted,
            rows_changed,
            low_rank,
        ] {
            assert_found_alone(&before, &make_cause(&before));
        }
    }
}

#[test]
fn a_cast_is_found_alone() {
    let before = weight();

    assert_found_alone(&before, &cast_to_bf16(&before));
}

#[test]
fn a_cast_is_found_after_it_was_widened_again() {
    let before = weight();

    assert_found_alone(&before, &cast_to_f16_and_back(&before));
}

#[test]
fn one_stray_element_rules_an_exact_cause_out() {
    let before = weight();
    let stray_index = SIZE * SIZE - 2;

    for make_cause in [
        scaled,
        shifted,
        transposed,
        rows_permuted,
        cast_to_bf16,
        cast_to_f16_and_back,
    ] {
        let Cause { id, detail, after } = make_cause(&before);
        let stray_value = after.values()[stray_index] + 0.002;
        let after = after.with_value(stray_index, stray_value);

        let findings = explain(&before, &after).findings();

        assert!(!findings.contains(&format!("{id} w")), "{id} {detail}");
    }
}

#[test]
fn a_plain_run_hints_at_a_cause() {
    let before = weight();

    for make_cause in [scaled, shifted, transposed] {
        let Cause { id, after, .. } = make_cause(&before);
        let dir = TestDir::with_tensors(&before, &after);

        let screen = dir.run("a b").assert_gate_failed().stdout;

        assert!(screen.contains("--explain"), "{id}:\n{screen}");
    }
}

/// The first search for a low rank is a narrow one, which reaches only rank 32.
#[test]
fn a_rank_past_the_narrow_sketch_is_found() {
    let before = Tensor::random(0, &[300, 200]).cast(Dtype::BF16);

    let report = explain(&before, &plus_low_rank(&before, 40));

    assert_eq!(report["findings"][0]["detail"], json!({"rank": 40}));
}

/// Here the side that was computed and rounded is the one before.
#[test]
fn a_shift_is_found_in_the_reverse_direction() {
    let after = weight().cast(Dtype::BF16);
    let before = after.map(|value| value + 1.0);

    let report = explain(&before, &after);

    assert_eq!(report["findings"][0]["detail"], json!({"offset": -1.0}));
}

#[track_caller]
fn assert_no_cause_for_a_fine_tune(dtype: Dtype, drift: f32) {
    let wide = Tensor::random(7, &[SIZE, SIZE]);
    let before = Model::llama(3).with("wide", wide).cast(dtype);
    let dir = TestDir::with_models(&before, &before.clone().tuned(drift));

    let findings = dir.json("a b --explain").findings();
    let screen = dir.run("a b").assert_gate_failed().stdout;

    assert_empty(&findings);
    assert_lacks(&screen, "--explain");
}

#[test]
fn a_fine_tune_in_f32_gets_no_cause_and_no_hint() {
    assert_no_cause_for_a_fine_tune(Dtype::F32, 0.05);
}

#[test]
fn a_fine_tune_in_bf16_gets_no_cause_and_no_hint() {
    assert_no_cause_for_a_fine_tune(Dtype::BF16, 0.05);
}

#[test]
fn a_fine_tune_that_bf16_barely_shows_gets_no_cause_and_no_hint() {
    assert_no_cause_for_a_fine_tune(Dtype::BF16, 0.002);
}

#[test]
fn an_update_whose_rank_fades_out_gets_no_cause() {
    // Each further direction of this update is a little weaker, down into the rounding noise.
    let mut after = weight();
    for direction in 0..40 {
        let strength = 0.8f32.powi(direction as i32);
        let left = Tensor::random(100 + direction, &[SIZE]).values();
        let right = Tensor::random(200 + direction, &[SIZE]).values();
        after = after.map_indexed(|index, value| {
            value + strength * left[index / SIZE] * right[index % SIZE]
        });
    }

    let report = explain(&weight().cast(Dtype::BF16), &after.cast(Dtype::BF16));

    assert_empty(&report.findings());
}

/// A BF16 norm whose values are all near 1.5, where they lie 1/128 apart.
fn norm() -> Tensor {
    let noise = Tensor::random(1, &[600]);
    noise.map(|value| 1.5 + value).cast(Dtype::BF16)
}

#[test]
fn a_norm_with_a_few_values_one_step_lower_gets_no_cause() {
    let before = norm();
    let after = before.map_indexed(|index, value| match index % 40 {
        0 => value - 1.0 / 128.0,
        _ => value,
    });

    assert_empty(&explain(&before, &after).findings());
}

#[test]
fn a_norm_that_was_reset_to_ones_gets_no_cause() {
    let near_one = norm().map(|value| 1.0 + (value - 1.5) / 4.0);
    let ones = norm().map(|_| 1.0);

    assert_empty(&explain(&near_one, &ones).findings());
}

/// The two 4 × 6 matrices that a fused tensor is made of.
fn parts() -> Model {
    Model::new()
        .with("q", Tensor::random(0, &[4, 6]))
        .with("k", Tensor::random(1, &[4, 6]))
}

#[track_caller]
fn assert_fused_and_split(fused: Tensor, detail: &Value) {
    let dir = TestDir::with_models(&parts(), &Model::single(fused));

    let forward = dir.json("a b --explain");
    let backward = dir.json("b a --explain");

    assert_eq!(&forward["findings"][0]["detail"], detail);
    assert_eq!(&backward["findings"][0]["detail"], detail);
    let message = forward["findings"][0]["message"].as_str().unwrap();
    assert!(message.ends_with("stdiff policy"), "{message}");
    assert_eq!(backward.findings(), ["split w"]);
}

#[test]
fn parts_are_found_one_after_the_other_in_a_fused_tensor() {
    let parts = parts();
    let stacked = [parts["q"].values(), parts["k"].values()].concat();

    let fused = Tensor::floats(&stacked).reshape(&[2, 4, 6]);

    assert_fused_and_split(fused, &json!({"parts": ["q", "k"]}));
}

#[test]
fn parts_are_found_in_a_fused_tensor_that_is_transposed() {
    let parts = parts();
    let joined = [parts["q"].values(), parts["k"].values()].concat();
    let fused = Tensor::floats(&joined).reshape(&[8, 6]).permuted(&[1, 0]);

    assert_fused_and_split(fused, &json!({"parts": ["q", "k"], "transposed": true}));
}

#[test]
fn parts_are_found_side_by_side_in_a_fused_tensor() {
    let q = parts()["q"].values();
    let k = parts()["k"].values();
    let mut side_by_side = Vec::new();
    for (q_row, k_row) in q.chunks(6).zip(k.chunks(6)) {
        side_by_side.extend(q_row);
        side_by_side.extend(k_row);
    }

    let fused = Tensor::floats(&side_by_side).reshape(&[4, 12]);

    assert_fused_and_split(fused, &json!({"parts": ["q", "k"], "axis": -1}));
}
