//! `cast`: AFTER is BEFORE rounded through a narrower dtype, whatever it is stored in.

use serde_json::json;

use super::changed_pair::{ChangedPair, Detection, Values, same};
use crate::catalog::Dtype;
use crate::error::Result;
use crate::kernel::FloatFormat;
use crate::result::Finding;

/// The dtypes that a lossy save may have gone through, the commonest first.
const NARROW_DTYPES: &[Dtype] = &[
    Dtype::BF16,
    Dtype::F16,
    Dtype::F8E4M3,
    Dtype::F8E5M2,
    Dtype::F8E4M3Fnuz,
    Dtype::F8E5M2Fnuz,
    Dtype::F32,
];

/// Fewer changed values than this can be a rounding by chance.
const MIN_CHANGED: u64 = 4;

pub(super) fn detect(pair: &ChangedPair) -> Result<Detection> {
    if pair.before.dtype.is_integer() || could_be_chance(pair) {
        return Ok(Detection::RuledOut);
    }
    let stored = &pair.after.dtype;
    let others = NARROW_DTYPES.iter().filter(|&dtype| dtype != stored);
    for dtype in std::iter::once(stored).chain(others) {
        let Some(format) = FloatFormat::of(dtype) else {
            continue;
        };
        let is_cast = |values: Values| {
            let mut elements = values.before.iter().zip(values.after);
            elements.all(|(&before, &after)| rounds_to(before, after, dtype, format))
        };
        if pair.all(is_cast)? {
            let message = format!(
                "AFTER is exactly BEFORE rounded to {dtype}; likely a lossy save or conversion"
            );
            return Ok(Detection::Found(Finding::new(
                "cast",
                message,
                json!({"dtype": dtype}),
            )));
        }
    }
    Ok(Detection::RuledOut)
}

/// A few values, or a norm reset to ones, can look rounded. A new dtype says that they must be.
fn could_be_chance(pair: &ChangedPair) -> bool {
    let varies = pair
        .after
        .stats
        .as_ref()
        .is_some_and(|stats| !stats.is_constant());
    let is_telling = pair.diff.is_retyped() || (varies && pair.delta.changed >= MIN_CHANGED);
    !is_telling
}

/// Whether a cast to `dtype`, whose format is `format`, turns `before` into `after`.
fn rounds_to(before: f64, after: f64, dtype: &Dtype, format: FloatFormat) -> bool {
    if !before.is_finite() {
        return same(before, after);
    }
    let Some(rounded) = format.round(before) else {
        // It overflows. Most 8-bit floats have no infinity, and give NaN.
        return after == f64::INFINITY.copysign(before) || (after.is_nan() && dtype.size() == 1);
    };
    if after == rounded {
        return true;
    }
    // torch takes an `f64` through `f32` on its way down.
    format.is_narrower_than_f32() && Some(after) == format.round(f64::from(before as f32))
}
