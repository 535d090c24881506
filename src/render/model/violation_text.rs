//! Words one violation: what was found, and the limit that it breaks.

use std::ops::Range;

use super::drift::was_all_zeros;
use super::dtypes::retyping;
use super::inputs::shorten_hub_paths;
use super::numbers::{self, Unit};
use crate::names::literal;
use crate::result::{Status, TensorDiff, Violation};
use crate::text::{abridge, escape};

/// A violation's detail may quote text of any length.
const MAX_DETAIL_CHARS: usize = 600;

/// The shares of an adapter's update that are near enough to 0 and to 2 to have a likely cause.
const SKIPPED: Range<f64> = -0.25..0.25;
const MERGED_TWICE: Range<f64> = 1.75..2.25;

const ONLY_IN_AFTER: &str = "only in AFTER";
const ONLY_IN_BEFORE: &str = "only in BEFORE";

/// From the violation's own fields. That is all there is for a file's, or for a rule that is not
/// known here.
pub fn of_fields(violation: &Violation) -> String {
    let mut text = joined(detail(violation), figures(violation));
    if violation.rule == "metadata" {
        text += " differs";
    }
    text
}

/// For a violation by `tensor`.
pub fn of_tensor(violation: &Violation, tensor: &TensorDiff) -> String {
    let found = match (violation.rule.as_str(), violation.limit) {
        ("atol", Some(atol)) => outside_tolerance(violation, atol, tensor),
        ("applied-within", Some(limit)) => misapplied(violation.found, limit),
        ("max-rel-l2", Some(limit)) if tensor.is_integer() => moved_integer(tensor, limit),
        ("max-rel-l2", Some(_)) if violation.found.is_none() && was_all_zeros(tensor) => {
            format!("{}; BEFORE is all zeros", figures(violation))
        }
        ("added", None) => ONLY_IN_AFTER.into(),
        ("removed", None) => ONLY_IN_BEFORE.into(),
        ("changed", None) => changed_values(tensor),
        ("retyped", None) => retyping(tensor).unwrap_or_default(),
        ("renamed", None) => former_name(tensor),
        ("not-compared", None) => escape(tensor.reason.as_deref().unwrap_or_default()).into_owned(),
        ("nonfinite", None) => nonfinite_counts(tensor),
        ("frozen", None) if tensor.adapted && tensor.status == Status::Unchanged => {
            "it took the adapter's update".into()
        }
        ("reshaped" | "frozen" | "expect-changed", None) => status(tensor),
        _ => figures(violation),
    };
    joined(detail(violation), found)
}

/// Either part may be empty.
fn joined(detail: String, found: String) -> String {
    if detail.is_empty() || found.is_empty() {
        return detail + &found;
    }
    format!("{detail}: {found}")
}

fn detail(violation: &Violation) -> String {
    let detail = shorten_hub_paths(violation.detail.as_deref().unwrap_or_default());
    escape(&abridge(&detail, MAX_DETAIL_CHARS)).into_owned()
}

/// "found 62.7%, limit 30%", or as much of that as the violation has.
fn figures(violation: &Violation) -> String {
    let unit = Unit::of_rule(&violation.rule);
    match (violation.found, violation.limit) {
        (_, Some(limit)) => format!(
            "found {}, limit {}",
            found(violation, limit),
            unit.exact(limit)
        ),
        (Some(found), None) => format!("found {}", unit.exact(found)),
        (None, None) => String::new(),
    }
}

fn found(violation: &Violation, limit: f64) -> String {
    match violation.found {
        Some(found) => Unit::of_rule(&violation.rule).distinct(found, limit),
        None => "undefined".into(),
    }
}

fn outside_tolerance(violation: &Violation, atol: f64, tensor: &TensorDiff) -> String {
    let Some(delta) = &tensor.delta else {
        return figures(violation);
    };
    let (Some(outside), Some(first)) = (delta.outside, &delta.first_outside) else {
        return figures(violation);
    };
    let max_abs = found(violation, atol);
    let limit = match violation.rtol {
        Some(rtol) => format!("{atol:?} + {rtol:?}·|before|"),
        None => format!("{atol:?}"),
    };
    let before = Unit::Plain.distinct(first.before, first.after);
    let after = Unit::Plain.distinct(first.after, first.before);
    let example = format!("the first at {:?}: {before} → {after}", first.index);
    format!("max |Δ| {max_abs}, limit {limit}; {outside} outside, {example}")
}

fn misapplied(applied: Option<f64>, limit: f64) -> String {
    let cause = match applied {
        Some(share) if SKIPPED.contains(&share) => " (skipped)",
        Some(share) if MERGED_TWICE.contains(&share) => " (merged twice)",
        _ => "",
    };
    let applied = numbers::figure(applied);
    format!("applied {applied}{cause}, limit 1 ± {limit:?}")
}

fn changed_values(tensor: &TensorDiff) -> String {
    if let Some(estimate) = &tensor.estimate {
        let drift = numbers::drift(estimate.rel_l2, Some(estimate));
        return format!("its values differ, rel L2 {drift}");
    }
    let Some(delta) = &tensor.delta else {
        return "its bytes differ".into();
    };
    format!(
        "{} of {} values differ, max |Δ| {}",
        delta.changed,
        delta.compared,
        numbers::figure(delta.max_abs)
    )
}

/// A step counter's drift would read as 99900%.
fn moved_integer(tensor: &TensorDiff, limit: f64) -> String {
    let limit = Unit::Percent.exact(limit);
    match tensor.delta.as_ref().and_then(|delta| delta.max_abs) {
        Some(distance) => format!("integers that moved by up to {distance}, limit {limit}"),
        None => format!("integers that moved, limit {limit}"),
    }
}

/// "was h.0.weight", for a renamed tensor.
pub fn former_name(tensor: &TensorDiff) -> String {
    let name = tensor.before.as_ref().map_or("", |side| &side.name);
    format!("was {}", literal(name))
}

fn nonfinite_counts(tensor: &TensorDiff) -> String {
    let stats = tensor.after.as_ref().and_then(|side| side.stats.as_ref());
    let nan = stats.map_or(0, |stats| stats.nan);
    let inf = stats.map_or(0, |stats| stats.inf);
    let mut text = format!("{nan} NaN and {inf} infinite in AFTER");
    if let Some(delta) = &tensor.delta {
        let changed = delta.nonfinite_changed + delta.nonfinite_added;
        text += &format!("; {changed} new, moved or gone");
    } else if let Some(before) = &tensor.before
        && before.nonfinite() > 0
    {
        text += &format!("; {} in BEFORE", before.nonfinite());
    }
    text
}

/// What became of the tensor, for a rule such as `frozen` that can be broken in several ways.
fn status(tensor: &TensorDiff) -> String {
    match (tensor.status, tensor.sides()) {
        (Status::Added, _) => ONLY_IN_AFTER.into(),
        (Status::Removed, _) => ONLY_IN_BEFORE.into(),
        (Status::Reshaped, Some((before, after))) => {
            format!("{:?} → {:?}", before.shape, after.shape)
        }
        (Status::Unchanged, _) => "did not change".into(),
        (Status::Changed, _) => changed_values(tensor),
        _ => "not compared".into(),
    }
}
