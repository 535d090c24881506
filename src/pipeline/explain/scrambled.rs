//! `scrambled`: a reshape stands where a transpose was needed, or the reverse.

use serde_json::json;

use super::SEE_POLICY;
use super::arrangement::Arrangement;
use super::changed_pair::Detection;
use super::stored_pair::StoredPair;
use crate::error::Result;
use crate::pipeline::structure::{AxisOrder, long_axes, orders};

const RESHAPED: &str =
    "AFTER is BEFORE reshaped, though its axes changed places; likely a reshape for a transpose";
const TRANSPOSED_FIRST: &str =
    "AFTER is BEFORE transposed and then reshaped; likely column-major data read as row-major";
const RESHAPED_FIRST: &str =
    "AFTER is BEFORE reshaped and then transposed; likely row-major data read as column-major";

struct Mistake {
    arrangement: Arrangement,
    message: &'static str,
}

pub(super) fn detect(pair: &StoredPair) -> Result<Detection> {
    if !pair.may_be_reordered() {
        return Ok(Detection::RuledOut);
    }
    let before = pair.before.shape();
    let after = pair.after.shape();
    for mistake in mistakes(&long_axes(before), &long_axes(after)) {
        let arrangement = &mistake.arrangement;
        if !arrangement.gives(&pair.before.view, &pair.after.view)? {
            continue;
        }
        let message = mistake.message;
        return Ok(match arrangement.as_map(before, after) {
            Some(map) => {
                let message = format!("{message}. {SEE_POLICY}");
                Detection::found("scrambled", message, map)
            }
            None => Detection::found("scrambled", message, json!({})),
        });
    }
    Ok(Detection::RuledOut)
}

/// The ways from one shape to the other by a reshape that changes something, and at most one transpose.
fn mistakes(before: &[u64], after: &[u64]) -> Vec<Mistake> {
    let mut mistakes = Vec::new();
    for order in all_orders(before.len()) {
        let arrangement = Arrangement::permuted(before, &order);
        if arrangement.shape != after {
            let message = if order.is_sorted() {
                RESHAPED
            } else {
                TRANSPOSED_FIRST
            };
            mistakes.push(Mistake {
                arrangement,
                message,
            });
        }
    }
    for order in all_orders(after.len()) {
        let mut reshaped = vec![0; after.len()];
        for (&axis, &len) in order.iter().zip(after) {
            reshaped[axis] = len;
        }
        if reshaped != before && !order.is_sorted() {
            mistakes.push(Mistake {
                arrangement: Arrangement::permuted(&reshaped, &order),
                message: RESHAPED_FIRST,
            });
        }
    }
    mistakes
}

/// Every order of up to four axes. Of more, those of the last four, and Fortran's.
fn all_orders(rank: usize) -> Vec<AxisOrder> {
    // Any order fits axes of one length, unless that is 1: `orders` leaves those where they are.
    let equal_axes = vec![2; rank];
    let mut all = orders(&equal_axes, &equal_axes);
    let reversed: AxisOrder = (0..rank).rev().collect();
    if !all.contains(&reversed) {
        all.push(reversed);
    }
    all
}
