//! All of BEFORE's values, in another order.

use serde_json::json;

use super::{
    COLUMNS, ROWS, assert_found_alone, assert_not_found, gathered, weight, weight_of, with_strays,
};
use crate::support::{Model, Tensor, TestDir, assert_contains, assert_lacks};

/// `stdiff policy` writes a map, through which the two are equal.
#[track_caller]
fn assert_mapped(before: &Tensor, after: &Tensor) {
    let dir = TestDir::with_tensors(before, after);

    let policy = dir.run("policy a b").assert_success().stdout;
    dir.write("p", &policy);

    assert_contains(&policy, "rearrange");
    assert_eq!(
        dir.json("a b --policy p").tensor("w")["status"],
        "unchanged"
    );
}

#[test]
fn axes_in_another_order_are_found_and_mapped_whatever_the_shapes_say() {
    for shape in [[24, 24, 24], [8, 12, 20], [12, 12, 20]] {
        let before = weight_of(&shape);
        let after = before.permuted(&[1, 2, 0]);

        assert_found_alone(
            &before,
            &after,
            "axes-permuted",
            &json!({"axes": [1, 2, 0]}),
        );
        assert_mapped(&before, &after);
        assert_not_found(&before, &with_strays(&after), "axes-permuted");
    }
}

#[test]
fn each_mix_up_of_a_reshape_and_a_transpose_is_found_and_mapped() {
    let before = weight();
    let transposed = before.permuted(&[1, 0]);
    let reshaped = weight().reshape(&[COLUMNS, ROWS]);

    for after in [
        transposed.clone().reshape(&[ROWS, COLUMNS]),
        transposed.reshape(&[ROWS * COLUMNS]),
        reshaped.permuted(&[1, 0]),
        reshaped,
    ] {
        assert_found_alone(&before, &after, "scrambled", &json!({}));
        assert_mapped(&before, &after);
        assert_not_found(&before, &with_strays(&after), "scrambled");
    }
}

#[test]
fn a_scramble_that_no_pattern_gives_offers_no_map() {
    let before = weight_of(&[30, 42]);
    let after = before.permuted(&[1, 0]).reshape(&[30, 42]);

    let message = assert_found_alone(&before, &after, "scrambled", &json!({"rearrange": null}));

    assert_lacks(&message, "policy");
}

#[test]
fn swapped_halves_of_the_columns_are_found() {
    let before = weight();
    let source = |index| index - index % COLUMNS + (index + COLUMNS / 2) % COLUMNS;
    let after = gathered(&before, &before.shape, source);

    let message = assert_found_alone(&before, &after, "columns-permuted", &json!({"axis": 1}));

    assert_contains(&message, "halves are swapped");
    assert_not_found(&before, &with_strays(&after), "columns-permuted");
}

#[test]
fn interleaved_slices_of_a_later_axis_are_found_and_mapped() {
    let before = weight_of(&[4, 24, 20]);
    let columns = before.clone().reshape(&[96, 2, 10]).permuted(&[0, 2, 1]);
    let middle = before
        .clone()
        .reshape(&[4, 2, 12, 20])
        .permuted(&[0, 2, 1, 3]);

    for (after, axis) in [(columns, 2), (middle, 1)] {
        let after = after.reshape(&before.shape);

        assert_found_alone(&before, &after, "columns-permuted", &json!({"axis": axis}));
        assert_mapped(&before, &after);
    }
}

#[test]
fn rows_in_no_regular_order_are_given_no_likely_cause() {
    let before = weight();
    let source = |index| (index / COLUMNS * 7 + 3) % ROWS * COLUMNS + index % COLUMNS;
    let after = gathered(&before, &before.shape, source);

    let message = assert_found_alone(&before, &after, "rows-permuted", &json!({}));

    assert_lacks(&message, "likely");
}

#[test]
fn a_mask_that_moved_is_no_arrangement() {
    let before = weight().map_indexed(|index, _| f32::from(index % COLUMNS < 50));
    let after = weight().map_indexed(|index, _| f32::from(index % COLUMNS >= COLUMNS - 50));

    assert_not_found(&before, &after, "columns-permuted");
}

#[test]
fn a_denied_cause_fails_the_gate() {
    let after = weight().permuted(&[1, 0]).reshape(&[ROWS, COLUMNS]);
    let dir = TestDir::with_tensors(&weight(), &after);

    dir.run("a b --allow changed --deny repeated")
        .assert_success();
    dir.run("a b --allow changed --deny scrambled")
        .assert_gate_failed();
}

/// The messages of `fused` and `split` for parts of these names, joined in this order.
fn join_messages(names: &[String]) -> [String; 2] {
    let mut parts = Model::new();
    let mut joined = Vec::new();
    for (seed, name) in (0..).zip(names) {
        parts.insert(name, Tensor::random(seed, &[4, 6]));
        joined.extend(parts[name.as_str()].values());
    }
    let whole = Tensor::floats(&joined).reshape(&[4 * names.len(), 6]);
    let dir = TestDir::with_models(&parts, &Model::single(whole));
    ["a b --explain", "b a --explain"].map(|args| {
        let report = dir.json(args);
        report["findings"][0]["message"]
            .as_str()
            .unwrap()
            .to_owned()
    })
}

#[test]
fn the_order_of_fused_parts_is_in_the_message() {
    let names = ["q", "v", "k"].map(|part| format!("layers.0.{part}_proj.weight"));

    let [fused, split] = join_messages(&names);

    assert_contains(
        &fused,
        "is made of BEFORE's q_proj, v_proj, k_proj, in this order",
    );
    assert_contains(
        &split,
        "was cut into AFTER's q_proj, v_proj, k_proj, in this order",
    );
}

#[test]
fn experts_that_were_sorted_as_text_show_in_the_message() {
    let mut names: Vec<String> = (0..14)
        .map(|expert| format!("experts.{expert}.w"))
        .collect();

    let [by_number, _] = join_messages(&names);
    names.sort();
    let [as_text, _] = join_messages(&names);

    assert_contains(&by_number, "14 tensors numbered 0 to 13");
    assert_contains(&as_text, "14 tensors numbered 0, 1, 10, 11, 12, 13, 2,");
}
