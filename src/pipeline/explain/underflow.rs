//! `zeroed`, where the figures cannot show it: with `--cast`, BEFORE's are those of its rounded values.

use serde_json::json;

use crate::error::Result;
use crate::pipeline::content::Run;
use crate::pipeline::measure::Measured;
use crate::result::{Finding, Side};
use crate::view;

/// Reads BEFORE again, but only for a retyped pair that seems to be all zeros on both sides.
pub(super) fn detect(measured: &Measured) -> Result<Option<Finding>> {
    let diff = &measured.diff;
    let seems_zero =
        |(before, after): (&Side, &Side)| before.is_all_zeros() && after.is_all_zeros();
    if !diff.is_retyped() || diff.adapted || !diff.sides().is_some_and(seems_zero) {
        return Ok(None);
    }
    let Some(before) = measured.tensors.before else {
        return Ok(None);
    };
    let Some(values) = before.values() else {
        return Ok(None);
    };
    let count = before.elements();
    if Run::first(values, count).equals(Run::first(&view::zeros(), count))? {
        return Ok(None);
    }
    let message = "all zeros now, and not before; every value is too small for the new dtype";
    Ok(Some(
        Finding::new("zeroed", message, json!({})).about(&diff.name),
    ))
}
