//! `transposed` and `rows-permuted`: the same values in other places.

use std::sync::Mutex;

use serde_json::json;
use twox_hash::XxHash3_128;

use super::hint::same_values;
use super::pair::Pair;
use super::{Finding, Outcome};
use crate::error::Result;
use crate::pipeline::rematch::{canonical, equal, fingerprint};
use crate::result::ComparedAs;
use crate::view::{self, View};

/// Each row takes 16 bytes on each side.
const MAX_ROWS: u64 = 1 << 22;

pub(super) fn transposed(pair: &Pair) -> Result<Outcome> {
    let views = &pair.views;
    let found = match (views.compared_as, &views.shape[..]) {
        (Some(ComparedAs::Transposed), _) => pair.delta.changed == 0,
        (None, [.., rows, columns]) if rows == columns && same_values(pair.diff) => equal(
            (&view::transposed(views.before.clone(), &views.shape), 0),
            (&views.after, 0),
            pair.delta.compared,
        )?,
        _ => false,
    };
    let message = "AFTER is exactly BEFORE transposed; likely a Conv1D layer against a Linear one";
    Ok(if found {
        Outcome::Found(Finding::new("transposed", message, json!({})))
    } else {
        Outcome::No
    })
}

pub(super) fn rows_permuted(pair: &Pair) -> Result<Outcome> {
    static LARGE: Mutex<()> = Mutex::new(());
    let (rows, columns) = pair.matrix();
    if !same_values(pair.diff)
        || pair.delta.compared < 4
        || pair.views.compared_as == Some(ComparedAs::Overlap)
    {
        return Ok(Outcome::No);
    }
    if rows > MAX_ROWS {
        return Ok(Outcome::Skipped("rows-permuted"));
    }
    let _one_at_a_time = (rows > MAX_ROWS / 16).then(|| LARGE.lock());
    let (old, new) = (
        sorted_rows(&pair.views.before, rows, columns)?,
        sorted_rows(&pair.views.after, rows, columns)?,
    );
    if old.iter().zip(&new).any(|(old, new)| old.0 != new.0) {
        return Ok(Outcome::No);
    }
    let mut moves: Vec<_> = old
        .into_iter()
        .zip(new)
        .map(|(old, new)| (new.1, old.1))
        .collect();
    moves.sort_unstable();
    for run in moves.chunk_by(|a, b| a.1 + 1 == b.1) {
        let (to, from) = run[0];
        if !equal(
            (&pair.views.before, from * columns),
            (&pair.views.after, to * columns),
            run.len() as u64 * columns,
        )? {
            return Ok(Outcome::No);
        }
    }
    let message =
        "the same rows in another order; likely the rotary Q/K permutation, or swapped halves";
    Ok(Outcome::Found(Finding::new(
        "rows-permuted",
        message,
        json!({}),
    )))
}

/// Each row's hash and number, by hash.
fn sorted_rows(view: &View, rows: u64, columns: u64) -> Result<Vec<(u64, u64)>> {
    let mut hashes = Vec::with_capacity(rows as usize);
    let batch = (1 << 15) / columns;
    for first in (0..rows).step_by(batch.max(1) as usize) {
        if batch == 0 {
            hashes.push((fingerprint(view, first * columns, columns)? as u64, first));
            continue;
        }
        let values = canonical(
            view,
            first * columns,
            (batch.min(rows - first) * columns) as usize,
        )?;
        hashes.extend(
            values
                .chunks(columns as usize * 4)
                .map(|row| XxHash3_128::oneshot(row) as u64)
                .zip(first..),
        );
    }
    hashes.sort_unstable();
    Ok(hashes)
}
