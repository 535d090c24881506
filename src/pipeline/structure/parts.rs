//! A change in how a weight is stored that its own dtype and shape do not show.

use std::collections::BTreeSet;

use crate::checkpoint::{Content, TensorRef};

/// Describes the first part in which two tensors of one dtype differ, if any.
///
/// Two decoded weights are compared by their values, so of their parts only the markers and the
/// scales' names count: without its marker, or under another name, a loader does not apply a weight's scale.
pub(in crate::pipeline) fn retyped_part(before: TensorRef, after: TensorRef) -> Option<String> {
    if before.dtype() != after.dtype() {
        return None;
    }
    if before.history.mapped_from.is_some() {
        return other_layout(before, after);
    }
    let before_parts = before.history.parts.as_ref()?;
    let after_parts = after.history.parts.as_ref()?;

    if let Some(change) = first_change(&before_parts.markers, &after_parts.markers) {
        return Some(change);
    }
    if before.content.is_decoded() && after.content.is_decoded() {
        return first_change(&before_parts.scales, &after_parts.scales);
    }
    // Such a pair is not compared, and a fingerprint does not list the parts that would tell more.
    if before_parts.is_recalled() || after_parts.is_recalled() {
        return None;
    }
    if let Some(change) = first_change(&before_parts.dtypes(), &after_parts.dtypes()) {
        return Some(change);
    }
    // The parts of a reshaped weight have other shapes as a matter of course.
    if before.shape() != after.shape() {
        return None;
    }
    first_change(&before_parts.shapes(), &after_parts.shapes())
}

/// What a map gives has no list of parts, and only the hash of their layout.
fn other_layout(before: TensorRef, after: TensorRef) -> Option<String> {
    match (before.content, after.content) {
        (Content::Composite(before), Content::Composite(after))
            if before.layout != after.layout =>
        {
            Some("other parts or settings".to_owned())
        }
        _ => None,
    }
}

fn first_change(before: &BTreeSet<String>, after: &BTreeSet<String>) -> Option<String> {
    if before == after {
        return None;
    }
    let lost = before.difference(after).next();
    let gained = after.difference(before).next();
    let lost = lost.map_or("none", String::as_str);
    let gained = gained.map_or("none", String::as_str);
    Some(format!("{lost} → {gained}"))
}
