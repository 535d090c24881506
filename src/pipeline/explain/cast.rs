//! `cast`: AFTER is BEFORE rounded through a narrower dtype, whatever it is stored in.

use serde_json::json;

use super::pair::{Pair, same};
use super::{Finding, Outcome};
use crate::catalog::Dtype;
use crate::error::Result;
use crate::kernel::FloatFormat;

const NARROW: [Dtype; 7] = [
    Dtype::BF16,
    Dtype::F16,
    Dtype::F8E4M3,
    Dtype::F8E5M2,
    Dtype::F8E4M3Fnuz,
    Dtype::F8E5M2Fnuz,
    Dtype::F32,
];

pub(super) fn detect(pair: &Pair) -> Result<Outcome> {
    // A few values, or a norm reset to ones, can be a rounding by chance, unless the dtype says that they must.
    let telling = pair.diff.is_retyped()
        || (pair.delta.changed >= 4
            && pair
                .after
                .stats
                .as_ref()
                .is_some_and(|stats| !stats.is_constant()));
    if pair.before.dtype.is_integer() || !telling {
        return Ok(Outcome::No);
    }
    for dtype in std::iter::once(&pair.after.dtype)
        .chain(NARROW.iter().filter(|&dtype| *dtype != pair.after.dtype))
    {
        let Some(format) = FloatFormat::of(dtype) else {
            continue;
        };
        let is_rounded = |x: f64, y: f64| match format.round(x) {
            // torch takes an `f64` through `f32` on its way down.
            Some(rounded) => {
                y == rounded
                    || Some(y)
                        == format
                            .round(f64::from(x as f32))
                            .filter(|_| format.mantissa < 23)
            }
            None if x.is_finite() => {
                y == f64::INFINITY.copysign(x) || (y.is_nan() && dtype.size() == 1)
            }
            None => same(x, y),
        };
        if pair.all(|_, before, after| before.iter().zip(after).all(|(&x, &y)| is_rounded(x, y)))? {
            let message = format!(
                "AFTER is exactly BEFORE rounded to {dtype}; likely a lossy save or conversion"
            );
            return Ok(Outcome::Found(Finding::new(
                "cast",
                message,
                json!({"dtype": dtype}),
            )));
        }
    }
    Ok(Outcome::No)
}
