//! `columns-permuted`: the same columns in another order, or the same slices of any axis but the first.

use super::arrangement::Along;
use super::changed_pair::{ChangedPair, Detection};
use super::from_figures::has_equal_statistics;
use super::slice_order::{SliceHashes, has_runs_from};
use super::stored_pair::is_distinctive;
use crate::error::Result;
use crate::kernel;
use crate::pipeline::content::{CHUNK_ELEMENTS, chunks, hashable};
use crate::result::ComparedAs;
use crate::view::{Buffer, View, pieces};

const ID: &str = "columns-permuted";
/// Each column takes 40 bytes, so this many take 40 MiB.
const MAX_COLUMNS: u64 = 1 << 20;
/// One sweep of the axis is reordered in memory if it has at most this many elements.
const MAX_SWEEP_IN_MEMORY: u64 = 1 << 20;
/// Odd, so that multiplying by it loses nothing, and with well mixed bits.
const HASH_MULTIPLIER: u64 = 0x9E37_79B9_7F4A_7C15;

pub(super) fn detect(pair: &ChangedPair) -> Result<Detection> {
    let is_partial = pair.views.compared_as == Some(ComparedAs::Overlap);
    let is_telling = pair.delta.changed > 0 && is_distinctive(pair.after);
    if is_partial || !is_telling || !has_equal_statistics(pair.diff) {
        return Ok(Detection::RuledOut);
    }
    let mut otherwise = Detection::RuledOut;
    for axis in (1..pair.views.shape.len()).rev() {
        let along = Along::axis(&pair.views.shape, axis);
        if along.len == 1 {
            continue;
        }
        if along.len > MAX_COLUMNS {
            otherwise = Detection::TooLarge { check: ID };
            continue;
        }
        let hashes = SliceHashes {
            axis,
            before: slice_hashes(&pair.views.before, along)?,
            after: slice_hashes(&pair.views.after, along)?,
        };
        let holds = |sources: &[usize]| has_slices_from(pair, along, sources);
        if let Detection::Found(mut finding) = hashes.detect(ID, pair, holds)? {
            finding.detail.insert("axis".to_owned(), axis.into());
            return Ok(Detection::Found(finding));
        }
    }
    Ok(otherwise)
}

/// Hashes all slices in one pass, in the order of the file.
fn slice_hashes(view: &View, along: Along) -> Result<Vec<u64>> {
    let mut hashes = vec![0u64; along.len as usize];
    for chunk in chunks(0..along.outer * along.sweep(), CHUNK_ELEMENTS) {
        let words = hashable(view, chunk.start, chunk.count)?;
        let words = words.cast::<u32>();
        for piece in pieces(chunk.start, chunk.count, along.inner) {
            let hash = &mut hashes[(piece.row % along.len) as usize];
            for &word in &words[piece.range()] {
                let product = (*hash ^ u64::from(word)).wrapping_mul(HASH_MULTIPLIER);
                *hash = product ^ (product >> u32::BITS);
            }
        }
    }
    Ok(hashes)
}

/// Whether each slice of AFTER equals the slice of BEFORE that `sources` gives for it.
fn has_slices_from(pair: &ChangedPair, along: Along, sources: &[usize]) -> Result<bool> {
    if along.sweep() > MAX_SWEEP_IN_MEMORY {
        return has_runs_from(pair, along, sources);
    }
    let views = &pair.views;
    let sweep = along.sweep() as usize;
    let slice_bytes = along.inner as usize * views.before.dtype().size();
    let sweeps_in_read = CHUNK_ELEMENTS.div_ceil(sweep);
    for chunk in chunks(0..pair.delta.compared, sweeps_in_read * sweep) {
        let before = views.before.take(chunk.start, chunk.count)?;
        let after = views.after.take(chunk.start, chunk.count)?;
        let mut expected = Buffer::new(before.len());
        for (index, slice) in expected.chunks_exact_mut(slice_bytes).enumerate() {
            let column = index % sources.len();
            let source = index - column + sources[column];
            slice.copy_from_slice(&before[source * slice_bytes..][..slice_bytes]);
        }
        let expected = views.before.elements(&expected);
        let sums = kernel::compare(expected, views.after.elements(&after), 0, None, None);
        if sums.difference.changed > 0 {
            return Ok(false);
        }
    }
    Ok(true)
}
