//! The order in which AFTER has BEFORE's rows, or its slices along another axis.

use serde_json::json;

use super::SEE_POLICY;
use super::arrangement::Along;
use super::changed_pair::{ChangedPair, Detection};
use super::row_pattern::RowPattern;
use crate::error::Result;
use crate::pipeline::content::Run;

/// An order looks like whole parts that traded places if it has at most this many blocks, of this
/// many slices or more. Two single rows that were swapped are no such thing.
const MAX_BLOCKS: usize = 64;
const MIN_BLOCK_LEN: usize = 8;

/// A hash of each index along one axis, on both sides.
pub(super) struct SliceHashes {
    pub axis: usize,
    pub before: Vec<u64>,
    pub after: Vec<u64>,
}

impl SliceHashes {
    /// The finding `id`, if the hashes suggest an order that `holds`. That is given, for each slice
    /// of AFTER, the slice of BEFORE that it should equal.
    pub fn detect(
        &self,
        id: &str,
        pair: &ChangedPair,
        holds: impl Fn(&[usize]) -> Result<bool>,
    ) -> Result<Detection> {
        let rank = pair.views.shape.len();
        let fact = format!("the same {} in another order", plural_noun(self.axis, rank));
        // A map's pattern is for BEFORE as it is stored, and not as it was lined up.
        if pair.views.compared_as.is_none()
            && let Some(pattern) = RowPattern::find(&self.before, &self.after)
            && holds(&pattern.sources)?
        {
            let rearrange = pattern.rearrange(self.axis, rank);
            let cause = if pattern.interleaves_halves() {
                "the rotary Q/K permutation, or two parts interleaved"
            } else {
                "heads or fused parts that are grouped another way"
            };
            let message = format!("{fact}, \"{rearrange}\"; likely {cause}. {SEE_POLICY}");
            let detail = json!({"rearrange": rearrange, "sizes": pattern.sizes()});
            return Ok(Detection::found(id, message, detail));
        }
        if let Some(sources) = self.match_slices()
            && holds(&sources)?
        {
            let message = format!("{fact}{}", describe_blocks(&sources));
            return Ok(Detection::found(id, message, json!({})));
        }
        Ok(Detection::RuledOut)
    }

    /// For each slice of AFTER, one of BEFORE with its hash. `None` if the sides do not have the same hashes.
    fn match_slices(&self) -> Option<Vec<usize>> {
        let mut sources = vec![0; self.after.len()];
        for (from, to) in by_hash(&self.before).into_iter().zip(by_hash(&self.after)) {
            if self.before[from] != self.after[to] {
                return None;
            }
            sources[to] = from;
        }
        Some(sources)
    }
}

/// Whether each slice of AFTER equals the one of BEFORE that `sources` gives. It reads block by block.
pub(super) fn has_runs_from(pair: &ChangedPair, along: Along, sources: &[usize]) -> Result<bool> {
    let mut start = 0;
    for sweep in 0..along.outer {
        for block in blocks(sources) {
            let count = block.len() as u64 * along.inner;
            let before = Run {
                view: &pair.views.before,
                start: sweep * along.sweep() + block[0] as u64 * along.inner,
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
    }
    Ok(true)
}

/// The runs of slices that stayed neighbours.
fn blocks(sources: &[usize]) -> impl Iterator<Item = &[usize]> {
    sources.chunk_by(|first, next| first + 1 == *next)
}

fn plural_noun(axis: usize, rank: usize) -> String {
    match axis {
        0 => "rows".to_owned(),
        _ if axis + 1 == rank => "columns".to_owned(),
        _ => format!("slices of axis {axis}"),
    }
}

/// The end of the message for an order that no pattern gives.
fn describe_blocks(sources: &[usize]) -> &'static str {
    let lengths: Vec<usize> = blocks(sources)
        .map(<[_]>::len)
        .take(MAX_BLOCKS + 1)
        .collect();
    if lengths.len() > MAX_BLOCKS || lengths.iter().any(|&len| len < MIN_BLOCK_LEN) {
        return "";
    }
    match lengths[..] {
        [first, second] if first == second => {
            ": the halves are swapped; likely two parts joined in the wrong order"
        }
        _ => ", in whole blocks; likely shards or fused parts joined in the wrong order",
    }
}

fn by_hash(hashes: &[u64]) -> Vec<usize> {
    let mut slices: Vec<usize> = (0..hashes.len()).collect();
    slices.sort_unstable_by_key(|&slice| (hashes[slice], slice));
    slices
}
