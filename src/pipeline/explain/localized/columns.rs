//! The change lies in a few indices of the last axis, or in one block of them.

use serde_json::json;

use super::{ID, VALUES_PER_CHANGED, are_shards, leaves_enough};
use crate::error::Result;
use crate::pipeline::explain::changed_pair::ChangedPair;
use crate::pipeline::explain::changed_rows::{ROWS_IN_DETAIL, are_few, list_rows};
use crate::result::Finding;
use crate::text::plural;

/// A shorter column is just a few elements.
const MIN_ROWS: u64 = 8;
/// A shorter last axis is a kernel's width.
const MIN_COLUMNS: u64 = 8;
/// Each column takes a byte, and each that changed 8 more.
const MAX_COLUMNS: u64 = 1 << 21;

pub(super) fn find(pair: &ChangedPair) -> Result<Option<Finding>> {
    let Some(&columns) = pair.views.shape.last() else {
        return Ok(None);
    };
    let rows = pair.delta.compared / columns;
    if rows < MIN_ROWS || !(MIN_COLUMNS..=MAX_COLUMNS).contains(&columns) {
        return Ok(None);
    }
    let Some(changed) = changed_columns(pair, columns, rows)? else {
        return Ok(None);
    };
    let (Some(&first), Some(&last)) = (changed.first(), changed.last()) else {
        return Ok(None);
    };

    let count = changed.len() as u64;
    let is_block = count > 1 && last - first + 1 == count;
    let message = if is_block {
        let cause = if are_shards(first, count, columns) {
            "; likely one rank's shard, or one head"
        } else {
            ""
        };
        format!("only the columns {first} to {last} of {columns} changed{cause}")
    } else if are_few(count, columns) {
        let subject = plural(count, "column");
        format!(
            "only {subject} of {columns} changed ({})",
            list_rows(&changed)
        )
    } else {
        return Ok(None);
    };
    let listed = &changed[..changed.len().min(ROWS_IN_DETAIL)];
    let detail = json!({"kind": "columns", "columns": listed, "count": count});
    Ok(Some(Finding::new(ID, message, detail)))
}

/// In rising order. `None` if they are too many, or if too little of them changed.
fn changed_columns(pair: &ChangedPair, columns: u64, rows: u64) -> Result<Option<Vec<u64>>> {
    let max_count = pair.delta.changed * VALUES_PER_CHANGED / rows;
    if max_count == 0 {
        return Ok(None);
    }
    let mut is_changed = vec![false; columns as usize];
    let mut changed = Vec::new();
    let stay_few = pair.all(|values| {
        for change in values.changes() {
            let column = change.position % columns;
            if !std::mem::replace(&mut is_changed[column as usize], true) {
                changed.push(column);
            }
        }
        let count = changed.len() as u64;
        count <= max_count && leaves_enough(count, columns)
    })?;
    if !stay_few {
        return Ok(None);
    }
    changed.sort_unstable();
    Ok(Some(changed))
}
