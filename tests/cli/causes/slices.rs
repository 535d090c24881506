//! Only a part of BEFORE, once or several times.

use serde_json::json;

use super::{
    COLUMNS, ROWS, assert_found_alone, assert_not_found, explain, gathered, weight, with_strays,
};

#[test]
fn one_block_for_every_rank_is_found() {
    let before = weight();
    let block = ROWS * COLUMNS / 6;
    let rows = gathered(&before, &before.shape, |index| block + index % block);
    let columns = gathered(&before, &before.shape, |index| {
        index - index % COLUMNS + index % 48
    });
    let whole = gathered(&before, &[2 * ROWS, COLUMNS], |index| {
        index % (ROWS * COLUMNS)
    });

    for (after, detail) in [
        (rows, json!({"times": 6, "axis": 0})),
        (columns, json!({"times": 4, "axis": 1})),
        (whole, json!({"times": 2, "axis": 0})),
    ] {
        assert_found_alone(&before, &after, "repeated", &detail);
        assert_not_found(&before, &with_strays(&after), "repeated");
    }
}

#[test]
fn a_repetition_of_other_values_is_no_block_of_before() {
    let other = weight().map(|value| value / 2.0);
    let after = gathered(&other, &other.shape, |index| index % (24 * COLUMNS));

    assert_not_found(&weight(), &after, "repeated");
}

#[test]
fn a_constant_is_neither_repeated_nor_partial() {
    let before = weight().map_indexed(|index, value| if index < 5000 { 0.01 } else { value });

    assert_not_found(
        &before,
        &gathered(&before, &before.shape, |_| 0),
        "repeated",
    );
    assert_not_found(&before, &gathered(&before, &[2000], |_| 0), "partial");
}

#[test]
fn a_slice_is_found_in_any_shape() {
    let before = weight();
    let rows = |first: usize| gathered(&before, &[24, COLUMNS], |index| first * COLUMNS + index);
    let run = gathered(&before, &[5000], |index| 1001 + index);
    let columns = gathered(&before, &[ROWS, 64], |index| {
        index / 64 * COLUMNS + 128 + index % 64
    });
    let flat_columns = columns.clone().reshape(&[ROWS * 64]);

    for (after, detail) in [
        (rows(0), json!({"axis": 0, "first": 0, "last": 23})),
        (rows(50), json!({"axis": 0, "first": 50, "last": 73})),
        (run, json!({"axis": null, "first": 1001, "last": 6000})),
        (columns, json!({"axis": 1, "first": 128, "last": 191})),
        (flat_columns, json!({"axis": 1, "first": 128, "last": 191})),
    ] {
        assert_found_alone(&before, &after, "partial", &detail);
        assert_not_found(&before, &with_strays(&after), "partial");
    }
}

#[test]
fn a_slice_that_starts_with_padding_is_found() {
    let is_padding = |index| (40..50).contains(&(index / COLUMNS));
    let before = weight().map_indexed(|index, value| if is_padding(index) { 0.0 } else { value });
    let after = gathered(&before, &[48 * COLUMNS], |index| 48 * COLUMNS + index);

    assert_found_alone(&before, &after, "partial", &json!({"first": 48}));
}

#[test]
fn a_vocabulary_that_lost_its_last_rows_is_only_resized() {
    let after = gathered(&weight(), &[ROWS - 6, COLUMNS], |index| index);

    assert_eq!(explain(&weight(), &after).findings(), ["resized w"]);
}
