//! The findings that follow from shapes and figures, with no further read.

use serde::Serialize;
use serde_json::json;

use crate::catalog::resized_axis;
use crate::names::Which;
use crate::pipeline::measure::{ExactStats, Measured, unravel};
use crate::result::{Finding, Side, Status, TensorDiff};

/// Two independent tensors of n elements have a cosine of about ±1/√n. From this many elements on,
/// [`UNRELATED_COSINE`] is five times that or more.
const UNRELATED_MIN_ELEMENTS: u64 = 10_000;
const UNRELATED_COSINE: f64 = 0.05;

/// The factors of a LoRA update that start at zero. An embedding's starts the other way round.
const ZERO_INITIALISED_FACTORS: &[&str] = &["lora_B", "lora_up", "lora_embedding_A"];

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

/// `nonfinite`: one finding for all of AFTER's NaN and infinity.
pub(super) fn nonfinite(measured: &[Measured]) -> Option<Finding> {
    let each: Vec<Nonfinite> = measured.iter().filter_map(Nonfinite::of).collect();
    let first = each.first()?;
    let nan: u64 = each.iter().map(|tensor| tensor.nan).sum();
    let inf: u64 = each.iter().map(|tensor| tensor.inf).sum();

    let counts = match (nan, inf) {
        (_, 0) => format!("{nan} NaN"),
        (0, _) => format!("{inf} infinite"),
        _ => format!("{nan} NaN and {inf} infinite"),
    };
    let cause = if nan > 0 {
        "training diverged"
    } else {
        "a cast overflowed, unless these are masks"
    };
    let place = if first.is_composite {
        format!("in a stored part of {}", first.tensor)
    } else {
        format!("at {}{:?}", first.tensor, first.first_index)
    };
    let message = format!("{counts}, the first {place}; likely {cause}");
    let detail = json!({"nan": nan, "inf": inf, "first_index": first.first_index, "each": each});
    let mut finding = Finding::new("nonfinite", message, detail);
    finding.tensors = each.iter().map(|each| each.tensor.to_owned()).collect();
    Some(finding)
}

/// What became of a pair's extent and contents, from the most specific finding to the least.
pub(super) fn collapsed_or_resized(diff: &TensorDiff) -> Vec<Finding> {
    let Some((before, after)) = diff.sides() else {
        return Vec::new();
    };
    let findings = [
        emptied(before, after),
        zeroed(before, after),
        resized(before, after),
    ];
    findings
        .into_iter()
        .flatten()
        .map(|finding| finding.about(&diff.name))
        .collect()
}

fn emptied(before: &Side, after: &Side) -> Option<Finding> {
    if after.elements() > 0 || before.elements() == 0 {
        return None;
    }
    let message = "no elements are left; likely a ZeRO-3 or FSDP save that was not gathered";
    Some(Finding::new("emptied", message, json!({})))
}

fn zeroed(before: &Side, after: &Side) -> Option<Finding> {
    let had_nonzero = before.stats.is_some() && !before.is_all_zeros();
    if !had_nonzero || !after.is_all_zeros() {
        return None;
    }
    let message = "all zeros now, and not before; likely a broken save";
    Some(Finding::new("zeroed", message, json!({})))
}

fn resized(before: &Side, after: &Side) -> Option<Finding> {
    let axis = resized_axis(&before.shape, &after.shape)?;
    let from = before.shape[axis];
    let to = after.shape[axis];
    let verb = if to > from { "grew" } else { "shrank" };
    let message = format!(
        "axis {axis} {verb} from {from} to {to}; likely another vocabulary, label set or width"
    );
    let detail = json!({"axis": axis, "before": from, "after": to});
    Some(Finding::new("resized", message, detail))
}

/// `tied`: an added or removed tensor equals one that stayed.
pub(super) fn tied(diff: &TensorDiff) -> Option<Finding> {
    let twin = diff.tied_to.as_ref()?;
    let cause = match diff.status {
        Status::Added => "written out",
        _ => "dropped on saving",
    };
    let message = format!("equals {twin}, which stayed; likely tied weights {cause}");
    Some(Finding::new("tied", message, json!({"twin": twin})).about(&diff.name))
}

/// `inert-adapter`: every LoRA factor that starts at zero is zero still.
pub(super) fn inert_adapter(measured: &[Measured]) -> Option<Finding> {
    let starts_at_zero = |side: &&Side| {
        side.name
            .split('.')
            .any(|segment| ZERO_INITIALISED_FACTORS.contains(&segment))
    };
    let in_after = measured
        .iter()
        .filter_map(|tensor| tensor.diff.after.as_ref());
    let factors: Vec<&Side> = in_after.filter(starts_at_zero).collect();
    let is_untrained = |factor: &&Side| factor.elements() > 0 && factor.is_all_zeros();
    if factors.is_empty() || !factors.iter().all(is_untrained) {
        return None;
    }
    let message = "every lora_B that was read is zero; likely the adapter never trained";
    let mut finding = Finding::new("inert-adapter", message, json!({}));
    finding.tensors = factors.iter().map(|factor| factor.name.clone()).collect();
    Some(finding)
}

/// `unrelated`: AFTER is no more like BEFORE than chance would make it.
pub(super) fn unrelated(diff: &TensorDiff) -> Option<Finding> {
    let delta = diff.delta.as_ref()?;
    if delta.compared < UNRELATED_MIN_ELEMENTS || delta.cosine?.abs() >= UNRELATED_COSINE {
        return None;
    }
    let cause = if has_equal_statistics(diff) {
        "reordered, as the statistics are equal"
    } else {
        "re-initialised, or from another model"
    };
    let message = format!("no likeness to BEFORE (|cosine| < {UNRELATED_COSINE}); likely {cause}");
    Some(Finding::new("unrelated", message, json!({})).about(&diff.name))
}

/// Whether both sides have the statistics of one set of values, in whatever order.
pub(super) fn has_equal_statistics(diff: &TensorDiff) -> bool {
    /// The accuracy of a sum, which depends on the order of its terms.
    const NORM_TOLERANCE: f64 = 1e-9;

    let Some((before, after)) = diff.sides() else {
        return false;
    };
    let (Some(before), Some(after)) = (&before.stats, &after.stats) else {
        return false;
    };
    let norms_agree = match (before.l2, after.l2) {
        (Some(before), Some(after)) => (before - after).abs() <= NORM_TOLERANCE * before,
        _ => true,
    };
    ExactStats::of(before) == ExactStats::of(after) && norms_agree
}
