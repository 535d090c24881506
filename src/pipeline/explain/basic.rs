//! The findings that follow from shapes and figures, with no further read.

use serde_json::json;

use super::Finding;
use super::hint::same_values;
use crate::pipeline::measure::Row;
use crate::result::{Side, resized_axis, unravel};

fn is_zero(side: &Side) -> Option<bool> {
    side.stats
        .as_ref()
        .map(|stats| stats.zeros == side.elements())
}

pub(crate) fn nonfinite(rows: &[Row]) -> Option<Finding> {
    let places = rows.iter().filter_map(|row| {
        let (tensor, stats) = row.side(true)?;
        Some((
            tensor.name(),
            stats.nan,
            stats.inf,
            unravel(row.first_nonfinite?, tensor.shape()),
        ))
    });
    let places: Vec<_> = places.collect();
    let (name, _, _, first) = places.first()?;
    let (nan, inf) = places
        .iter()
        .fold((0, 0), |(nan, inf), place| (nan + place.1, inf + place.2));
    let cause = if nan > 0 {
        "training diverged"
    } else {
        "a cast overflowed, unless these are masks"
    };
    let counts = [(nan, "NaN"), (inf, "infinite")]
        .map(|(count, kind)| (count > 0).then(|| format!("{count} {kind}")));
    let counts = counts
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(" and ");
    let message = format!("{counts}, the first at {name}{first:?}; likely {cause}");
    let each: Vec<_> = places
        .iter()
        .map(|(name, nan, inf, first)| json!({"tensor": name, "nan": nan, "inf": inf, "first_index": first}))
        .collect();
    let finding = Finding::new(
        "nonfinite",
        message,
        json!({"nan": nan, "inf": inf, "first_index": first, "each": each}),
    );
    Some(
        places
            .iter()
            .fold(finding, |finding, place| finding.about(place.0)),
    )
}

/// `emptied`, `zeroed` or `resized`.
pub(super) fn collapsed_or_resized(row: &Row) -> Option<Finding> {
    let (before, after) = row.diff.sides()?;
    let finding = if after.elements() == 0 && before.elements() > 0 {
        Finding::new(
            "emptied",
            "no elements are left; likely a ZeRO-3 or FSDP save that was not gathered",
            json!({}),
        )
    } else if is_zero(after) == Some(true) && is_zero(before) == Some(false) {
        Finding::new(
            "zeroed",
            "all zeros now, and not before; likely a broken save",
            json!({}),
        )
    } else {
        let axis = resized_axis(&before.shape, &after.shape)?;
        let (from, to) = (before.shape[axis], after.shape[axis]);
        let verb = if to > from { "grew" } else { "shrank" };
        let message = format!(
            "axis {axis} {verb} from {from} to {to}; likely another vocabulary, label set or width"
        );
        Finding::new(
            "resized",
            message,
            json!({"axis": axis, "before": from, "after": to}),
        )
    };
    Some(finding.about(&row.diff.name))
}

pub(crate) fn inert_adapter(rows: &[Row]) -> Option<Finding> {
    let named = |parts: &'static [&str]| {
        rows.iter()
            .filter_map(|row| row.diff.after.as_ref())
            .filter(move |side| side.name.split('.').any(|part| parts.contains(&part)))
    };
    // An embedding's adapter starts the other way round, with A at zero.
    let starts_at_zero: Vec<_> = named(&["lora_B", "lora_up", "lora_embedding_A"]).collect();
    let inert = !starts_at_zero.is_empty()
        && starts_at_zero
            .iter()
            .all(|side| side.elements() > 0 && is_zero(side) == Some(true));
    let finding = Finding::new(
        "inert-adapter",
        "every lora_B that was read is zero; likely the adapter never trained",
        json!({}),
    );
    inert.then(|| {
        starts_at_zero
            .iter()
            .fold(finding, |finding, side| finding.about(&side.name))
    })
}

pub(super) fn unrelated(row: &Row) -> Option<Finding> {
    let delta = row
        .diff
        .delta
        .as_ref()
        .filter(|delta| delta.compared >= 10_000)?;
    let cause = if same_values(&row.diff) {
        "reordered, as the statistics are equal"
    } else {
        "re-initialised, or from another model"
    };
    let message = || format!("no likeness to BEFORE (|cosine| < 0.05); likely {cause}");
    (delta.cosine?.abs() < 0.05)
        .then(|| Finding::new("unrelated", message(), json!({})).about(&row.diff.name))
}
