//! `rows-changed`: under a tenth of the rows moved, and the others are equal.

use serde_json::json;

use super::changed_pair::{ChangedPair, Detection, Values, same};
use crate::error::Result;
use crate::result::Finding;
use crate::text::plural;
use crate::view::pieces;

/// The finding holds while fewer than one row in this many has changed.
const ROWS_PER_CHANGED_ROW: u64 = 10;
/// How many of the rows the finding's detail lists, and its message.
const ROWS_IN_DETAIL: usize = 100;
const ROWS_IN_MESSAGE: usize = 5;

pub(super) fn detect(pair: &ChangedPair) -> Result<Detection> {
    let too_many_changed = pair.delta.changed * ROWS_PER_CHANGED_ROW >= pair.delta.compared;
    if pair.columns() < 2 || too_many_changed {
        return Ok(Detection::RuledOut);
    }
    let mut changed = ChangedRows::default();
    let stay_few = pair.all(|values| {
        changed.add(&values, pair.columns());
        changed.count * ROWS_PER_CHANGED_ROW < pair.rows()
    })?;
    if !stay_few || changed.count == 0 {
        return Ok(Detection::RuledOut);
    }
    Ok(Detection::Found(changed.finding(pair.rows())))
}

#[derive(Default)]
struct ChangedRows {
    count: u64,
    /// The first [`ROWS_IN_DETAIL`].
    listed: Vec<u64>,
    /// A row that spans two chunks is counted once.
    last: Option<u64>,
}

impl ChangedRows {
    fn add(&mut self, values: &Values, columns: u64) {
        for piece in pieces(values.start, values.before.len(), columns) {
            let before = &values.before[piece.range()];
            let after = &values.after[piece.range()];
            let is_counted = self.last == Some(piece.row);
            if is_counted
                || before
                    .iter()
                    .zip(after)
                    .all(|(&before, &after)| same(before, after))
            {
                continue;
            }
            self.last = Some(piece.row);
            self.count += 1;
            if self.listed.len() < ROWS_IN_DETAIL {
                self.listed.push(piece.row);
            }
        }
    }

    fn finding(&self, rows: u64) -> Finding {
        let mut shown: Vec<String> = self
            .listed
            .iter()
            .take(ROWS_IN_MESSAGE)
            .map(u64::to_string)
            .collect();
        if self.listed.len() > shown.len() {
            shown.push("…".to_owned());
        }
        let message = format!(
            "only {} of {rows} changed ({}); likely new tokens or a targeted edit",
            plural(self.count, "row"),
            shown.join(", ")
        );
        Finding::new(
            "rows-changed",
            message,
            json!({"rows": self.listed, "count": self.count}),
        )
    }
}
