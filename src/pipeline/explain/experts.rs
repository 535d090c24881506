//! `rows-changed` and `rows-scaled` for a stacked `[experts, out, in]` weight: which experts never
//! trained, and which only decayed. One is enough, however many others trained.

use std::ops::Range;

use serde_json::json;

use super::changed_pair::ChangedPair;
use super::changed_rows::{ROWS_IN_DETAIL, list_rows};
use super::factors::{Roundings, clear_factor, is_decay};
use super::interval::Interval;
use super::stored_pair::is_distinctive;
use crate::error::Result;
use crate::result::Finding;

/// The matrices of a stack have at least this many rows and columns. Most convolutions' kernels have fewer.
const MIN_SIDE: u64 = 16;
/// The wide kernels of speech models are known by their names.
const CONVOLUTION: &str = "conv";
/// Each expert costs a small read. Models have up to a few hundred.
const MAX_EXPERTS: u64 = 4096;
/// Training changes at least one value in this many. If the others hardly changed, rounding may
/// be all that kept an expert as it was.
const VALUES_PER_CHANGED: u64 = 10;

/// Whether the pair has the shape of stacked experts.
pub(super) fn is_stack(pair: &ChangedPair) -> bool {
    if pair.after.name.to_lowercase().contains(CONVOLUTION) {
        return false;
    }
    match pair.views.shape[..] {
        [experts, rows, columns] => {
            (2..=MAX_EXPERTS).contains(&experts) && rows.min(columns) >= MIN_SIDE
        }
        _ => false,
    }
}

/// Some experts shrank by a factor, and did nothing else.
pub(super) fn decayed(pair: &ChangedPair, roundings: Roundings) -> Result<Option<Finding>> {
    if !is_stack(pair) {
        return Ok(None);
    }
    let mut decayed = Vec::new();
    for expert in 0..pair.rows() {
        let mut factors = Interval::ALL;
        pair.all_in(elements_of(pair, expert), |values| {
            factors = roundings.narrow(factors, values.before, values.after);
            !factors.is_empty() && factors.low < 1.0
        })?;
        if clear_factor(factors).is_some_and(is_decay) {
            decayed.push(expert);
        }
    }
    if decayed.is_empty() {
        return Ok(None);
    }
    let unchanged = unchanged_experts(pair)?;
    let mut fact = format!("{} only shrank by a factor", subject(pair, &decayed));
    if !unchanged.is_empty() {
        fact += &format!(", and {} did not change", subject(pair, &unchanged));
    }
    let message = format!("{fact}; likely weight decay with no tokens routed there");
    let detail = json!({"axis": 0, "rows": decayed, "unchanged": unchanged});
    Ok(Some(Finding::new("rows-scaled", message, detail)))
}

/// Some experts are as they were, and the others trained.
pub(super) fn untrained(pair: &ChangedPair) -> Result<Option<Finding>> {
    if !is_stack(pair) || pair.diff.is_integer() || !is_distinctive(pair.before) {
        return Ok(None);
    }
    if pair.delta.compared - pair.delta.changed < pair.columns() {
        return Ok(None);
    }
    let unchanged = unchanged_experts(pair)?;
    let mut changed: Vec<u64> = (0..pair.rows()).collect();
    changed.retain(|expert| unchanged.binary_search(expert).is_err());
    let count = changed.len() as u64;
    let others_trained = pair.delta.changed * VALUES_PER_CHANGED >= count * pair.columns();
    if unchanged.is_empty() || changed.is_empty() || !others_trained {
        return Ok(None);
    }

    let cause = if pair.is_mild_within(count * pair.columns()) {
        "; likely no tokens were routed there, or they were frozen"
    } else {
        ""
    };
    let message = format!("{} did not change{cause}", subject(pair, &unchanged));
    changed.truncate(ROWS_IN_DETAIL);
    let detail = json!({"rows": changed, "count": count, "unchanged": unchanged});
    Ok(Some(Finding::new("rows-changed", message, detail)))
}

fn unchanged_experts(pair: &ChangedPair) -> Result<Vec<u64>> {
    let mut unchanged = Vec::new();
    for expert in 0..pair.rows() {
        if pair.is_unchanged_in(elements_of(pair, expert))? {
            unchanged.push(expert);
        }
    }
    Ok(unchanged)
}

fn elements_of(pair: &ChangedPair, expert: u64) -> Range<u64> {
    expert * pair.columns()..(expert + 1) * pair.columns()
}

/// Such as "2 of 8 experts (1, 6)".
fn subject(pair: &ChangedPair, experts: &[u64]) -> String {
    let count = experts.len();
    format!(
        "{count} of {} experts ({})",
        pair.rows(),
        list_rows(experts)
    )
}
