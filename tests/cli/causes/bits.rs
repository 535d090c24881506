//! Bits that were relabelled, reversed or cut off.

use safetensors::Dtype;
use serde_json::json;

use super::{
    COLUMNS, ROWS, assert_found_alone, assert_no_cause, assert_not_found, explain, weight,
    with_strays,
};
use crate::support::Tensor;

#[test]
fn the_same_bits_under_another_dtype_are_found() {
    for (dtype, columns) in [
        (Dtype::F16, COLUMNS),
        (Dtype::I16, COLUMNS),
        (Dtype::U8, 2 * COLUMNS),
    ] {
        let after = Tensor { dtype, ..weight() }.reshape(&[ROWS, columns]);

        let detail = json!({"as": dtype.to_string()});
        assert_found_alone(&weight(), &after, "reinterpreted", &detail);
    }
}

#[test]
fn two_stray_values_rule_a_reinterpretation_out() {
    let after = Tensor {
        dtype: Dtype::F16,
        ..with_strays(&weight())
    };

    assert_not_found(&weight(), &after, "reinterpreted");
}

#[test]
fn integers_that_kept_their_values_are_not_reinterpreted() {
    let values: Vec<u8> = (0..100).collect();

    assert_no_cause(
        &Tensor::new(Dtype::U8, &values),
        &Tensor::new(Dtype::I8, &values),
    );
}

#[test]
fn swapped_bytes_are_found_though_they_make_nan() {
    let before = Tensor::random(0, &[ROWS, COLUMNS]);
    let mut after = before.clone();
    for value in after.bytes.chunks_mut(size_of::<f32>()) {
        value.reverse();
    }

    let report = explain(&before, &after);

    assert_eq!(report.findings(), ["nonfinite w", "reinterpreted w"]);
    assert_eq!(report["findings"][1]["detail"]["as"], "byte-swapped");
}

/// The upper half of each F32.
fn truncated(tensor: &Tensor) -> Tensor {
    let cut = tensor.map(|value| f32::from_bits(value.to_bits() & 0xFFFF_0000));
    cut.cast(Dtype::BF16)
}

#[test]
fn a_cast_that_cuts_bits_off_is_found() {
    let before = Tensor::random(0, &[ROWS, COLUMNS]);
    let after = truncated(&before);

    let detail = json!({"dtype": "BF16", "rounding": "toward-zero"});
    assert_found_alone(&before, &after, "cast", &detail);
    assert_not_found(&before, &with_strays(&after), "cast");
}

#[test]
fn a_few_values_show_no_rounding_toward_zero() {
    let before = Tensor::floats(&[1.007, 2.015, 3.015]);

    assert_not_found(&before, &truncated(&before), "cast");
}
