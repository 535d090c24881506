//! `stdiff series`: drift along a training run.

use insta::assert_snapshot;

use crate::support::{Model, Tensor, TestDir, assert_contains};

/// The folder `run`, as a trainer leaves it:
///
/// | checkpoint | what happened |
/// |---|---|
/// | 500, 1000 | nothing unusual |
/// | 1500 | a spike |
/// | 2000 | the norm stops moving |
/// | 2500 | a NaN appears |
fn eventful_run() -> TestDir {
    let norm = "model.norm.weight";
    let up_proj = "model.layers.1.mlp.up_proj.weight";

    let step_500 = Model::llama(3);
    let step_1000 = step_500.clone().tuned(0.01);
    let step_1500 = step_1000.clone().tuned(0.2);

    let stalled_norm = &step_1500[norm];
    let step_2000 = step_1500
        .clone()
        .tuned(0.01)
        .with(norm, stalled_norm.clone());

    let mut step_2500 = step_2000
        .clone()
        .tuned(0.01)
        .with(norm, stalled_norm.clone());
    let diverged = step_2500[up_proj].with_value(5, f32::NAN);
    step_2500.insert(up_proj, diverged);

    let dir = TestDir::new();
    dir.save("run/checkpoint-500/model.safetensors", &step_500);
    dir.save("run/checkpoint-1000/model.safetensors", &step_1000);
    dir.save("run/checkpoint-1500/model.safetensors", &step_1500);
    dir.save("run/checkpoint-2000/model.safetensors", &step_2000);
    dir.save("run/checkpoint-2500/model.safetensors", &step_2500);
    dir
}

// The first checkpoint of a run is no step, so the report's steps begin at 1000.
const STEP_2000: usize = 2;
const STEP_2500: usize = 3;

#[test]
fn a_step_agrees_with_the_diffs_of_its_two_pairs() {
    let dir = eventful_run();

    let series = dir.json("series run");
    let from_first = dir.json("run/checkpoint-500 run/checkpoint-2000");
    let from_previous = dir.json("run/checkpoint-1500 run/checkpoint-2000");

    let step = &series.list("steps")[STEP_2000];
    assert_eq!(step["from_first"], from_first["summary"]);
    assert_eq!(step["from_previous"], from_previous["summary"]);
}

#[test]
fn the_first_stall_and_the_first_nan_are_dated() {
    let series = eventful_run().json("series run");

    let steps = series.list("steps");
    assert_eq!(series["first_stalled"], steps[STEP_2000]["source"]);
    assert_eq!(series["first_nonfinite"], steps[STEP_2500]["source"]);
}

#[test]
fn the_screen_of_a_gated_run() {
    let args = "series run --max-rel-l2 0.1 --only *.up_proj.* --only *.norm.*";

    let screen = eventful_run().run(args).assert_gate_failed().stdout;

    // Paths have backslashes on Windows.
    assert_snapshot!("gated", screen.replace('\\', "/"));
}

/// The checkpoints `s0`, `s1`, …, whose tensor `w` holds these values in turn.
fn run_of(steps: &[&[f32]]) -> TestDir {
    let dir = TestDir::new();
    for (index, values) in steps.iter().enumerate() {
        dir.save(&format!("s{index}"), &Model::single(Tensor::floats(values)));
    }
    dir
}

fn steady_run() -> TestDir {
    run_of(&[&[0.0], &[1.0], &[2.0]])
}

#[test]
fn without_flags_a_series_has_no_gate() {
    steady_run().run("series s0 s1 s2").assert_success();
}

#[test]
fn the_gate_applies_against_the_previous_checkpoint() {
    steady_run()
        .run("series s0 s1 s2 --atol 1.5")
        .assert_success();
}

#[test]
fn the_gate_can_apply_against_the_first_checkpoint() {
    let series = steady_run().json("series s0 s1 s2 --atol 1.5 --against first");

    assert_eq!(series["first_failure"], "s2");
}

#[test]
fn a_checkpoint_of_nan_has_no_drift_until_the_run_recovers() {
    let dir = run_of(&[&[1.0], &[f32::NAN], &[f32::NAN], &[2.0], &[3.0]]);

    let screen = dir.run("series s0 s1 s2 s3 s4").assert_success().stdout;

    let rows = screen.lines().map(|line| line.split_whitespace().take(4));
    let rows: Vec<String> = rows.map(|row| Vec::from_iter(row).join(" ")).collect();
    let expected = [
        "! s1 NaN/inf NaN/inf",
        "! s2 NaN/inf NaN/inf",
        "~ s3 100% NaN/inf",
        "~ s4 200% 50.0%",
    ];
    assert_eq!(rows[3..7], expected);
}

#[test]
fn a_run_that_is_nan_from_its_start_is_not_calm() {
    let dir = run_of(&[&[f32::NAN], &[f32::NAN]]);

    let screen = dir.run("series s0 s1").assert_success().stdout;

    assert_contains(&screen, "! s1");
    assert_contains(&screen, "the first checkpoint already has NaN, in 1 tensor");
    assert!(!screen.contains("0%"), "{screen}");
}

