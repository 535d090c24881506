//! What is exact against a fingerprint, what is estimated, and what is refused.

use safetensors::Dtype;

use super::{PAIRS, copy_in, make_both, weight, with_models, with_tensors};
use crate::support::{Model, Tensor, TestDir, assert_contains, assert_empty, raw_safetensors};

#[test]
fn the_report_is_the_same_whichever_side_has_the_weights() {
    let dir = with_tensors(&weight(), &weight().tuned(2, 0.03));
    let truth = dir.json("a b").tensor("w")["delta"]["rel_l2"].as_f64();

    let [first, second, third] = PAIRS.map(|pair| dir.json(pair).tensor("w").clone());

    assert_eq!(first, second);
    assert_eq!(first, third);
    assert!(first["delta"].is_null());
    assert!(first["estimate"]["low"].as_f64() < truth);
    assert!(truth < first["estimate"]["high"].as_f64());
}

#[test]
fn one_step_of_one_element_is_a_change_that_no_limit_of_zero_passes() {
    let before = weight().with_value(100, 1e-20);
    let dir = with_tensors(&before, &before.with_value(100, 1e-20_f32.next_up()));

    for pair in PAIRS {
        assert_eq!(dir.json(pair).violations(), ["w changed"]);
        dir.run(&format!("{pair} --max-rel-l2 0"))
            .assert_gate_failed();
        dir.run(&format!("{pair} --max-rel-l2 1e-6"))
            .assert_success();
        dir.run(&format!("{pair} --expect-changed w"))
            .assert_success();
        dir.run(&format!("{pair} --max-rel-l2 1 --frozen w"))
            .assert_gate_failed();
    }
}

#[test]
fn each_limit_judges_the_bound_that_is_against_a_pass() {
    let dir = with_tensors(&weight(), &weight().tuned(2, 0.03));
    let report = dir.json("a.fp b");
    let figure = |key: &str| report.tensor("w")["estimate"][key].as_f64().unwrap();
    let run =
        |flag: &str, limit: f64| dir.run(&format!("a.fp b --expect-changed w {flag} {limit}"));

    run("--max-rel-l2", figure("high")).assert_success();
    run("--max-rel-l2", figure("high") * 0.99).assert_gate_failed();
    run("--min-rel-l2", figure("low")).assert_success();
    run("--min-rel-l2", figure("low") * 1.01).assert_gate_failed();
}

#[test]
fn limits_on_the_mean_and_the_deviation_are_exact() {
    let dir = with_tensors(&weight(), &weight().map(|value| 1.5 * value + 0.25));
    let exact = dir.json("a b");

    for statistic in ["mean", "std"] {
        let shift = exact.tensor("w")["delta"][statistic].as_f64().unwrap();
        let run = |limit: f64| dir.run(&format!("a.fp b --max-{statistic}-delta {limit}"));
        run(shift * (1.0 + 1e-9)).assert_success();
        run(shift * (1.0 - 1e-9)).assert_gate_failed();
    }
}

#[test]
fn a_shift_that_the_stored_mean_cannot_hold_is_no_pass() {
    let counter = |value: i64| Tensor::new(Dtype::I64, &[value]);
    let dir = with_tensors(&counter(1 << 60), &counter((1 << 60) + 9));

    dir.run("a.fp b --max-mean-delta 1").assert_gate_failed();
}

#[test]
fn a_change_that_cancels_in_the_sketch_is_caught_by_the_statistics() {
    // Of the first two blocks, these elements share a bucket and have opposite signs.
    let before = Tensor::floats(&[1.0; 8192]);
    let after = before.with_value(0, 50.0).with_value(8135, 50.0);
    let dir = with_tensors(&before, &after);

    let report = dir.json("a.fp b --max-rel-l2 0.01");

    assert_eq!(report.violations(), ["w max-rel-l2"]);
    assert!(report.tensor("w")["estimate"]["high"].is_null());
    assert_contains(report.tensor("w")["reason"].as_str().unwrap(), "statistics");
}

