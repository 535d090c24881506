//! Tensors are followed across names and shapes, and never on a guess.

use crate::support::{Model, Tensor, TestDir, assert_contains};

/// Asserts three things of a fine-tune whose names went through `rename`: that each tensor is
/// paired with its original, that the gate fails for the renames alone, and that it passes once the
/// inferred rules are given as flags.
#[track_caller]
fn assert_rule_is_inferred(rename: fn(&str) -> String) {
    let after = Model::llama(3).tuned(0.01).renamed(rename);
    let dir = TestDir::with_models(&Model::llama(3), &after);

    let report = dir.json("a b --allow changed");

    for tensor in report.list("tensors") {
        let original = tensor["before"]["name"].as_str().unwrap();
        assert_eq!(tensor["name"], rename(original));
    }

    let violations = report.violations();
    assert!(!violations.is_empty(), "the renames passed the gate");
    for violation in violations {
        assert!(violation.ends_with(" renamed"), "{violation}");
    }

    let mut args = String::from("a b --allow changed --no-renames");
    for inferred in report.list("renames") {
        let rule = inferred["rule"].as_str().unwrap();
        args += &format!(" --rename {rule}");
    }
    dir.run(&args).assert_success();
}

#[test]
fn an_added_prefix_is_inferred() {
    assert_rule_is_inferred(|name| format!("_orig_mod.module.{name}"));
}

#[test]
fn a_removed_prefix_is_inferred() {
    assert_rule_is_inferred(|name| name.replace("model.", ""));
}

#[test]
fn segments_added_in_the_middle_are_inferred() {
    assert_rule_is_inferred(|name| name.replace("layers.", "our.own.layers."));
}

#[test]
fn the_wrappers_of_peft_are_inferred() {
    assert_rule_is_inferred(|name| {
        let wrapped = name.replace("q_proj.", "q_proj.base_layer.");
        format!("base_model.model.{wrapped}")
    });
}

#[test]
fn two_rules_that_each_touch_a_few_tensors_are_inferred() {
    assert_rule_is_inferred(|name| {
        name.replace("layers.1.self_attn.", "layers.1.self_attn.inner.")
            .replace("norm.weight", "norm.gamma")
    });
}

/// Two models between which the layer `l.1` was dropped, and `l.2` took its name.
fn middle_layer_dropped() -> TestDir {
    let layer = |seed| Tensor::random(seed, &[8]);
    let before = Model::new()
        .with("l.0", layer(0))
        .with("l.1", layer(1))
        .with("l.2", layer(2));
    let after = Model::new().with("l.0", layer(0)).with("l.1", layer(2));
    TestDir::with_models(&before, &after)
}

#[test]
fn a_given_rename_comes_before_equal_names() {
    let report = middle_layer_dropped().json(r"a b --rename l\.1=dropped --rename l\.2=l.1");

    assert_eq!(report.violations(), ["l.1 (BEFORE) removed"]);
}

#[test]
fn a_rename_that_gives_two_tensors_one_name_is_refused() {
    middle_layer_dropped()
        .run(r"a b --rename l\.2=l.1")
        .assert_refused(&["\"l.1\"", "\"l.2\""]);
}

/// Two models that share no name. `fc` became `out`, `twin` became `a`, and `mlm` gave way to an
/// unrelated `head`.
///
/// `twin.w` has the statistics of `fc.w` and every bias is zero, so neither statistics nor a
/// constant's content can tell which tensors belong together.
fn renamed_without_a_rule() -> TestDir {
    let zeros = Tensor::floats(&[0.0; 8]);
    let weight = Tensor::random(0, &[8]);
    let mut values = weight.values();
    values.reverse();
    let reversed = Tensor::floats(&values);

    let before = Model::new()
        .with("fc.w", weight.clone())
        .with("fc.b", zeros.clone())
        .with("twin.w", reversed.clone())
        .with("mlm.w", Tensor::random(1, &[8]))
        .with("mlm.b", zeros.clone());
    let after = Model::new()
        .with("out.kernel", weight)
        .with("out.shift", zeros.clone())
        .with("a.w", reversed)
        .with("head.w", Tensor::random(2, &[8]))
        .with("head.b", zeros);
    TestDir::with_models(&before, &after)
}

