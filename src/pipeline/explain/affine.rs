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
    // A few coarse values fit some constant by chance, and so do a few that moved by one step.
    let (changed, compared) = (pair.delta.changed, pair.delta.compared);
    let enough = |format: &FloatFormat| changed >= if format.mantissa >= 23 { 3 } else { 8 };
    let Some(format) = pair.rounding().filter(enough) else {
        return Ok(Outcome::No);
    };
    let nonzero =
        compared.saturating_sub(pair.before.stats.as_ref().map_or(0, |stats| stats.zeros));
    let (may_scale, may_shift) = (
        changed >= (nonzero * 9 / 10).min(1000),
        changed * 10 >= compared * 9,
    );

    let by_factor = |x: f64, low: f64, high: f64| match x {
        0.0 if low <= 0.0 && 0.0 <= high => (f64::NEG_INFINITY, f64::INFINITY),
        0.0 => (f64::INFINITY, f64::NEG_INFINITY),
        ..0.0 => (high / x, low / x),
        _ => (low / x, high / x),
    };
    let by_offset = |x: f64, low: f64, high: f64| (low - x, high - x);
    let mut found = (None, None);
    // Either side may be the one that was computed from the other, and rounded.
    for (backwards, format) in [
        (false, Some(format)),
        (true, FloatFormat::of(&pair.before.dtype)),
    ] {
        let Some(format) = format.filter(|_| found == (None, None)) else {
            break;
        };
        let mut factors = if may_scale {
            interval(pair, format, backwards, by_factor)?
        } else {
            None
        };
        let mut offsets = if may_shift {
            interval(pair, format, backwards, by_offset)?
        } else {
            None
        };
        if backwards {
            factors = factors
                .filter(|(low, high)| low * high > 0.0)
                .map(|(low, high)| (1.0 / high, 1.0 / low));
            offsets = offsets.map(|(low, high)| (-high, -low));
        }
        found = (
            factors.and_then(|factors| shortest(factors, 1.0)),
            offsets.and_then(|offsets| shortest(offsets, 0.0)),
        );
    }
    Ok(match found {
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
            let message = format!(
                "AFTER is BEFORE plus {offset:?}; likely a constant folded in, such as a norm's +1"
            );
            Outcome::Found(Finding::new("shifted", message, json!({"offset": offset})))
        }
        // Where both fit, as for a constant tensor, neither is known.
        _ => Outcome::No,
    })
}

/// What all the intervals share that `allowed(source, lowest result, highest result)` gives.
fn interval(
    pair: &Pair,
    format: FloatFormat,
    backwards: bool,
    allowed: impl Fn(f64, f64, f64) -> (f64, f64),
) -> Result<Option<(f64, f64)>> {
    let (mut low, mut high) = (f64::NEG_INFINITY, f64::INFINITY);
    let fits = pair.all(|_, before, after| {
        let (sources, results) = if backwards {
            (after, before)
        } else {
            (before, after)
        };
        for (&x, &y) in sources.iter().zip(results).filter(|(x, _)| x.is_finite()) {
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
    Ok(fits.then_some((low, high)))
}

/// The shortest decimal that is in an interval, as it is or as an `f32`, unless doing nothing is in it too.
fn shortest((low, high): (f64, f64), nothing: f64) -> Option<f64> {
    let middle = Some(low.midpoint(high))
        .filter(|middle| middle.is_finite() && !(low..=high).contains(&nothing))?;
    (0..17)
        .filter_map(|digits| format!("{middle:.digits$e}").parse().ok())
        .find(|&value: &f64| {
            [value, f64::from(value as f32)]
                .iter()
                .any(|value| (low..=high).contains(value))
        })
}