#[test]
fn a_nan_that_stays_is_no_difference_and_one_that_moves_is() {
    let before = weight().with_value(7, f32::NAN);
    let stayed = with_tensors(&before, &before.tuned(2, 0.01));
    let moved = with_tensors(&before, &weight().with_value(8, f32::NAN));

    for pair in PAIRS {
        stayed
            .run(&format!("{pair} --max-rel-l2 0.02"))
            .assert_success();
        let denied = stayed.json(&format!("{pair} --max-rel-l2 0.02 --deny nonfinite"));
        assert_eq!(denied.violations(), ["w nonfinite"]);
        let report = moved.json(&format!("{pair} --allow changed"));
        assert_eq!(report.violations(), ["w nonfinite"]);
        let report = moved.json(&format!("{pair} --allow nonfinite --expect-changed w"));
        assert_eq!(report.violations(), ["w expect-changed"]);
    }
}

#[test]
fn values_past_the_range_of_a_sketch_meet_no_limit() {
    let huge = |value: f64| Tensor::new(Dtype::F64, &[value; 300]);
    let dir = with_tensors(&huge(1e100), &huge(3e100));

    dir.run("a.fp a").assert_success();
    dir.run("a.fp b --max-rel-l2 1").assert_gate_failed();
}

#[test]
fn renames_and_ties_are_found_by_the_hash() {
    let embedding = Tensor::random(5, &[30, 20]);
    let shared = Model::new().with("embed", embedding.clone());
    let before = shared.clone().with("old", weight()).with("head", embedding);
    let dir = with_models(&before, &shared.with("unlike", weight()));

    for pair in PAIRS {
        assert_eq!(
            dir.json(pair).violations(),
            ["head removed", "unlike renamed"]
        );
        dir.run(&format!("{pair} --allow renamed,tied"))
            .assert_success();
    }
}

#[test]
fn equal_statistics_make_no_rename() {
    let reversed = weight().permuted(&[1, 0]).reshape(&[64, 128]);
    let dir = with_models(
        &Model::new().with("old", weight()),
        &Model::new().with("unlike", reversed),
    );

    for pair in PAIRS {
        assert_eq!(dir.json(pair).counts(), "1 added, 1 removed");
    }
}

#[test]
fn only_a_flat_reshape_is_compared() {
    let flat = with_tensors(&weight(), &weight().reshape(&[8192]));
    let flat_and_moved = with_tensors(&weight(), &weight().tuned(2, 0.1).reshape(&[8192]));
    let scrambled = with_tensors(&weight(), &weight().reshape(&[128, 64]));
    let grown = with_tensors(&weight(), &Tensor::random(1, &[65, 128]));

    for pair in PAIRS {
        let args = format!("{pair} --allow reshaped");
        assert_empty(&flat.json(&args).violations());
        assert_eq!(flat_and_moved.json(&args).violations(), ["w changed"]);
        assert_eq!(scrambled.json(&args).violations(), ["w not-compared"]);
        assert_eq!(grown.json(&args).violations(), ["w not-compared"]);
    }
}

#[test]
fn a_tensor_that_cannot_be_decoded_is_not_compared() {
    let dir = TestDir::new();
    let header = r#"{"w": {"dtype": "F7_NEW", "shape": [4], "data_offsets": [0, 4]}}"#;
    dir.write("a", raw_safetensors(header, &[1, 2, 3, 4]));

    let warning = dir.run("fingerprint a -o a.fp").assert_success().stderr;

    assert_contains(&warning, "could not be decoded");
    assert_eq!(dir.json("a.fp a").violations(), ["w not-compared"]);
}

#[test]
fn a_scale_under_another_name_is_retyped() {
    let quantized = |scale: &str| {
        let codes = Tensor::new(Dtype::F8_E4M3, &[0x38_u8; 4]).reshape(&[2, 2]);
        Model::new()
            .with("fc.weight", codes)
            .with(scale, Tensor::floats(&[0.5]))
    };
    let dir = with_models(&quantized("fc.weight_scale"), &quantized("fc.scale_weight"));

    dir.run("a.fp a").assert_success();
    for pair in PAIRS {
        assert_eq!(dir.json(pair).violations(), ["fc.weight retyped"]);
    }
}

