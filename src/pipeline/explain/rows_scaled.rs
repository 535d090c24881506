//! `rows-scaled`: each row, or each column, is BEFORE's times a factor of its own.

use serde_json::json;

use super::arrangement::Along;
use super::changed_pair::{ChangedPair, Detection};
use super::changed_rows::are_few;
use super::experts;
use super::factors::{Roundings, clear_factor, is_decay};
use super::interval::Interval;
use super::stored_pair::is_distinctive;
use crate::error::Result;
use crate::view::pieces;

const ID: &str = "rows-scaled";
/// Some factor fits a shorter row by chance. A 3 × 3 depthwise kernel is long enough.
const MIN_ROW_ELEMENTS: u64 = 8;
/// Each row takes 16 bytes, so this many take 32 MiB.
const MAX_ROWS: usize = 1 << 21;

pub(super) fn detect(pair: &ChangedPair) -> Result<Detection> {
    let Some(roundings) = Roundings::of(pair) else {
        return Ok(Detection::RuledOut);
    };
    if pair.delta.changed == 0 || !is_distinctive(pair.before) {
        return Ok(Detection::RuledOut);
    }
    if let Some(finding) = experts::decayed(pair, roundings)? {
        return Ok(Detection::Found(finding));
    }
    for axis in 0..pair.views.shape.len() {
        let detection = detect_along(pair, axis, roundings)?;
        if !matches!(detection, Detection::RuledOut) {
            return Ok(detection);
        }
    }
    Ok(Detection::RuledOut)
}

fn detect_along(pair: &ChangedPair, axis: usize, roundings: Roundings) -> Result<Detection> {
    let along = Along::axis(&pair.views.shape, axis);
    if along.len == 1 || along.outer * along.inner < MIN_ROW_ELEMENTS {
        return Ok(Detection::RuledOut);
    }
    let mut rows = Vec::<Interval>::new();
    let all_fit = pair.all(|values| {
        for piece in pieces(values.start, values.before.len(), along.inner) {
            let row = (piece.row % along.len) as usize;
            if row == rows.len() {
                rows.push(Interval::ALL);
            }
            let range = piece.range();
            rows[row] = roundings.narrow(
                rows[row],
                &values.before[range.clone()],
                &values.after[range],
            );
            if rows[row].is_empty() || rows.len() > MAX_ROWS {
                return false;
            }
        }
        true
    })?;
    if rows.len() > MAX_ROWS {
        return Ok(Detection::TooLarge { check: ID });
    }
    if !all_fit {
        return Ok(Detection::RuledOut);
    }

    let factors: Vec<f64> = rows.iter().copied().filter_map(clear_factor).collect();
    let count = factors.len() as u64;
    let shared = rows.into_iter().fold(Interval::ALL, Interval::intersect);
    // Zeros fit any factor, so a sparse row is as weak evidence as a short one.
    let is_telling = pair.delta.changed >= count * MIN_ROW_ELEMENTS / 2;
    if are_few(count, along.len) || !shared.is_empty() || !is_telling {
        return Ok(Detection::RuledOut);
    }
    let noun = match axis {
        0 => "row".to_owned(),
        _ if axis + 1 == pair.views.shape.len() => "column".to_owned(),
        _ => format!("slice of axis {axis}"),
    };
    let cause = if factors.iter().copied().all(is_decay) {
        "weight decay with no gradient"
    } else {
        "a norm or a scale that was folded in"
    };
    let message = format!("each {noun} is BEFORE's times a factor of its own; likely {cause}");
    Ok(Detection::found(ID, message, json!({"axis": axis})))
}
