//! The figures mean what docs/figures.md says.

use std::sync::LazyLock;

use safetensors::Dtype;
use serde_json::{Value, json};

use crate::support::{Model, Tensor, TestDir, assert_near};

/// The report's entry for one pair of tensors.
#[track_caller]
fn compare(before: &Tensor, after: &Tensor) -> Value {
    let report = TestDir::with_tensors(before, after).json("a b");
    report.tensor("w").clone()
}

struct Pair {
    before: Tensor,
    after: Tensor,
}

/// Where [`LARGE_PAIR`] differs most: row 900, column 7.
const OUTLIER_INDEX: usize = 900_007;

/// Two dtypes, and enough elements for stdiff to split the work into several tasks.
static LARGE_PAIR: LazyLock<Pair> = LazyLock::new(|| {
    let before = Tensor::random(0, &[1100, 1000]).cast(Dtype::BF16);
    let tuned = before.cast(Dtype::F16).tuned(1, 0.1);
    let after = tuned.with_value(OUTLIER_INDEX, 3.0);
    Pair { before, after }
});

/// The sum of `term(before, after)` over all elements, in F64.
fn sum_over(before: &[f32], after: &[f32], term: impl Fn(f64, f64) -> f64) -> f64 {
    let pairs = before.iter().zip(after);
    pairs.map(|(&x, &y)| term(x.into(), y.into())).sum()
}

#[test]
fn every_figure_of_a_large_pair_matches_its_definition() {
    let before = LARGE_PAIR.before.values();
    let after = LARGE_PAIR.after.values();
    let count = before.len() as f64;
    let mean = sum_over(&before, &after, |_, y| y) / count;
    let variance = sum_over(&before, &after, |_, y| (y - mean).powi(2)) / count;
    let before_norm = sum_over(&before, &after, |x, _| x * x).sqrt();
    let after_norm = sum_over(&before, &after, |_, y| y * y).sqrt();
    let dot_product = sum_over(&before, &after, |x, y| x * y);
    let l1_distance = sum_over(&before, &after, |x, y| (y - x).abs());
    let l2_distance = sum_over(&before, &after, |x, y| (y - x).powi(2)).sqrt();
    let changed = sum_over(&before, &after, |x, y| f64::from(x != y)) as u64;

    let report = TestDir::with_tensors(&LARGE_PAIR.before, &LARGE_PAIR.after).json("a b");

    let stats = &report.tensor("w")["after"]["stats"];
    assert_near(&stats["mean"], mean, 1e-9);
    assert_near(&stats["std"], variance.sqrt(), 1e-9);

    let delta = &report.tensor("w")["delta"];
    assert_near(&delta["mean_abs"], l1_distance / count, 1e-9);
    assert_near(&delta["rmse"], l2_distance / count.sqrt(), 1e-9);
    assert_near(&delta["rel_l2"], l2_distance / before_norm, 1e-9);
    assert_near(
        &delta["cosine"],
        dot_product / before_norm / after_norm,
        1e-9,
    );
    assert_eq!(delta["changed"], changed);
    assert_eq!(delta["max_abs"], 3.0 - f64::from(before[OUTLIER_INDEX]));
    assert_eq!(delta["max_abs_index"], json!([900, 7]));
    assert_eq!(report["summary"]["rel_l2"], delta["rel_l2"]);
}

#[test]
fn the_number_of_threads_changes_no_digit() {
    let dir = TestDir::with_tensors(&LARGE_PAIR.before, &LARGE_PAIR.after);
    let report_with = |threads: usize| {
        let outcome = dir.run(&format!("a b --format json --threads {threads}"));
        outcome.assert_gate_failed().stdout
    };

    let single_threaded = report_with(1);

    assert_eq!(report_with(2), single_threaded);
    assert_eq!(report_with(7), single_threaded);
}

/// The first integer whose successor an F64 cannot hold.
const F64_INTEGER_LIMIT: i64 = 1 << 53;

#[test]
fn integers_are_exact_past_what_a_float_holds() {
    let before = Tensor::new(Dtype::I64, &[F64_INTEGER_LIMIT]);
    let after = Tensor::new(Dtype::I64, &[F64_INTEGER_LIMIT + 1]);

    assert_eq!(compare(&before, &after)["delta"]["max_abs"], 1.0);
}

#[test]
fn an_integer_is_not_rounded_to_meet_a_float() {
    let before = Tensor::new(Dtype::F64, &[F64_INTEGER_LIMIT as f64]);
    let after = Tensor::new(Dtype::I64, &[F64_INTEGER_LIMIT + 1]);

    assert_eq!(compare(&before, &after)["status"], "changed");
}

#[test]
fn a_signed_and_an_unsigned_integer_with_the_same_bits_differ() {
    let before = Tensor::new(Dtype::I64, &[-1i64]);
    let after = Tensor::new(Dtype::U64, &[u64::MAX]);

    assert_eq!(compare(&before, &after)["delta"]["max_abs"], 2f64.powi(64));
}

