//! The figures mean what docs/figures.md says.

use safetensors::Dtype;
use serde_json::{Value, json};

use crate::support::*;

fn row(before: Tensor, after: Tensor) -> Value {
    Desk::pair(&one(before), &one(after))
        .json("a b")
        .row("w")
        .clone()
}

#[test]
fn every_figure_of_a_large_pair_matches_its_definition() {
    let before = random(0, &[1100, 1000]).to(Dtype::BF16);
    let after = before
        .to(Dtype::F16)
        .tuned(1, 0.1)
        .map(|at, value| if at == 900_007 { 3.0 } else { value });
    let [x, y] = [&before, &after].map(|tensor| {
        tensor
            .values()
            .into_iter()
            .map(f64::from)
            .collect::<Vec<_>>()
    });
    let sum =
        |term: &dyn Fn(f64, f64) -> f64| x.iter().zip(&y).map(|(&x, &y)| term(x, y)).sum::<f64>();
    let (n, apart, norm) = (
        x.len() as f64,
        sum(&|x, y| (y - x).powi(2)).sqrt(),
        sum(&|x, _| x * x).sqrt(),
    );
    let mean = sum(&|_, y| y) / n;

    let desk = Desk::pair(&one(before), &one(after));
    let report = desk.json("a b");
    let (delta, stats) = (
        &report.row("w")["delta"],
        &report.row("w")["after"]["stats"],
    );
    assert_near(&stats["mean"], mean, 1e-9);
    assert_near(
        &stats["std"],
        (sum(&|_, y| (y - mean).powi(2)) / n).sqrt(),
        1e-9,
    );
    assert_near(&delta["mean_abs"], sum(&|x, y| (y - x).abs()) / n, 1e-9);
    assert_near(&delta["rmse"], apart / n.sqrt(), 1e-9);
    assert_near(&delta["rel_l2"], apart / norm, 1e-9);
    assert_near(
        &delta["cosine"],
        sum(&|x, y| x * y) / norm / sum(&|_, y| y * y).sqrt(),
        1e-9,
    );
    assert_eq!(delta["changed"], sum(&|x, y| f64::from(x != y)) as u64);
    assert_eq!(
        (&delta["max_abs"], &delta["max_abs_index"]),
        (&json!(3.0 - x[900_007]), &json!([900, 7]))
    );
    assert_eq!(report.0["summary"]["rel_l2"], delta["rel_l2"]);

    let outputs = ["1", "2", "7"]
        .map(|threads| desk.exits(1, &format!("a b --format json --threads {threads}")));
    assert!(outputs.iter().all(|output| *output == outputs[0]));
}

#[test]
fn integers_are_exact_past_what_a_float_holds() {
    let big = 1i64 << 53;
    assert_eq!(
        row(typed(Dtype::I64, &[big]), typed(Dtype::I64, &[big + 1]))["delta"]["max_abs"],
        1.0
    );
    assert_eq!(
        row(
            typed(Dtype::F64, &[big as f64]),
            typed(Dtype::I64, &[big + 1])
        )["status"],
        "changed"
    );
    assert_eq!(
        row(typed(Dtype::I64, &[-1i64]), typed(Dtype::U64, &[u64::MAX]))["delta"]["max_abs"],
        2f64.powi(64)
    );
}

#[test]
fn nan_equals_nan_and_zero_has_no_sign() {
    let mut values = [1.0; 40];
    (values[0], values[1]) = (0.0, -1.0);
    let zeros = floats(&values).to(Dtype::BF16);
    assert_eq!(
        row(
            zeros.map(|at, value| if at == 0 { -0.0 } else { value }),
            zeros
        )["status"],
        "unchanged"
    );
    assert_eq!(
        row(floats(&[f32::NAN, 0.0]), floats(&[-f32::NAN, -0.0]))["status"],
        "unchanged"
    );
    let diverged = row(
        floats(&[1.0, 2.0, f32::INFINITY]),
        floats(&[f32::NAN, 2.5, f32::INFINITY]),
    );
    let delta = &diverged["delta"];
    assert_eq!([&delta["changed"], &delta["nonfinite_changed"]], [2, 1]);
    assert_eq!(
        [&delta["rel_l2"], &diverged["after"]["stats"]["mean"]],
        [0.25, 2.5]
    );
}

#[test]
fn an_undefined_figure_is_null() {
    let from_zero = row(floats(&[0.0, 0.0]), floats(&[0.0, 1.0]));
    assert!(from_zero["delta"]["rel_l2"].is_null() && from_zero["delta"]["cosine"].is_null());
    for size in [1e-200, 1e200] {
        let row = row(
            typed(Dtype::F64, &[size, -size]),
            typed(Dtype::F64, &[2.0 * size, -size]),
        );
        assert_eq!(row["delta"]["max_abs"], size);
        assert!(
            row["delta"]["rel_l2"].is_null()
                && row["after"]["stats"]["l2"].is_null()
                && row["after"]["stats"]["std"].is_null()
        );
    }
}

#[test]
fn complex_and_packed_dtypes_are_decoded() {
    let turned = row(
        typed(Dtype::C64, &[[3f32, 4.0]]),
        typed(Dtype::C64, &[[3f32, -4.0]]),
    );
    assert_eq!(
        [
            &turned["after"]["stats"]["max"],
            &turned["delta"]["max_abs"]
        ],
        [5.0, 8.0]
    );
    assert_near(&turned["delta"]["cosine"], -0.28, 1e-12);
    assert_eq!(
        row(
            typed(Dtype::F4, &[0x21u8, 0xf7]).shaped(&[4]),
            floats(&[0.5, 1.0, 6.0, -6.0])
        )["status"],
        "unchanged"
    );
}

#[test]
fn a_step_counter_stays_out_of_the_overall_figures() {
    let side = |step: i64, weight| {
        model([
            ("step", typed(Dtype::I64, &[step])),
            ("w", floats(&[weight])),
        ])
    };
    let summary = &Desk::pair(&side(1, 2.0), &side(900, 2.5)).json("a b").0["summary"];
    assert_eq!(
        (
            &summary["max_abs"],
            &summary["worst_tensor"],
            &summary["changed"]
        ),
        (&json!(0.5), &json!("w"), &json!(2))
    );
}

#[test]
fn small_and_large_tensors_mix_in_one_pass() {
    let sizes = (0..400).map(|at| if at % 97 == 5 { 600_000 } else { at % 7 * 300 });
    let before: Model = sizes
        .enumerate()
        .map(|(at, size)| (format!("t{at}"), typed(Dtype::U8, &vec![at as u8; size])))
        .collect();
    let mut after = before.clone();
    after
        .values_mut()
        .filter_map(|tensor| tensor.bytes.last_mut())
        .for_each(|last| *last ^= 1);
    let report = Desk::pair(&before, &after).json("a b");
    for (name, tensor) in &before {
        let expected = tensor.bytes.len().checked_sub(1).map(|last| [last]);
        assert_eq!(
            report.row(name)["delta"]["max_abs_index"],
            json!(expected),
            "{name}"
        );
    }
}