#[test]
fn a_check_on_a_part_of_a_quantized_weight_is_refused() {
    let codes = Tensor::new(Dtype::F8_E4M3, &[0x38_u8; 4]).reshape(&[2, 2]);
    let model = Model::new()
        .with("fc.weight", codes)
        .with("fc.weight_scale", Tensor::floats(&[0.5]))
        .with("fc.input_scale", Tensor::floats(&[2.0]));
    let dir = with_models(&model, &model);

    dir.run("a.fp b.fp --frozen *_scale")
        .assert_refused(&["fc.weight_scale"]);
}

#[test]
fn what_needs_elements_is_refused_on_either_side() {
    let dir = with_tensors(&weight(), &weight());
    let settings = [
        "--atol 1",
        "--rtol 1",
        "--close",
        "--max-ulps 1",
        "--min-cosine 0",
        "--max-changed-fraction 1",
        "--explain",
        "--updates",
        "--base a",
        "--whole",
        "--deny low-rank",
        "--deny unrelated",
    ];
    dir.write("rule.toml", "[[rule]]\nmatch = 'w'\natol = 1");

    for pair in PAIRS {
        for setting in settings {
            let flag = setting.split(' ').next().unwrap();
            dir.run(&format!("{pair} {setting}"))
                .assert_refused(&[".fp", "fingerprint", flag]);
        }
        dir.run(&format!("{pair} --policy rule.toml"))
            .assert_refused(&["--atol"]);
        dir.run(&format!("show {pair} w"))
            .assert_refused(&["show", "fingerprint"]);
    }
    dir.run("a b --base a.fp")
        .assert_refused(&["a.fp", "--base"]);
    dir.run("a b.fp --deny untied")
        .assert_refused(&["b.fp", "untied"]);
}

#[test]
fn a_cast_and_a_map_apply_to_weights_and_not_to_a_fingerprint() {
    let cast = with_tensors(&weight(), &weight().cast(Dtype::BF16));
    let square = Tensor::random(1, &[32, 32]);
    let transposed = with_tensors(&square, &square.permuted(&[1, 0]));
    transposed.write("map.toml", "[[map]]\nfrom = 'w'\nrearrange = 'a b -> b a'");

    cast.run("a b.fp --cast bf16").assert_success();
    cast.run("a.fp b --cast bf16").assert_refused(&["--cast"]);
    transposed.run("a b.fp --policy map.toml").assert_success();
    let unmoved = transposed.json("a.fp a --policy map.toml");
    assert_eq!(unmoved.violations(), ["w not-compared"]);
}

#[test]
fn a_gguf_file_is_mapped_to_a_fingerprint_and_its_own_is_not() {
    let dir = TestDir::new();
    copy_in(&dir, "formats/llama.safetensors", "a");
    copy_in(&dir, "formats/llama.gguf", "b");
    make_both(&dir);

    assert_eq!(dir.json("a.fp b").counts(), dir.json("a b").counts());
    dir.run("b.fp b").assert_success();
    dir.run("a b.fp").assert_refused(&["b.fp", "GGUF"]);
}

#[test]
fn a_norm_that_the_converter_changes_is_not_compared() {
    let dir = TestDir::new();
    copy_in(&dir, "formats/gemma2.safetensors", "a");
    copy_in(&dir, "formats/gemma2.gguf", "b");
    make_both(&dir);

    let report = dir.json("a.fp b");

    assert_eq!(
        report.tensor("output_norm.weight")["status"],
        "not_compared"
    );
}

#[test]
fn headers_configs_and_large_tokenizers_are_compared() {
    let dir = TestDir::new();
    for (side, word) in [("a", "old"), ("b", "new")] {
        let model = Model::single(weight()).with_metadata("run", word);
        dir.save(&format!("{side}/model.safetensors"), &model);
        dir.write(
            &format!("{side}/config.json"),
            format!(r#"{{"name": "{word}"}}"#),
        );
        dir.write(&format!("{side}/vocab.txt"), word.repeat(30_000));
        dir.write(&format!("{side}/merges.txt"), "same".repeat(30_000));
    }
    make_both(&dir);
    let exact = dir.json("a b");

    assert_eq!(exact.list("metadata").len(), 3);
    for pair in PAIRS {
        assert_eq!(dir.json(pair)["metadata"], exact["metadata"], "{pair}");
    }
    dir.run("a.fp a --deny metadata").assert_success();
}
