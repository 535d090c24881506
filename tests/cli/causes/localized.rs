//! A change that is confined, and training that only looks so.

use serde_json::json;

use super::{
    COLUMNS, ROWS, assert_found_alone, assert_no_cause, assert_not_found, mixed, weight, weight_of,
};
use crate::support::{Model, Tensor, TestDir, assert_contains, assert_empty, assert_lacks};

fn tuned() -> Tensor {
    weight().tuned(1, 0.05)
}

#[test]
fn one_flipped_bit_is_found() {
    for bit in [0, 7, 14] {
        let mut after = weight();
        after.bytes[2 * (3 * COLUMNS + 4) + bit / 8] ^= 1 << (bit % 8);

        let detail = json!({"kind": "elements", "indices": [[3, 4]]});
        let message = assert_found_alone(&weight(), &after, "localized", &detail);

        assert_contains(&message, "by one bit");
    }
}

#[test]
fn wild_values_are_found_in_a_fine_tune() {
    let after = tuned().with_value(5, 300.0).with_value(COLUMNS, 500.0);

    let detail = json!({"kind": "elements", "indices": [[1, 0], [0, 5]]});
    let message = assert_found_alone(&weight(), &after, "localized", &detail);

    assert_lacks(&message, "likely");
}

#[test]
fn outliers_that_trail_off_are_not_localized() {
    let before = Tensor::random(0, &[2000]);
    let after = before.map_indexed(|index, value| value + 1.0 / (index + 1) as f32);

    assert_no_cause(&before, &after);
}

#[test]
fn the_strays_of_an_update_that_rounding_swallowed_get_no_cause() {
    let after = weight().tuned(1, 2e-6);

    assert_ne!(after.bytes, weight().bytes);
    for id in ["localized", "rows-changed", "rows-scaled"] {
        assert_not_found(&weight(), &after, id);
    }
}

#[test]
fn a_hole_is_found() {
    let after = mixed(&weight(), &weight().map(|_| 0.0), |index| {
        (1000..1512).contains(&index)
    });

    let detail = json!({"kind": "run", "first": 1000, "last": 1511});
    let message = assert_found_alone(&weight(), &after, "localized", &detail);

    assert_contains(&message, "hole");
    assert_not_found(
        &weight(),
        &after.with_value(ROWS * COLUMNS - 2, 0.001),
        "localized",
    );
}

#[test]
fn one_shard_that_trained_is_found() {
    let rows = mixed(&weight(), &tuned(), |index| index / COLUMNS / 24 == 1);
    let columns = mixed(&weight(), &tuned(), |index| index % COLUMNS / 48 == 3);

    for (after, kind) in [(rows, "run"), (columns, "columns")] {
        let message = assert_found_alone(&weight(), &after, "localized", &json!({"kind": kind}));

        assert_contains(&message, "one rank's shard");
    }
}

#[test]
fn a_few_columns_are_found() {
    let after = mixed(&weight(), &tuned(), |index| {
        matches!(index % COLUMNS, 4 | 9)
    });

    let detail = json!({"kind": "columns", "columns": [4, 9]});
    assert_found_alone(&weight(), &after, "localized", &detail);
}

#[test]
fn whole_rows_are_rows_changed_however_short() {
    let before = weight_of(&[400, 12]);
    let after = mixed(&before, &before.map(|value| value + 1.0), |index| {
        index / 12 == 7
    });

    assert_found_alone(&before, &after, "rows-changed", &json!({"rows": [7]}));
}

#[test]
fn positions_that_training_never_reached_get_no_cause() {
    let after = mixed(&weight(), &tuned(), |index| index / COLUMNS < ROWS / 4);
    let model = |tensor| Model::new().with("position_embeddings.weight", tensor);

    let report = TestDir::with_models(&model(weight()), &model(after)).json("a b --explain");

    assert_empty(&report.findings());
}
