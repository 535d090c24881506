//! The causes that show only across several tensors.

use safetensors::Dtype;
use serde_json::json;

use crate::support::{Model, Tensor, TestDir, assert_contains, assert_empty, assert_lacks};

fn weight(seed: u64) -> Tensor {
    Tensor::random(seed, &[128, 128])
}

/// `experts.N.w` holds the weight with the Nth seed.
fn experts(seeds: impl IntoIterator<Item = u64>) -> Model {
    let mut model = Model::new();
    for (index, seed) in seeds.into_iter().enumerate() {
        model.insert(&format!("experts.{index}.w"), weight(seed));
    }
    model
}

fn findings(before: &Model, after: &Model, flags: &str) -> Vec<String> {
    TestDir::with_models(before, after)
        .json(&format!("a b {flags}"))
        .findings()
}

#[test]
fn layers_that_were_kept_are_found_after_further_training() {
    let dir = TestDir::with_models(&experts(0..4), &experts([0, 3]).tuned(0.3));

    let report = dir.json("a b --explain");
    assert_eq!(report.findings(), ["moved experts.1.w"]);
    assert_eq!(
        report["findings"][0]["detail"]["from"],
        json!({"experts.1.w": "experts.3.w"})
    );
    dir.run("a b --allow changed,removed --deny moved")
        .assert_gate_failed();
}

#[test]
fn an_added_layer_may_be_a_trained_copy() {
    let after = experts([0, 1, 0]).tuned(0.1);
    assert_eq!(
        findings(&experts(0..2), &after, "--explain"),
        ["moved experts.2.w"]
    );
}

#[test]
fn a_vector_that_is_only_somewhat_closer_needs_a_matrix_that_moved_too() {
    let bias = |seed| Tensor::random(seed, &[256]);
    let before = experts([0, 7])
        .with("experts.0.b", bias(20))
        .with("experts.1.b", bias(50));
    let after = |seeds| {
        experts(seeds)
            .with("experts.0.b", bias(20))
            .with("experts.1.b", bias(20).tuned(90, 0.55))
    };

    assert_empty(&findings(&before, &after([0, 7]), "--explain"));
    assert_eq!(
        findings(&before, &after([0, 0]), "--explain"),
        ["moved experts.1.b", "moved experts.1.w"]
    );
}

#[test]
fn numbers_that_were_sorted_as_text_are_called_so() {
    let as_text = [0, 1, 10, 11, 2, 3, 4, 5, 6, 7, 8, 9];
    let dir = TestDir::with_models(&experts(0..12), &experts(as_text));

    let report = dir.json("a b --explain");
    let message = report["findings"][0]["message"].as_str().unwrap();
    assert_contains(message, "experts.2 was 10");
    assert_contains(message, "as text");
}

#[test]
fn a_tensor_that_is_merely_small_has_not_moved() {
    let before = experts([0]).with("experts.1.w", weight(1).map(|value| value * 100.0));
    let after = experts([0, 7]);
    assert_eq!(
        findings(&before, &after, "--explain"),
        ["unrelated experts.1.w"]
    );
}

#[test]
fn without_explain_unrelated_claims_no_cause() {
    let screen = TestDir::with_models(&experts([0, 7]), &experts([7, 0]))
        .run("a b")
        .stdout;
    assert_contains(&screen, "--explain may tell why");
    assert_lacks(&screen, "re-initialised");
}

fn with_norm(model: Model, value: f32) -> Model {
    model
        .with("norm", Tensor::floats(&[value; 16]))
        .cast(Dtype::BF16)
}

#[test]
fn a_norm_stalls_only_where_the_updates_are_below_its_step() {
    let stalls = |norm, drift| {
        let before = with_norm(experts(0..3), norm);
        let after = with_norm(experts(0..3).tuned(drift), norm);
        findings(&before, &after, "--explain") == ["stalled norm"]
    };
    assert!(stalls(1.0, 0.03));
    assert!(!stalls(1.0, 0.3));
    assert!(!stalls(0.01, 0.03));
}

#[test]
fn a_norm_in_a_frozen_model_has_not_stalled() {
    let after = experts(0..3).with("experts.2.w", weight(2).tuned(5, 0.03));
    assert_empty(&findings(
        &with_norm(experts(0..3), 1.0),
        &with_norm(after, 1.0),
        "--explain",
    ));
}

#[test]
fn noise_is_at_most_two_steps_in_every_tensor() {
    let nudged = |seed, steps: u32| {
        weight(seed).map_indexed(|index, value| {
            f32::from_bits(value.to_bits() + index as u32 % (steps + 1))
        })
    };
    let after = |steps| {
        Model::new()
            .with("experts.0.w", nudged(0, 2))
            .with("experts.1.w", nudged(1, steps))
    };

    let found = findings(&experts(0..2), &after(1), "--explain");
    assert_eq!(found, ["noise experts.0.w", "noise experts.1.w"]);
    let found = findings(&experts(0..2), &after(3), "--explain");
    assert!(found.iter().all(|finding| !finding.starts_with("noise")));
}

