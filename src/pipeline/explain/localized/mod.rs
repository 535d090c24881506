//! `localized`: the change is confined to one run of flat positions, a few columns, or a few elements.
//!
//! Training is confined too: to the values that a narrow dtype can move, and to the rows of a table
//! that were looked up. Each kind says how it tells that apart.

mod columns;
mod elements;
mod run;

use super::changed_pair::{ChangedPair, Detection};
use crate::error::Result;
use crate::result::Side;

const ID: &str = "localized";

/// A region holds a change if at least one of this many of its values changed.
const VALUES_PER_CHANGED: u64 = 2;
/// A region leaves at least one of this many values outside: one shard of eight, with room to spare.
const VALUES_PER_OUTSIDE: u64 = 10;
/// Fewer values than this change together, or stay together, by chance.
const MIN_CHANGED: u64 = 16;
const MIN_UNCHANGED: u64 = 32;

pub(super) fn detect(pair: &ChangedPair) -> Result<Detection> {
    if pair.delta.changed == 0 {
        return Ok(Detection::RuledOut);
    }
    let mut finding = None;
    if may_be_a_region(pair) {
        finding = run::find(pair)?;
        if finding.is_none() {
            finding = columns::find(pair)?;
        }
    }
    if finding.is_none() {
        finding = elements::find(pair)?;
    }
    Ok(finding.map_or(Detection::RuledOut, Detection::Found))
}

fn may_be_a_region(pair: &ChangedPair) -> bool {
    let zeros = |side: &Side| side.stats.as_ref().map_or(0, |stats| stats.zeros);
    // Padding, and the optimizer's state for unused rows, stay zero in any run.
    let padding = zeros(pair.before).min(zeros(pair.after));
    let unchanged = pair.delta.compared - pair.delta.changed;
    pair.delta.changed >= MIN_CHANGED
        && unchanged.saturating_sub(padding) >= MIN_UNCHANGED
        && leaves_enough(pair.delta.changed, pair.delta.compared)
}

/// Whether a region of `len` leaves enough of `total` outside.
fn leaves_enough(len: u64, total: u64) -> bool {
    (total - len) * VALUES_PER_OUTSIDE >= total
}

/// Whether `len` indices from `first` on are whole shards of `total`, cut evenly for a few ranks.
fn are_shards(first: u64, len: u64, total: u64) -> bool {
    /// With more, nearly any range is whole shards.
    const MAX_RANKS: u64 = 8;
    /// A smaller part that divides the whole is as likely a block of a disk.
    const MAX_RANKS_FOR_ONE: u64 = 16;

    let is_one_shard =
        total.is_multiple_of(len) && first.is_multiple_of(len) && total / len <= MAX_RANKS_FOR_ONE;
    let fits = |ranks: u64| {
        let shard = total / ranks;
        total.is_multiple_of(ranks) && first.is_multiple_of(shard) && len.is_multiple_of(shard)
    };
    is_one_shard || (2..=MAX_RANKS).any(fits)
}
