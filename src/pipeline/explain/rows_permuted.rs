//! `rows-permuted`: the same rows in another order.

use std::sync::Mutex;

use twox_hash::XxHash3_128;

use super::arrangement::Along;
use super::changed_pair::{ChangedPair, Detection};
use super::from_figures::has_equal_statistics;
use super::slice_order::{SliceHashes, has_runs_from};
use crate::error::Result;
use crate::pipeline::content::{CHUNK_ELEMENTS, Run, chunks, hashable};
use crate::result::ComparedAs;
use crate::view::View;

const ID: &str = "rows-permuted";
/// Each row takes 40 bytes, so this many take 160 MiB.
const MAX_ROWS: u64 = 1 << 22;
/// Tensors with more rows than this take turns, whatever the number of threads.
const MAX_ROWS_IN_PARALLEL: u64 = MAX_ROWS / 16;
/// Fewer values than this are in another order by chance.
const MIN_ELEMENTS: u64 = 4;

/// Matches the rows of the two sides by their hashes, and then compares each with its match.
pub(super) fn detect(pair: &ChangedPair) -> Result<Detection> {
    static LARGE_TENSOR: Mutex<()> = Mutex::new(());

    let is_partial = pair.views.compared_as == Some(ComparedAs::Overlap);
    let is_telling = pair.delta.changed > 0 && pair.delta.compared >= MIN_ELEMENTS;
    if is_partial || !is_telling || !has_equal_statistics(pair.diff) {
        return Ok(Detection::RuledOut);
    }
    if pair.rows() > MAX_ROWS {
        return Ok(Detection::TooLarge { check: ID });
    }
    let _turn = (pair.rows() > MAX_ROWS_IN_PARALLEL).then(|| LARGE_TENSOR.lock());

    let hashes = SliceHashes {
        axis: 0,
        before: row_hashes(&pair.views.before, pair.rows(), pair.columns())?,
        after: row_hashes(&pair.views.after, pair.rows(), pair.columns())?,
    };
    let along = Along::axis(&pair.views.shape, 0);
    hashes.detect(ID, pair, |sources| has_runs_from(pair, along, sources))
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