#[test]
fn zero_has_no_sign() {
    // The vector kernel takes this tensor, where one with a NaN goes to the plain kernel.
    let mut values = [1.0; 40];
    values[1] = -1.0;
    let others = Tensor::floats(&values).cast(Dtype::BF16);
    let before = others.with_value(0, -0.0);
    let after = others.with_value(0, 0.0);

    assert_eq!(compare(&before, &after)["status"], "unchanged");
}

#[test]
fn nan_equals_nan_whatever_its_sign() {
    let before = Tensor::floats(&[f32::NAN, 0.0]);
    let after = Tensor::floats(&[-f32::NAN, -0.0]);

    assert_eq!(compare(&before, &after)["status"], "unchanged");
}

#[test]
fn nonfinite_values_are_counted_and_left_out_of_the_figures() {
    let before = Tensor::floats(&[1.0, 2.0, f32::INFINITY]);
    let after = Tensor::floats(&[f32::NAN, 2.5, f32::INFINITY]);

    let diff = compare(&before, &after);

    assert_eq!(diff["delta"]["changed"], 2);
    assert_eq!(diff["delta"]["nonfinite_changed"], 1);
    assert_eq!(diff["delta"]["rel_l2"], 0.25);
    assert_eq!(diff["after"]["stats"]["mean"], 2.5);
}

#[test]
fn a_figure_that_divides_by_a_zero_norm_is_null() {
    let diff = compare(&Tensor::floats(&[0.0, 0.0]), &Tensor::floats(&[0.0, 1.0]));

    assert_eq!(diff["delta"]["rel_l2"], Value::Null);
    assert_eq!(diff["delta"]["cosine"], Value::Null);
}

#[test]
fn a_figure_whose_squares_underflow_or_overflow_is_null() {
    for size in [1e-200, 1e200] {
        let before = Tensor::new(Dtype::F64, &[size, -size]);
        let after = Tensor::new(Dtype::F64, &[2.0 * size, -size]);

        let diff = compare(&before, &after);

        assert_eq!(diff["delta"]["max_abs"], size);
        assert_eq!(diff["delta"]["rel_l2"], Value::Null, "{size:e}");
        assert_eq!(diff["after"]["stats"]["l2"], Value::Null, "{size:e}");
        assert_eq!(diff["after"]["stats"]["std"], Value::Null, "{size:e}");
    }
}

#[test]
fn complex_numbers_are_measured_in_the_plane() {
    let before = Tensor::new(Dtype::C64, &[[3f32, 4.0]]);
    let conjugate = Tensor::new(Dtype::C64, &[[3f32, -4.0]]);

    let diff = compare(&before, &conjugate);

    assert_eq!(diff["after"]["stats"]["max"], 5.0);
    assert_eq!(diff["delta"]["max_abs"], 8.0);
    assert_near(&diff["delta"]["cosine"], -0.28, 1e-12);
}

#[test]
fn four_bit_floats_are_unpacked_from_the_low_half_first() {
    let packed = Tensor::new(Dtype::F4, &[0x21u8, 0xf7]).reshape(&[4]);
    let unpacked = Tensor::floats(&[0.5, 1.0, 6.0, -6.0]);

    assert_eq!(compare(&packed, &unpacked)["status"], "unchanged");
}

#[test]
fn a_step_counter_stays_out_of_the_overall_figures() {
    let before = Model::single(Tensor::floats(&[2.0])).with("step", step_counter(1));
    let after = Model::single(Tensor::floats(&[2.5])).with("step", step_counter(900));

    let report = TestDir::with_models(&before, &after).json("a b");

    assert_eq!(report["summary"]["max_abs"], 0.5);
    assert_eq!(report["summary"]["worst_tensor"], "w");
    assert_eq!(report["summary"]["changed"], 2);
}

fn step_counter(step: i64) -> Tensor {
    Tensor::new(Dtype::I64, &[step])
}

/// Small tensors share a task and a large one spans several. The last element of each must count.
#[test]
fn small_and_large_tensors_mix_in_one_pass() {
    let mut before = Model::new();
    let mut after = Model::new();
    for index in 0..400 {
        let is_large = index % 97 == 5;
        let size = if is_large { 600_000 } else { index % 7 * 300 };
        let mut values = vec![index as u8; size];
        let name = format!("t{index}");
        before.insert(&name, Tensor::new(Dtype::U8, &values));
        if let Some(last) = values.last_mut() {
            *last ^= 1;
        }
        after.insert(&name, Tensor::new(Dtype::U8, &values));
    }

    let report = TestDir::with_models(&before, &after).json("a b");

    for (name, tensor) in before.iter() {
        let expected = match tensor.shape[0] {
            0 => Value::Null,
            size => json!([size - 1]),
        };
        let found = &report.tensor(name)["delta"]["max_abs_index"];
        assert_eq!(*found, expected, "{name}");
    }
}
