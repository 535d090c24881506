//! Rows with factors of their own, and experts that took no part in training.

use safetensors::Dtype;
use serde_json::json;

use super::{
    COLUMNS, assert_found_alone, assert_no_cause, assert_not_found, mixed, weight, weight_of,
    with_strays,
};
use crate::support::{Tensor, assert_contains};

const STACK: [usize; 3] = [8, 24, 32];
const EXPERT_ELEMENTS: usize = STACK[1] * STACK[2];

fn is_idle(index: usize) -> bool {
    matches!(index / EXPERT_ELEMENTS, 6 | 7)
}

#[test]
fn a_factor_for_each_row_or_column_is_found() {
    let factor = |slice: usize| 0.5 + slice as f32 / 70.0;
    let rows = weight().map_indexed(|index, value| value * factor(index / COLUMNS));
    let columns = weight().map_indexed(|index, value| value * factor(index % COLUMNS));

    for (after, axis) in [(rows, 0), (columns, 1)] {
        assert_found_alone(&weight(), &after, "rows-scaled", &json!({"axis": axis}));
        assert_not_found(&weight(), &with_strays(&after), "rows-scaled");
    }
}

#[test]
fn rows_too_short_to_tell_are_not_scaled() {
    let before = weight_of(&[200, 1]);

    assert_no_cause(&before, &before.tuned(1, 0.1));
}

#[test]
fn pruned_rows_are_not_scaled() {
    let after = mixed(&weight(), &weight().map(|_| 0.0), |index| {
        (index / COLUMNS).is_multiple_of(3)
    });

    assert_not_found(&weight(), &after, "rows-scaled");
}

#[test]
fn experts_that_never_trained_are_named() {
    let before = weight_of(&STACK);
    let after = mixed(&before.tuned(1, 0.05), &before, is_idle);

    let detail = json!({"unchanged": [6, 7], "count": 6});
    let message = assert_found_alone(&before, &after, "rows-changed", &detail);

    assert_contains(&message, "2 of 8 experts (6, 7) did not change");
}

#[test]
fn experts_that_only_decayed_are_named() {
    let master = Tensor::random(0, &STACK);
    let decayed = master.map(|value| (0..500).fold(value, |value, _| value * 0.9999));
    let trained = mixed(&decayed.tuned(1, 0.05), &decayed, is_idle);

    for dtype in [Dtype::F32, Dtype::BF16] {
        let detail = json!({"axis": 0, "rows": [6, 7]});
        assert_found_alone(
            &master.cast(dtype),
            &trained.cast(dtype),
            "rows-scaled",
            &detail,
        );
    }
}

#[test]
fn experts_that_all_trained_get_no_cause() {
    let before = weight_of(&STACK);

    assert_no_cause(&before, &before.tuned(1, 0.05));
}