#[test]
fn weight_decay_within_two_steps_is_no_noise() {
    let before = weight(0).cast(Dtype::BF16);
    let decayed = before.map(|value| value * 0.995).cast(Dtype::BF16);
    assert_eq!(
        TestDir::with_tensors(&before, &decayed)
            .json("a b --explain")
            .findings(),
        ["scaled w"]
    );
}

#[test]
fn running_statistics_alone_are_a_finding() {
    let model = |weight_seed, mean_seed| {
        experts([weight_seed]).with("bn.running_mean", Tensor::random(mean_seed, &[8]))
    };
    assert_eq!(
        findings(&model(0, 1), &model(0, 2), ""),
        ["buffers-only bn.running_mean"]
    );
    assert_empty(&findings(&model(0, 1), &model(0, 1).tuned(0.1), ""));
}

#[test]
fn a_head_is_untied_if_the_config_ties_it_and_it_differs() {
    let swapped = weight(0).permuted(&[1, 0]);
    for (tie, head, is_found) in [
        (true, swapped.clone(), true),
        (true, Tensor::random(0, &[127, 128]), true),
        (true, swapped.cast(Dtype::BF16), true),
        (true, weight(0).cast(Dtype::BF16), false),
        (false, swapped, false),
        (true, weight(0), false),
    ] {
        let dir = TestDir::new();
        let model = Model::new()
            .with("model.embed_tokens.weight", weight(0))
            .with("lm_head.weight", head);
        dir.save("m/model.safetensors", &model);
        dir.write(
            "m/config.json",
            json!({"tie_word_embeddings": tie}).to_string(),
        );

        assert_eq!(
            dir.json("m m").findings() == ["untied lm_head.weight"],
            is_found
        );
    }
}

#[test]
fn masks_are_not_tied() {
    let mask = weight(0).map_indexed(|index, _| f32::from(index % 128 <= index / 128));
    let after = Model::new().with("h.0.mask", mask.clone());
    let dir = TestDir::with_models(&after.clone().with("h.1.mask", mask), &after);

    assert_empty(&dir.json("a b").findings());
    dir.run("a b --allow tied").assert_gate_failed();
}

#[test]
fn the_cause_of_nan_and_infinity_follows_the_evidence() {
    let message = |before: Tensor, after: Tensor| {
        let report = TestDir::with_tensors(&before, &after).json("a b");
        report["findings"][0]["message"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let one_nan = weight(0).with_value(5, f32::NAN);
    let large = weight(0).with_value(5, 1e6);

    assert_lacks(&message(weight(0), one_nan.clone()), ";");
    assert_contains(&message(one_nan.clone(), one_nan), "BEFORE has the same");
    assert_contains(&message(weight(0), weight(0).map(|_| f32::NAN)), "diverged");
    assert_contains(
        &message(large.clone(), large.cast(Dtype::F16)),
        "overflowed",
    );
}

#[test]
fn an_optimizers_state_does_not_drown_the_model() {
    let with_state = |model: Model, step: u64| {
        model
            .with("optimizer.state.0.exp_avg", weight(10 + step))
            .with(
                "optimizer.state.0.step",
                Tensor::floats(&[1000.0 * step as f32]),
            )
    };
    let before = with_state(experts([0]), 1);
    let after = with_state(
        experts([0]).with("experts.0.w", weight(0).map(|value| value * 1.25)),
        9,
    );
    let dir = TestDir::with_models(&before, &after);

    let screen = dir.run("a b").stdout;
    assert!(
        screen.find("experts.0.w") < screen.find("optimizer"),
        "{screen}"
    );
    assert_contains(&screen, "drift 25.0%");
    assert_empty(&dir.json("a b").findings());
}

#[test]
fn a_pattern_in_an_optimizers_moments_is_no_finding() {
    let before = Model::new()
        .with("w", weight(0))
        .with("state.0.exp_avg", weight(0));
    let edited = weight(0).with_value(5, 9.0);
    let after = Model::new()
        .with("w", edited.clone())
        .with("state.0.exp_avg", edited);

    assert_eq!(findings(&before, &after, "--explain"), ["localized w"]);
}

#[test]
fn a_tie_is_seen_in_a_nested_config_and_past_a_filter() {
    let dir = TestDir::new();
    let model = Model::new()
        .with("model.embed_tokens.weight", weight(0))
        .with("lm_head.weight", weight(7));
    dir.save("m/model.safetensors", &model);
    dir.write(
        "m/config.json",
        r#"{"text_config": {"tie_word_embeddings": true}}"#,
    );

    dir.run("m m --deny untied --only lm_head.*")
        .assert_gate_failed();
}
