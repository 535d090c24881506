//! The change lies in one run of flat positions.

use serde_json::json;

use super::{ID, VALUES_PER_CHANGED, VALUES_PER_OUTSIDE, are_shards, leaves_enough};
use crate::error::Result;
use crate::pipeline::explain::changed_pair::ChangedPair;
use crate::pipeline::explain::changed_rows::{are_few, is_lookup_table};
use crate::pipeline::explain::experts::is_stack;
use crate::result::Finding;

/// This many values at each end of the tensor are looked at first.
const END_ELEMENTS: u64 = 256;
/// A run is whole rows if it misses under one value in this many of its first row and of its last.
/// Those may have stayed by chance.
const VALUES_PER_MISSED: u64 = 8;
/// A run may start more thinly than it goes on, by this many values.
const THIN_START: u64 = 1 << 14;

struct Run {
    first: u64,
    last: u64,
    /// Whether every value that changed is zero now.
    is_zeroed: bool,
}

pub(super) fn find(pair: &ChangedPair) -> Result<Option<Finding>> {
    // Training reaches only the tokens and positions that its data has.
    if is_lookup_table(pair.after) && pair.is_mild_within(pair.delta.changed) {
        return Ok(None);
    }
    // Flat positions are AFTER's only if the comparison had its whole rows.
    if pair.views.shape.get(1..) != pair.after.shape.get(1..) || !has_an_unchanged_end(pair)? {
        return Ok(None);
    }
    let Some(run) = Run::of(pair)? else {
        return Ok(None);
    };
    if !leaves_enough(run.len(), pair.delta.compared) {
        return Ok(None);
    }

    let is_mild = !run.is_zeroed && pair.is_mild_within(run.len());
    let whole_rows = run.whole_rows(pair.columns());
    let is_shard = match whole_rows {
        Some(rows) => are_shards(run.first / pair.columns(), rows, pair.rows()),
        None => are_shards(run.first, run.len(), pair.delta.compared),
    };
    if let Some(rows) = whole_rows {
        let is_rows_changed = pair.columns() > 1 && are_few(rows, pair.rows());
        // Training may leave out some rows or experts, too.
        let is_training = is_mild && (!is_shard || is_stack(pair));
        if is_rows_changed || is_training {
            return Ok(None);
        }
    }

    let Run { first, last, .. } = run;
    // An edit goes by whole rows. A run that starts or ends within one is damage.
    let could_be_meant = whole_rows.is_some() && pair.columns() > 1;
    let ending = if run.is_zeroed && could_be_meant {
        ", to zeros; those rows were pruned, or never written"
    } else if run.is_zeroed {
        ", to zeros; likely a hole in a copy"
    } else if is_shard {
        "; likely one rank's shard, or one part of a fused weight"
    } else if is_mild || could_be_meant {
        ""
    } else {
        "; likely overwritten in a copy"
    };
    let message = format!("only the flat positions {first} to {last} changed{ending}");
    let detail = json!({"kind": "run", "first": first, "last": last});
    Ok(Some(Finding::new(ID, message, detail)))
}

/// What a run leaves outside lies at the ends, and half of it or more at one of them.
fn has_an_unchanged_end(pair: &ChangedPair) -> Result<bool> {
    let total = pair.delta.compared;
    let len = END_ELEMENTS.min(total / VALUES_PER_OUTSIDE / 2);
    Ok(pair.is_unchanged_in(0..len)? || pair.is_unchanged_in(total - len..total)?)
}

impl Run {
    /// From the first change to the last. `None` if too little between them changed.
    fn of(pair: &ChangedPair) -> Result<Option<Self>> {
        let mut seen = 0;
        let mut found: Option<Self> = None;
        let is_dense = pair.all(|values| {
            for change in values.changes() {
                let run = found.get_or_insert(Self {
                    first: change.position,
                    last: change.position,
                    is_zeroed: true,
                });
                seen += 1;
                run.last = change.position;
                run.is_zeroed &= change.after == 0.0;
            }
            // A run is mostly changed, so one that has grown too long for its changes is given up early.
            let max_len = (seen + THIN_START).min(pair.delta.changed) * VALUES_PER_CHANGED;
            found.as_ref().is_none_or(|run| run.len() <= max_len)
        })?;
        if !is_dense {
            return Ok(None);
        }
        Ok(found)
    }

    fn len(&self) -> u64 {
        self.last - self.first + 1
    }

    /// How many rows it is, if it starts and ends with one.
    fn whole_rows(&self, columns: u64) -> Option<u64> {
        let missed_at_start = self.first % columns;
        let missed_at_end = columns - 1 - self.last % columns;
        let is_whole = missed_at_start.max(missed_at_end) * VALUES_PER_MISSED < columns;
        is_whole.then(|| self.last / columns - self.first / columns + 1)
    }
}