#[test]
fn equal_content_pairs_and_a_constant_follows_its_sibling() {
    let report = renamed_without_a_rule().json("a b");

    assert_eq!(
        report.counts(),
        "2 added, 2 removed, 3 renamed, 3 unchanged"
    );
    assert_eq!(report.tensor("out.kernel")["before"]["name"], "fc.w");
    assert_eq!(report.tensor("out.shift")["before"]["name"], "fc.b");
    assert_eq!(report.tensor("a.w")["before"]["name"], "twin.w");
}

#[test]
fn only_selects_a_renamed_tensor_by_its_name_after() {
    let report = renamed_without_a_rule().json("a b --only out.kernel");

    assert_eq!(report.counts(), "1 renamed, 1 unchanged");
}

#[test]
fn ignore_reaches_through_a_rename_by_content_only_if_renames_are_allowed() {
    let dir = renamed_without_a_rule();

    assert_eq!(
        dir.json("a b --ignore fc.* --allow renamed").counts(),
        "2 added, 2 removed, 1 renamed, 1 unchanged"
    );
    assert_eq!(
        dir.json("a b --ignore fc.*").counts(),
        "4 added, 2 removed, 1 renamed, 1 unchanged"
    );
}

#[test]
fn a_guess_does_not_hide_a_new_tensor_behind_an_ignored_one() {
    let body = Model::new().with("body", Tensor::random(1, &[8]));
    let before = body.clone().with("module.head", Tensor::random(2, &[8]));
    let after = body.with("head", Tensor::random(3, &[8]));
    let dir = TestDir::with_models(&before, &after);

    assert_eq!(
        dir.json("a b --ignore module.*").violations(),
        ["head added"]
    );
    dir.run("a b --ignore module.* --allow renamed")
        .assert_success();
}

#[test]
fn no_renames_leaves_equal_content_unpaired() {
    let report = renamed_without_a_rule().json("a b --no-renames");

    assert_eq!(report.counts(), "5 added, 5 removed");
}

/// The matrix `[[1, 2, 3], [4, 5, 6]]`.
fn matrix() -> Tensor {
    Tensor::floats(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]).reshape(&[2, 3])
}

/// Asserts how [`matrix`] is compared with `after`, and that its statistics still cover all of it.
#[track_caller]
fn assert_compared_as(after: &Tensor, compared_as: &str, changed_elements: u64) {
    let report = TestDir::with_tensors(&matrix(), after).json("a b");

    let diff = report.tensor("w");
    assert_eq!(diff["compared_as"], compared_as);
    assert_eq!(diff["delta"]["changed"], changed_elements);
    assert_eq!(diff["before"]["stats"]["max"], 6.0);
}

#[test]
fn a_resized_tensor_is_compared_where_it_overlaps() {
    let after = Tensor::floats(&[1.0, 2.0, 4.0, 9.0]).reshape(&[2, 2]);

    assert_compared_as(&after, "overlap", 1);
}

#[test]
fn a_transposed_tensor_is_compared_transposed() {
    let after = Tensor::floats(&[1.0, 4.0, 2.0, 5.0, 3.0, 6.0]).reshape(&[3, 2]);

    assert_compared_as(&after, "transposed", 0);
}

#[test]
fn a_flattened_tensor_is_compared_flat() {
    assert_compared_as(&matrix().reshape(&[6]), "flat", 0);
}

#[test]
fn a_gate_that_fails_on_a_prefix_says_which_flag_accepts_it() {
    let before = Model::llama(2);
    let after = before.clone().renamed(|name| format!("bert.{name}"));
    let dir = TestDir::with_models(&before, &after);

    let screen = dir.run("a b --max-rel-l2 5%").assert_gate_failed().stdout;

    assert_contains(&screen, "if the renames are meant, add --rename '^=bert.'");
    dir.run("a b --max-rel-l2 5% --rename ^=bert.")
        .assert_success();
}
