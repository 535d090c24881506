//! `transposed`: AFTER is BEFORE with its last two axes swapped.

use serde_json::json;

use super::SEE_POLICY;
use super::arrangement::Arrangement;
use super::changed_pair::{ChangedPair, Detection};
use super::from_figures::has_equal_statistics;
use crate::error::Result;
use crate::result::ComparedAs;

pub(super) fn detect(pair: &ChangedPair) -> Result<Detection> {
    let is_transposed = match pair.views.compared_as {
        // The shapes said so, and the comparison has checked it.
        Some(ComparedAs::Transposed) => pair.delta.changed == 0,
        Some(_) => false,
        None => is_transposed_square(pair)?,
    };
    if !is_transposed {
        return Ok(Detection::RuledOut);
    }
    let cause = match pair.views.shape[..] {
        [rows, columns] if rows > 1 && columns > 1 => {
            "; likely a Conv1D layer against a Linear one"
        }
        _ => "",
    };
    let message = format!("AFTER is exactly BEFORE transposed{cause}. {SEE_POLICY}");
    Ok(Detection::found("transposed", message, json!({})))
}

fn is_transposed_square(pair: &ChangedPair) -> Result<bool> {
    let views = &pair.views;
    let is_square = matches!(views.shape[..], [.., rows, columns] if rows == columns);
    if !is_square || !has_equal_statistics(pair.diff) {
        return Ok(false);
    }
    let rank = views.shape.len();
    let mut order: Vec<usize> = (0..rank).collect();
    order.swap(rank - 2, rank - 1);
    Arrangement::permuted(&views.shape, &order).gives(&views.before, &views.after)
}