#[test]
fn each_break_is_an_event_and_marks_its_family_while_it_lasts() {
    let nan = f32::NAN;
    let dir = run_of(&[
        &[1.0, 1.0],
        &[nan, 2.0],
        &[1.0, 3.0],
        &[nan, 4.0],
        &[nan, 5.0],
    ]);

    let screen = dir.run("series s0 s1 s2 s3 s4").assert_success().stdout;

    assert_contains(&screen, "! s1: 1 tensor got NaN");
    assert_contains(&screen, "! s3: 1 tensor got NaN");
    assert_contains(&screen, "25.0% !");
    assert_contains(&screen, "!!!!");
}

#[test]
fn a_mask_that_is_added_breaks_no_run() {
    let dir = run_of(&[&[1.0]]);
    let mask = Tensor::floats(&[0.0, f32::NEG_INFINITY]);
    dir.save(
        "s1",
        &Model::single(Tensor::floats(&[2.0])).with("mask", mask),
    );

    assert_eq!(dir.json("series s0 s1").list("steps")[0]["diverged"], 0);
}

#[test]
fn integers_that_change_get_a_note() {
    let dir = TestDir::new();
    for (name, codes) in [("s0", [1_i8, 2]), ("s1", [3, 4])] {
        dir.save(
            name,
            &Model::single(Tensor::new(safetensors::Dtype::I8, &codes)),
        );
    }

    let screen = dir.run("series s0 s1").assert_success().stdout;

    assert_contains(&screen, "1 integer tensor changed");
}

#[test]
fn a_mask_of_infinity_breaks_no_run() {
    let dir = run_of(&[&[1.0, f32::INFINITY], &[2.0, f32::INFINITY]]);

    let screen = dir.run("series s0 s1").assert_success().stdout;

    assert!(!screen.contains("NaN/inf"), "{screen}");
}

#[test]
fn biases_that_start_near_zero_do_not_hide_a_spike() {
    for first_bias in [0.0, 0.001] {
        let dir = TestDir::new();
        for (step, weight) in [1.0, 1.01, 1.3, 1.31].into_iter().enumerate() {
            let bias = first_bias + step as f32 * 0.001;
            let model = Model::new()
                .with("weight", Tensor::floats(&[weight; 4]).reshape(&[2, 2]))
                .with("bias", Tensor::floats(&[bias; 2]));
            dir.save(&format!("s{step}"), &model);
        }

        let series = dir.json("series s0 s1 s2 s3");

        assert_eq!(series.list("steps")[1]["top_family"], "weight");
    }
}

#[test]
fn checkpoints_out_of_order_get_a_warning() {
    let outcome = steady_run().run("series s0 s2 s1");

    assert_contains(&outcome.stderr, "not in natural order");
}

#[test]
fn a_base_may_lead_under_any_name() {
    let dir = steady_run();
    dir.save("start", &Model::single(Tensor::floats(&[0.0])));

    assert_eq!(dir.run("series start s1 s2").stderr, "");
}

#[test]
fn one_unreadable_checkpoint_leaves_no_verdict() {
    let dir = steady_run();
    dir.write("s3", "");

    dir.run("series s0 s1 s3").assert_refused(&["s3", "empty"]);
}

#[test]
fn one_checkpoint_is_no_series() {
    steady_run()
        .run("series s0")
        .assert_refused(&["two checkpoints"]);
}

/// A tensor that holds an infinite mask from the start, then gains a NaN, and then is emptied.
fn run_with_a_mask() -> TestDir {
    let mask = f32::NEG_INFINITY;
    run_of(&[&[mask, 1.0], &[mask, f32::NAN], &[]])
}

#[test]
fn a_nan_beside_an_infinite_mask_is_dated() {
    let series = run_with_a_mask().json("series s0 s1 s2");

    assert_eq!(series["first_nonfinite"], "s1");
}

#[test]
fn a_step_that_lost_its_values_is_pointed_out() {
    let outcome = run_with_a_mask().run("series s0 s1 s2");

    let screen = outcome.assert_success().stdout;
    assert_contains(&screen, "± s2: 0 changed, 0 unchanged, 1 reshaped");
}

#[test]
fn weights_that_every_checkpoint_passes_over_are_named_once() {
    let dir = TestDir::new();
    for step in 1..=3 {
        let folder = format!("run/checkpoint-{step}");
        let head = Model::single(Tensor::random(step, &[4]));
        dir.save(&format!("{folder}/model.safetensors"), &Model::llama(1));
        dir.save(&format!("{folder}/value_head.safetensors"), &head);
    }

    for format in ["text", "json", "html"] {
        let outcome = dir.run(&format!("series run --frozen * --format {format}"));

        let note = "checkpoint-1: value_head.safetensors; likewise in 2 more checkpoints";
        assert_contains(&outcome.assert_success().stdout, note);
    }
}
