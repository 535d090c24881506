//! `repeated`: AFTER is one block of BEFORE, several times.

use serde_json::json;

use super::arrangement::Along;
use super::changed_pair::Detection;
use super::slice_search;
use super::stored_pair::{MIN_DISTINCTIVE, Stored, StoredPair};
use crate::error::Result;

/// The factors that a number of ranks is taken to have. Each costs a pair two small reads.
const PRIMES: [u64; 6] = [2, 3, 5, 7, 11, 13];

pub(super) fn detect(pair: &StoredPair) -> Result<Detection> {
    let is_grown = pair.after.elements() > pair.before.elements();
    if !(pair.diff.moved() || is_grown) || !pair.may_be_copied() {
        return Ok(Detection::RuledOut);
    }
    let after = &pair.after;
    let shape = after.shape();
    // The flat order stands for the first axis, and also covers shards that end within a row.
    let inner_axes = (1..shape.len()).map(|axis| (axis, Along::axis(shape, axis)));
    for (axis, along) in [(0, Along::flat(shape))].into_iter().chain(inner_axes) {
        let times = repetitions(after, along)?;
        if times == 1 || (after.elements() - after.stats.zeros) / times < MIN_DISTINCTIVE {
            continue;
        }
        let block = along.slice(0, along.len / times, 1).view(&after.view);
        let count = after.elements() / times;
        if slice_search::find(&pair.before, &block, count)?.is_none() {
            continue;
        }
        let message = if count == pair.before.elements() {
            format!(
                "AFTER is all of BEFORE, {times} times along axis {axis}; it was tiled, or its copies were joined as if they were shards"
            )
        } else {
            format!(
                "AFTER is one block of BEFORE, {times} times along axis {axis}; likely one rank's shard saved for every rank"
            )
        };
        let detail = json!({"times": times, "axis": axis});
        return Ok(Detection::found("repeated", message, detail));
    }
    Ok(Detection::RuledOut)
}

/// The most equal blocks that an axis can be cut into.
fn repetitions(tensor: &Stored, along: Along) -> Result<u64> {
    let mut times = 1;
    for prime in PRIMES {
        while along.len.is_multiple_of(times * prime) {
            let more = times * prime;
            let repeated = along.slice(0, along.len / more, more);
            if !repeated.gives(&tensor.view, &tensor.view)? {
                break;
            }
            times = more;
        }
    }
    Ok(times)
}
