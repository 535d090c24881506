//! `transposed` and `rows-permuted`: the same values in other places.

use std::sync::Mutex;

use serde_json::json;
use twox_hash::XxHash3_128;

use super::changed_pair::{ChangedPair, Detection};
use super::from_figures::has_equal_statistics;
use crate::error::Result;
use crate::pipeline::content::{CHUNK_ELEMENTS, Run, chunks, hashable};
use crate::result::{ComparedAs, Finding};
use crate::view::{self, View};

/// Each row takes 16 bytes on each side, so this many take 128 MiB.
const MAX_ROWS: u64 = 1 << 22;
/// Tensors with more rows than this take turns, whatever the number of threads.
const MAX_ROWS_IN_PARALLEL: u64 = MAX_ROWS / 16;
/// Fewer values than this are in another order by chance.
const MIN_ELEMENTS: u64 = 4;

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
    let message = "AFTER is exactly BEFORE transposed; likely a Conv1D layer against a Linear one";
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

    let Some(moves) = match_rows(pair)? else {
        return Ok(Detection::RuledOut);
    };
    // Rows that stayed neighbours are compared in one run.
    let columns = pair.columns();
    for together in moves.chunk_by(|first, next| first.from + 1 == next.from) {
        let count = together.len() as u64 * columns;
        let before = Run {
            view: &pair.views.before,
            start: together[0].from * columns,
            count,
        };
        let after = Run {
            view: &pair.views.after,
            start: together[0].to * columns,
            count,
        };
        if !before.equals(after)? {
            return Ok(Detection::RuledOut);
        }
    }
    let message =
        "the same rows in another order; likely the rotary Q/K permutation, or swapped halves";
    Ok(Detection::Found(Finding::new(
        "rows-permuted",
        message,
        json!({}),
    )))
}

/// A row of BEFORE, and the row of AFTER that has its hash.
struct Move {
    from: u64,
    to: u64,
}

/// A move for each row of AFTER, in order. `None` if the two sides do not have the same hashes.
fn match_rows(pair: &ChangedPair) -> Result<Option<Vec<Move>>> {
    let before = sorted_hashes(&pair.views.before, pair.rows(), pair.columns())?;
    let after = sorted_hashes(&pair.views.after, pair.rows(), pair.columns())?;
    if before
        .iter()
        .zip(&after)
        .any(|(before, after)| before.hash != after.hash)
    {
        return Ok(None);
    }
    let matches = before.into_iter().zip(after);
    let mut moves: Vec<Move> = matches
        .map(|(before, after)| Move {
            from: before.row,
            to: after.row,
        })
        .collect();
    moves.sort_unstable_by_key(|row| row.to);
    Ok(Some(moves))
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RowHash {
    hash: u64,
    row: u64,
}

fn sorted_hashes(view: &View, rows: u64, columns: u64) -> Result<Vec<RowHash>> {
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
            hashes.push(RowHash {
                hash: hash as u64,
                row,
            });
        }
    } else {
        for batch in chunks(0..rows, rows_in_read) {
            let words = hashable(view, batch.start * columns, batch.count * columns as usize)?;
            let row_bytes = columns as usize * size_of::<f32>();
            for (row, bytes) in (batch.start..).zip(words.chunks(row_bytes)) {
                hashes.push(RowHash {
                    hash: XxHash3_128::oneshot(bytes) as u64,
                    row,
                });
            }
        }
    }
    hashes.sort_unstable();
    Ok(hashes)
}
