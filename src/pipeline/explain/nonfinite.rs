//! `nonfinite`: AFTER's NaN and infinity, with a cause only where their number and history give one.

use serde::Serialize;
use serde_json::json;

use crate::kernel::FloatFormat;
use crate::names::Which;
use crate::pipeline::measure::{Measured, unravel};
use crate::result::{Finding, TensorDiff};

/// One NaN in a loss reaches every gradient, so a run that diverged leaves whole tensors of them.
const DIVERGED_SHARE: f64 = 0.5;

/// The NaN and infinity of one tensor in AFTER.
#[derive(Serialize)]
struct Nonfinite<'a> {
    tensor: &'a str,
    nan: u64,
    inf: u64,
    /// Empty for a tensor that was not decoded, where no position is known.
    first_index: Vec<u64>,
    #[serde(skip)]
    is_composite: bool,
}

impl<'a> Nonfinite<'a> {
    fn of(measured: &'a Measured) -> Option<Self> {
        let after = measured.diff.after.as_ref()?;
        let stats = after.stats.as_ref()?;
        let first_position = measured.first_nonfinite?;
        let is_composite = measured.is_composite(Which::After);
        let first_index = if is_composite {
            Vec::new()
        } else {
            unravel(first_position, &after.shape)
        };
        Some(Self {
            tensor: &after.name,
            nan: stats.nan,
            inf: stats.inf,
            first_index,
            is_composite,
        })
    }
}

/// One finding for all of AFTER's NaN and infinity.
pub(super) fn detect(measured: &[Measured]) -> Option<Finding> {
    let each: Vec<Nonfinite> = measured.iter().filter_map(Nonfinite::of).collect();
    let first = each.first()?;
    let nan: u64 = each.iter().map(|tensor| tensor.nan).sum();
    let inf: u64 = each.iter().map(|tensor| tensor.inf).sum();

    let counts = match (nan, inf) {
        (_, 0) => format!("{nan} NaN"),
        (0, _) => format!("{inf} infinite"),
        _ => format!("{nan} NaN and {inf} infinite"),
    };
    let place = if first.is_composite {
        format!("in a stored part of {}", first.tensor)
    } else {
        format!("at {}{:?}", first.tensor, first.first_index)
    };
    let mut message = format!("{counts}, the first {place}");
    if let Some(cause) = cause(measured) {
        message += &format!("; {cause}");
    }
    let detail = json!({"nan": nan, "inf": inf, "first_index": first.first_index, "each": each});
    let mut finding = Finding::new("nonfinite", message, detail);
    finding.tensors = each.iter().map(|each| each.tensor.to_owned()).collect();
    Some(finding)
}

/// `None` where the figures point to nothing.
fn cause(measured: &[Measured]) -> Option<&'static str> {
    let diffs = measured.iter().map(|tensor| &tensor.diff);
    let new: Vec<&TensorDiff> = diffs
        .filter(|diff| diff.has_nonfinite() && diff.has_new_nonfinite())
        .collect();
    if new.is_empty() {
        Some("BEFORE has the same")
    } else if new.iter().all(|diff| overflowed(diff)) {
        Some("likely the cast overflowed, as BEFORE has values past the new dtype's range")
    } else if new.iter().any(|diff| is_mostly_nan(diff)) {
        Some("likely training diverged")
    } else {
        None
    }
}

fn overflowed(diff: &TensorDiff) -> bool {
    let Some((before, after)) = diff.sides() else {
        return false;
    };
    let (Some(stats), Some(format)) = (&before.stats, FloatFormat::of(&after.dtype)) else {
        return false;
    };
    let mut extremes = stats.min.into_iter().chain(stats.max);
    extremes.any(|value| format.round(value).is_none())
}

fn is_mostly_nan(diff: &TensorDiff) -> bool {
    let Some(after) = &diff.after else {
        return false;
    };
    let nan = after.stats.as_ref().map_or(0, |stats| stats.nan);
    nan > 1 && nan as f64 >= DIVERGED_SHARE * after.elements() as f64
}
