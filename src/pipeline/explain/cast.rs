//! `cast`: AFTER is BEFORE rounded through a narrower dtype, whatever it is stored in.

use serde::Serialize;
use serde_json::json;

use super::changed_pair::{ChangedPair, Detection, same};
use super::stored_pair::is_distinctive;
use crate::catalog::Dtype;
use crate::error::Result;
use crate::kernel::FloatFormat;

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
/// Half of all values round toward zero anyway, so it takes this many to show a rule.
const MIN_CHANGED_TOWARD_ZERO: u64 = 16;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Rounding {
    Nearest,
    TowardZero,
}

/// One way to make values narrower.
struct Cast<'a> {
    dtype: &'a Dtype,
    format: FloatFormat,
    rounding: Rounding,
}

pub(super) fn detect(pair: &ChangedPair) -> Result<Detection> {
    if pair.delta.changed == 0 || pair.before.dtype.is_integer() {
        return Ok(Detection::RuledOut);
    }
    let mut casts = candidates(pair);
    pair.all(|values| {
        casts.retain(|cast| {
            let mut elements = values.before.iter().zip(values.after);
            elements.all(|(&before, &after)| cast.gives(before, after))
        });
        !casts.is_empty()
    })?;
    let Some(Cast {
        dtype, rounding, ..
    }) = casts.first()
    else {
        return Ok(Detection::RuledOut);
    };
    let message = match rounding {
        Rounding::Nearest => {
            format!("AFTER is exactly BEFORE rounded to {dtype}; likely a lossy save or conversion")
        }
        Rounding::TowardZero => format!(
            "AFTER is exactly BEFORE rounded toward zero to {dtype}; likely bits cut off instead of rounded"
        ),
    };
    let detail = json!({"dtype": dtype, "rounding": rounding});
    Ok(Detection::found("cast", message, detail))
}

/// The likeliest first.
fn candidates<'a>(pair: &ChangedPair<'a>) -> Vec<Cast<'a>> {
    let mut roundings = vec![Rounding::Nearest];
    if pair.delta.changed >= MIN_CHANGED_TOWARD_ZERO && is_distinctive(pair.after) {
        roundings.push(Rounding::TowardZero);
    }
    // A new dtype says that values were rounded to it, however few they are.
    let stored = &pair.after.dtype;
    let mut dtypes = Vec::new();
    if pair.diff.is_retyped() || !could_be_chance(pair) {
        dtypes.push(stored);
    }
    if !could_be_chance(pair) {
        dtypes.extend(NARROW_DTYPES.iter().filter(|&dtype| dtype != stored));
    }
    let mut casts = Vec::new();
    for rounding in roundings {
        for &dtype in &dtypes {
            if let Some(format) = FloatFormat::of(dtype) {
                casts.push(Cast {
                    dtype,
                    format,
                    rounding,
                });
            }
        }
    }
    casts
}

/// A few values, or a norm reset to ones, can look rounded.
fn could_be_chance(pair: &ChangedPair) -> bool {
    let varies = pair
        .after
        .stats
        .as_ref()
        .is_some_and(|stats| !stats.is_constant());
    !varies || pair.delta.changed < MIN_CHANGED
}

impl Cast<'_> {
    /// Whether it turns `before` into `after`.
    fn gives(&self, before: f64, after: f64) -> bool {
        if !before.is_finite() {
            return same(before, after);
        }
        match self.rounding {
            Rounding::Nearest => self.rounds_to(before, after),
            Rounding::TowardZero => after == self.format.round_toward_zero(before),
        }
    }

    fn rounds_to(&self, before: f64, after: f64) -> bool {
        let format = self.format;
        let Some(rounded) = format.round(before) else {
            // It overflows. Most 8-bit floats have no infinity, and give NaN.
            let gives_nan = self.dtype.size() == 1;
            return after == f64::INFINITY.copysign(before) || (after.is_nan() && gives_nan);
        };
        if after == rounded {
            return true;
        }
        // torch takes an `f64` through `f32` on its way down.
        format.is_narrower_than_f32() && Some(after) == format.round(f64::from(before as f32))
    }
}
