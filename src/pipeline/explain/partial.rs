//! `partial`: AFTER is one slice of BEFORE, flattened or not.

use serde_json::json;

use super::changed_pair::Detection;
use super::slice_search::{self, Slice};
use super::stored_pair::StoredPair;
use crate::error::Result;

pub(super) fn detect(pair: &StoredPair) -> Result<Detection> {
    let count = pair.after.elements();
    if count >= pair.before.elements() || !pair.may_be_copied() {
        return Ok(Detection::RuledOut);
    }
    let Some(slice) = slice_search::find(&pair.before, &pair.after.view, count)? else {
        return Ok(Detection::RuledOut);
    };
    // A vocabulary that lost its last rows is `resized`, and no more.
    let kept_its_start = pair.diff.delta.is_some() && !pair.diff.moved();
    if kept_its_start && !is_even_part(&slice) {
        return Ok(Detection::RuledOut);
    }

    let last = slice.first + slice.len - 1;
    let along = match slice.axis {
        Some(axis) => format!("along axis {axis}"),
        None => "in its flat order".to_owned(),
    };
    let place = if is_even_part(&slice) {
        let number = slice.first / slice.len + 1;
        format!("part {number} of {}", slice.of.div_ceil(slice.len))
    } else {
        format!("positions {} to {last}", slice.first)
    };
    let is_flattened = pair.after.shape().len() < pair.before.shape().len();
    let cause = if kept_its_start {
        "; it was cut short, or is a shard that was never gathered"
    } else if is_even_part(&slice) || (is_flattened && slice.axis.is_none()) {
        "; likely a shard that was never gathered"
    } else {
        ""
    };
    let message = format!("AFTER is only a slice of BEFORE, {place} {along}{cause}");
    let detail = json!({"axis": slice.axis, "first": slice.first, "last": last});
    Ok(Detection::found("partial", message, detail))
}

/// Whether it is a full-sized one of two or more parts that are as equal as can be.
fn is_even_part(slice: &Slice) -> bool {
    let parts = slice.of.div_ceil(slice.len);
    slice.first.is_multiple_of(slice.len) && slice.of.div_ceil(parts) == slice.len
}
