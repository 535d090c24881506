//! `transposed` and `rows-permuted`: the same values in other places.

use std::sync::Mutex;

use serde_json::json;
use twox_hash::XxHash3_128;

use super::SEE_POLICY;
use super::changed_pair::{ChangedPair, Detection};
use super::from_figures::has_equal_statistics;
use super::row_pattern::RowPattern;
use crate::error::Result;
use crate::pipeline::content::{CHUNK_ELEMENTS, Run, chunks, hashable};
use crate::result::{ComparedAs, Finding};
use crate::view::{self, View};

/// Each row takes 40 bytes, so this many take 160 MiB.
const MAX_ROWS: u64 = 1 << 22;
/// Tensors with more rows than this take turns, whatever the number of threads.
const MAX_ROWS_IN_PARALLEL: u64 = MAX_ROWS / 16;
/// Fewer values than this are in another order by chance.
const MIN_ELEMENTS: u64 = 4;

const ROWS_PERMUTED: &str =
    "the same rows in another order; likely the rotary Q/K permutation, or swapped halves";

pub(super) fn transposed(pair: &ChangedPair) -> Result<Detection> {
    let is_transposed = match pair.views.compared_as {
        // The shapes said so, and the comparison has checked it.
        Some(ComparedAs::Transposed) => pair.delta.changed == 0,
        Some(_) => false,
        None => is_transposed_square(pair)?,
    };
    if !is_transposed {
        return Ok(Detection::RuledOut);
    }
    let message = format!(
        "AFTER is exactly BEFORE transposed; likely a Conv1D layer against a Linear one. {SEE_POLICY}"
    );
    Ok(Detection::Found(Finding::new(
        "transposed",
        message,
        json!({}),
    )))
}

fn is_transposed_square(pair: &ChangedPair) -> Result<bool> {
    let views = &pair.views;
    let is_square = matches!(views.shape[..], [.., rows, columns] if rows == columns);
    if !is_square || !has_equal_statistics(pair.diff) {
        return Ok(false);
    }
    let transposed = view::transposed(views.before.clone(), &views.shape);
    let count = pair.delta.compared;
    Run::first(&transposed, count).equals(Run::first(&views.after, count))
}

/// Matches the rows of the two sides by their hashes, and then compares each with its match.
pub(super) fn rows_permuted(pair: &ChangedPair) -> Result<Detection> {
    static LARGE_TENSOR: Mutex<()> = Mutex::new(());

    let is_partial = pair.views.compared_as == Some(ComparedAs::Overlap);
    if is_partial || pair.delta.compared < MIN_ELEMENTS || !has_equal_statistics(pair.diff) {
        return Ok(Detection::RuledOut);
    }
    if pair.rows() > MAX_ROWS {
        return Ok(Detection::TooLarge {
            check: "rows-permuted",
        });
    }
    let _turn = (pair.rows() > MAX_ROWS_IN_PARALLEL).then(|| LARGE_TENSOR.lock());

    let before = row_hashes(&pair.views.before, pair.rows(), pair.columns())?;
    let after = row_hashes(&pair.views.after, pair.rows(), pair.columns())?;
    // A map's pattern is for BEFORE as it is stored, and not as it was lined up.
    if pair.views.compared_as.is_none()
        && let Some(pattern) = RowPattern::find(&before, &after)
        && has_rows_from(pair, &pattern.sources)?
    {
        let detail = json!({"rearrange": pattern.rearrange(), "sizes": pattern.sizes()});
        let message = format!("{ROWS_PERMUTED}. {SEE_POLICY}");
        return Ok(Detection::Found(Finding::new(
            "rows-permuted",
            message,
            detail,
        )));
    }
    if let Some(sources) = match_rows(&before, &after)
        && has_rows_from(pair, &sources)?
    {
        return Ok(Detection::Found(Finding::new(
            "rows-permuted",
            ROWS_PERMUTED,
            json!({}),
        )));
    }
    Ok(Detection::RuledOut)
}

/// Whether each row of AFTER equals the row of BEFORE that `sources` gives for it.
fn has_rows_from(pair: &ChangedPair, sources: &[usize]) -> Result<bool> {
    let columns = pair.columns();
    let mut start = 0;
    // Rows that stayed neighbours are compared in one run.
    for together in sources.chunk_by(|first, next| first + 1 == *next) {
        let count = together.len() as u64 * columns;
        let before = Run {
            view: &pair.views.before,
            start: together[0] as u64 * columns,
            count,
        };
        let after = Run {
            view: &pair.views.after,
            start,
            count,
        };
        if !before.equals(after)? {
            return Ok(false);
        }
        start += count;
    }
    Ok(true)
}

/// For each row of AFTER, a row of BEFORE with its hash. `None` if the sides do not have the same hashes.
fn match_rows(before: &[u64], after: &[u64]) -> Option<Vec<usize>> {
    let mut sources = vec![0; after.len()];
    for (from, to) in rows_by_hash(before).into_iter().zip(rows_by_hash(after)) {
        if before[from] != after[to] {
            return None;
        }
        sources[to] = from;
    }
    Some(sources)
}

fn rows_by_hash(hashes: &[u64]) -> Vec<usize> {
    let mut rows: Vec<usize> = (0..hashes.len()).collect();
    rows.sort_unstable_by_key(|&row| (hashes[row], row));
    rows
}

fn row_hashes(view: &View, rows: u64, columns: u64) -> Result<Vec<u64>> {
    let mut hashes = Vec::with_capacity(rows as usize);
    let rows_in_read = CHUNK_ELEMENTS / columns as usize;
    if rows_in_read == 0 {
        for row in 0..rows {
            let hash = Run {
                view,
                start: row * columns,
                count: columns,
            }
            .hash()?;
            hashes.push(hash as u64);
        }
    } else {
        for batch in chunks(0..rows, rows_in_read) {
            let words = hashable(view, batch.start * columns, batch.count * columns as usize)?;
            let row_bytes = columns as usize * size_of::<f32>();
            for bytes in words.chunks(row_bytes) {
                hashes.push(XxHash3_128::oneshot(bytes) as u64);
            }
        }
    }
    Ok(hashes)
}
