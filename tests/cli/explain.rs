//! Each cause is found, found alone, and ruled out by one stray element.

use safetensors::Dtype;
use serde_json::{Value, json};

use crate::support::*;

const SIDE: usize = 128;

fn plus_low_rank(w: &Tensor, rank: usize) -> Tensor {
    let columns = w.shape[1];
    let (left, right) = (
        random(1, &[w.shape[0], rank]).values(),
        random(2, &[rank, columns]).values(),
    );
    w.map(|at, value| {
        value
            + (0..rank)
                .map(|k| left[at / columns * rank + k] * right[k * columns + at % columns])
                .sum::<f32>()
    })
}

fn causes(w: &Tensor) -> Vec<(&'static str, Tensor, Value)> {
    let values = w.values();
    let mut causes = vec![
        ("scaled", w.map(|_, x| x * 0.94), json!({"factor": 0.94})),
        ("shifted", w.map(|_, x| x + 1.0), json!({"offset": 1.0})),
        (
            "transposed",
            w.map(|at, _| values[at % SIDE * SIDE + at / SIDE]),
            json!({}),
        ),
        (
            "rows-permuted",
            w.map(|at, _| values[at ^ (SIDE * 8)]),
            json!({}),
        ),
        (
            "rows-changed",
            w.map(|at, x| if matches!(at / SIDE, 7 | 100) { -x } else { x }),
            json!({"rows": [7, 100], "count": 2}),
        ),
        ("low-rank", plus_low_rank(w, 8), json!({"rank": 8})),
    ];
    if w.dtype == Dtype::F32 {
        causes.push(("cast", w.to(Dtype::BF16), json!({"dtype": "BF16"})));
        causes.push((
            "cast",
            w.to(Dtype::F16).to(Dtype::F32),
            json!({"dtype": "F16"}),
        ));
    }
    causes
}

#[test]
fn each_planted_cause_is_found_alone() {
    for dtype in [Dtype::F32, Dtype::BF16] {
        let w = random(0, &[SIDE, SIDE]).to(dtype);
        for (id, after, detail) in causes(&w) {
            let report = Desk::pair(&one(w.clone()), &one(after)).json("a b --explain");
            assert_eq!(report.findings(), [format!("{id} w")], "{dtype}");
            assert_eq!(report.list("findings")[0]["detail"], detail, "{dtype}");
        }
    }
}

#[test]
fn one_stray_element_rules_an_exact_cause_out() {
    let w = random(0, &[SIDE, SIDE]);
    for (id, after, _) in causes(&w)
        .into_iter()
        .filter(|(id, ..)| !matches!(*id, "rows-changed" | "low-rank"))
    {
        let stray = after.map(|at, value| {
            if at == SIDE * SIDE - 2 {
                value + 0.002
            } else {
                value
            }
        });
        assert!(
            !Desk::pair(&one(w.clone()), &one(stray))
                .json("a b --explain")
                .findings()
                .contains(&format!("{id} w")),
            "{id}"
        );
    }
}

#[test]
fn a_rank_past_the_narrow_sketch_is_found() {
    let w = random(0, &[300, 200]).to(Dtype::BF16);
    let report = Desk::pair(&one(w.clone()), &one(plus_low_rank(&w, 40))).json("a b --explain");
    assert_eq!(report.list("findings")[0]["detail"], json!({"rank": 40}));
}

#[test]
fn an_ordinary_fine_tune_gets_no_cause_and_no_hint() {
    for (dtype, share) in [
        (Dtype::F32, 0.05),
        (Dtype::BF16, 0.05),
        (Dtype::BF16, 0.002),
    ] {
        let before: Model = with(&llama(3), [("wide", random(7, &[SIDE, SIDE]))])
            .into_iter()
            .map(|(name, w)| (name, w.to(dtype)))
            .collect();
        let desk = Desk::pair(&before, &tuned(&before, share));
        assert_eq!(desk.json("a b --explain").findings(), [""; 0]);
        assert!(!desk.exits(1, "a b").contains("--explain"));
    }
}

