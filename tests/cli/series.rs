//! Drift along a run.

use crate::support::*;

/// Saved at 500, 1000, … 2500, with a spike, a tensor that stops, and at last a NaN.
fn run() -> Desk {
    let (desk, mut state) = (Desk::new(), llama(3));
    for (step, share) in [0.0, 0.01, 0.2, 0.01, 0.01].into_iter().enumerate() {
        let still = state["model.norm.weight"].clone();
        state = tuned(&state, share);
        if step >= 3 {
            state.insert("model.norm.weight".into(), still);
        }
        if step == 4 {
            state
                .entry("model.layers.1.mlp.up_proj.weight".into())
                .and_modify(|w| *w = w.map(|at, x| if at == 5 { f32::NAN } else { x }));
        }
        desk.save(
            &format!("run/checkpoint-{}/model.safetensors", 500 * (step + 1)),
            &state,
        );
    }
    desk
}

#[test]
fn each_step_agrees_with_its_pairs_and_events_are_dated() {
    let desk = run();
    let series = desk.json("series run");
    let step = &series.list("steps")[2];
    assert_eq!(
        step["from_first"],
        desk.json("run/checkpoint-500 run/checkpoint-2000").0["summary"]
    );
    assert_eq!(
        step["from_previous"],
        desk.json("run/checkpoint-1500 run/checkpoint-2000").0["summary"]
    );
    assert_eq!(
        [&series.0["first_stalled"], &series.0["first_nonfinite"]],
        [&step["source"], &series.list("steps")[3]["source"]]
    );
    insta::assert_snapshot!(
        desk.exits(
            1,
            "series run --max-rel-l2 0.1 --only *.up_proj.* --only *.norm.*"
        )
        .replace('\\', "/")
    );
}

#[test]
fn the_gate_applies_against_the_previous_or_the_first() {
    let desk = Desk::new();
    (0..3u8).for_each(|step| _ = desk.save(&format!("s{step}"), &one(floats(&[step.into()]))));
    desk.exits(0, "series s0 s1 s2");
    desk.exits(0, "series s0 s1 s2 --atol 1.5");
    assert_eq!(
        desk.json("series s0 s1 s2 --atol 1.5 --against first").0["first_failure"],
        "s2"
    );
    assert!(
        desk.run("series s0 s2 s1")
            .stderr
            .contains("not in natural order")
    );
    desk.write("s3", "")
        .refuses("series s0 s1 s3", &["s3", "empty"]);
    desk.refuses("series s0", &["two checkpoints"]);
}

#[test]
fn a_step_that_lost_its_tensors_or_gained_nan_beside_a_mask_is_news() {
    let desk = Desk::new();
    desk.save("s0", &one(floats(&[f32::NEG_INFINITY, 1.0])))
        .save("s1", &one(floats(&[f32::NEG_INFINITY, f32::NAN])))
        .save("s2", &one(floats(&[])));
    assert_eq!(desk.json("series s0 s1 s2").0["first_nonfinite"], "s1");
    assert!(
        desk.exits(0, "series s0 s1 s2")
            .contains("± s2: 0 changed, 0 unchanged, 1 reshaped")
    );
}
