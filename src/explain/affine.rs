//! `scaled` and `shifted`: AFTER is k·BEFORE, or BEFORE + c, up to the rounding of its dtype.
//!
//! Each element allows an interval of constants: those that round to what was stored. The cause
//! holds if all the intervals share a point, so one stray element rules it out.

use serde_json::json;

use super::pair::Pair;
use super::{Finding, Outcome};
use crate::error::Result;
use crate::kernel::FloatFormat;

pub(super) fn detect(pair: &Pair) -> Result<Outcome> {
    // A few coarse values fit some constant by chance.
    let enough = |format: &FloatFormat| pair.delta.changed >= if format.mantissa >= 23 { 3 } else { 8 };
    let Some(format) = pair.rounding().filter(enough) else { return Ok(Outcome::No) };
    let factor = constant(pair, format, |x, low, high| match x {
        0.0 if low <= 0.0 && 0.0 <= high => (f64::NEG_INFINITY, f64::INFINITY),
        0.0 => (f64::INFINITY, f64::NEG_INFINITY),
        ..0.0 => (high / x, low / x),
        _ => (low / x, high / x),
    })?;
    let offset = constant(pair, format, |x, low, high| (low - x, high - x))?;
    Ok(match (factor.filter(|&k| k != 1.0), offset.filter(|&c| c != 0.0)) {
        (Some(factor), None) => {
            let cause = if (0.5..1.0).contains(&factor) {
                "weight decay with no gradient"
            } else {
                "a scale that was dropped or applied twice"
            };
            Outcome::Found(Finding::new(
                "scaled",
                format!("AFTER is BEFORE times {factor:?}; likely {cause}"),
                json!({"factor": factor}),
            ))
        }
        (None, Some(offset)) => {
            let message = format!("AFTER is BEFORE plus {offset:?}; likely a constant folded in, such as a norm's +1");
            Outcome::Found(Finding::new("shifted", message, json!({"offset": offset})))
        }
        // Where both fit, as for a constant tensor, neither is known.
        _ => Outcome::No,
    })
}

/// The shortest decimal in every interval that `allowed(before, lowest, highest)` gives.
fn constant(pair: &Pair, format: FloatFormat, allowed: impl Fn(f64, f64, f64) -> (f64, f64)) -> Result<Option<f64>> {
    let (mut low, mut high) = (f64::NEG_INFINITY, f64::INFINITY);
    let fits = pair.all(|_, before, after| {
        for (&x, &y) in before.iter().zip(after).filter(|(x, _)| x.is_finite()) {
            // Narrow dtypes are computed in `f32` and rounded again; `f64` leaves no room for our own division.
            let slack = if format.mantissa < 23 {
                FloatFormat::F32.spacing(y)
            } else {
                y.abs().max(x.abs()) * 4.0 * f64::EPSILON
            };
            let error = format.spacing(y) / 2.0 + slack;
            let (from, to) = allowed(x, y - error, y + error);
            (low, high) = (low.max(from), high.min(to));
        }
        low <= high
    })?;
    let middle = low.midpoint(high);
    let decimals = (0..17).filter_map(|digits| format!("{middle:.digits$e}").parse().ok());
    Ok(decimals.filter(|_| fits && middle.is_finite()).find(|value| (low..=high).contains(value)))
}