#[test]
fn what_only_resembles_a_cause_gets_none() {
    let (w, norm) = (
        random(0, &[SIDE, SIDE]),
        random(1, &[600]).map(|_, x| 1.5 + x).to(Dtype::BF16),
    );
    // Each further direction of this update is a little weaker, down into the rounding noise.
    let fading = (0..40).fold(w.clone(), |sum, k| {
        let (left, right) = (
            random(100 + k, &[SIDE]).values(),
            random(200 + k, &[SIDE]).values(),
        );
        sum.map(|at, x| x + 0.8f32.powi(k as i32) * left[at / SIDE] * right[at % SIDE])
    });
    let before = model([
        ("mild", w.to(Dtype::BF16)),
        ("nudged", norm.clone()),
        ("reset", norm.map(|_, x| 1.0 + (x - 1.5) / 4.0)),
    ]);
    let nudged = norm.map(|at, x| if at % 40 == 0 { x - 1.0 / 128.0 } else { x });
    let after = model([
        ("mild", fading.to(Dtype::BF16)),
        ("nudged", nudged),
        ("reset", norm.map(|_, _| 1.0)),
    ]);
    assert_eq!(
        Desk::pair(&before, &after).json("a b --explain").findings(),
        [""; 0]
    );
}

#[test]
fn a_folded_one_is_a_shift_in_either_direction() {
    let w = random(0, &[SIDE, SIDE]).to(Dtype::BF16);
    let report = Desk::pair(&one(w.map(|_, x| x + 1.0)), &one(w)).json("a b --explain");
    assert_eq!(
        report.list("findings")[0]["detail"],
        json!({"offset": -1.0})
    );
}

#[test]
fn a_plain_run_hints_at_a_cause() {
    let w = random(0, &[SIDE, SIDE]);
    for (id, after, _) in causes(&w)
        .into_iter()
        .filter(|(id, ..)| matches!(*id, "scaled" | "shifted" | "transposed"))
    {
        assert!(
            Desk::pair(&one(w.clone()), &one(after))
                .exits(1, "a b")
                .contains("--explain"),
            "{id}"
        );
    }
}

#[test]
fn some_findings_need_no_flag() {
    let w = |seed| random(seed, &[SIDE, SIDE]);
    let before = model([
        ("nan", w(0)),
        ("zero", w(1)),
        ("empty", w(2)),
        ("new", w(3)),
        ("embed", w(4)),
        ("head", w(4)),
        ("vocab", w(5)),
    ]);
    let mut after = with(
        &before,
        [
            ("zero", w(1).map(|_, _| 0.0)),
            ("empty", floats(&[])),
            ("new", w(9)),
            ("vocab", random(5, &[SIDE + 1, SIDE])),
        ],
    );
    after.insert(
        "nan".into(),
        w(0).map(|at, value| if at == 3 * SIDE + 4 { f32::NAN } else { value }),
    );
    after.remove("head");
    let report = Desk::pair(&before, &after).json("a b");
    assert_eq!(
        report.findings(),
        [
            "emptied empty",
            "nonfinite nan",
            "resized vocab",
            "tied head",
            "unrelated new",
            "zeroed zero"
        ]
    );
    assert_eq!(
        report.list("findings")[0]["detail"]["first_index"],
        json!([3, 4])
    );

    let adapter = model([
        ("q.lora_A.weight", w(0)),
        ("q.lora_B.weight", floats(&[0.0; 4])),
    ]);
    assert_eq!(
        Desk::pair(&adapter, &adapter).json("a b").findings(),
        ["inert-adapter q.lora_B.weight"]
    );
    let trained = with(&adapter, [("v.lora_B.weight", w(1))]);
    assert_eq!(
        Desk::pair(&trained, &trained).json("a b").findings(),
        [""; 0]
    );
}

#[test]
fn parts_are_found_in_a_fused_tensor_along_either_axis() {
    let parts = model([("q", random(0, &[4, 6])), ("k", random(1, &[4, 6]))]);
    let (q, k) = (parts["q"].values(), parts["k"].values());
    let side_by_side: Vec<f32> = q
        .chunks(6)
        .zip(k.chunks(6))
        .flat_map(|(q, k)| [q, k].concat())
        .collect();
    for whole in [
        floats(&[&q[..], &k].concat()).shaped(&[2, 4, 6]),
        floats(&side_by_side).shaped(&[4, 12]),
    ] {
        let desk = Desk::pair(&parts, &one(whole));
        assert_eq!(
            desk.json("a b --explain").list("findings")[0]["detail"],
            json!({"parts": ["q", "k"]})
        );
        assert_eq!(desk.json("b a --explain").findings(), ["split w"]);
    }
}
