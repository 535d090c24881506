//! `rows-changed`: under a tenth of the rows moved, and the others are equal.

use serde_json::json;

use super::changed_pair::{ChangedPair, Detection, Values, same};
use super::experts;
use crate::error::Result;
use crate::result::{Finding, Side};
use crate::text::plural;
use crate::view::pieces;

/// The finding holds while fewer than one row in this many has changed.
const ROWS_PER_CHANGED_ROW: u64 = 10;
/// How many of the rows the finding's detail lists, and its message.
pub(super) const ROWS_IN_DETAIL: usize = 100;
const ROWS_IN_MESSAGE: usize = 8;
/// Parts of the names of tables whose rows are looked up by token or by position.
const LOOKUP_TABLES: &[&str] = &[
    "emb",
    "wte",
    "wpe",
    "position",
    "relative_attention",
    "shared.weight",
];

pub(super) fn detect(pair: &ChangedPair) -> Result<Detection> {
    if let Some(finding) = experts::untrained(pair)? {
        return Ok(Detection::Found(finding));
    }
    let too_many_changed = pair.delta.changed * ROWS_PER_CHANGED_ROW >= pair.delta.compared;
    if pair.columns() < 2 || too_many_changed {
        return Ok(Detection::RuledOut);
    }
    let format = pair.coarser_format();
    let exceeds_rounding =
        |change| format.is_none_or(|format| pair.exceeds_rounding(change, format));
    let mut changed = ChangedRows::default();
    let mut is_only_rounding = true;
    let stay_few = pair.all(|values| {
        changed.add(&values, pair.columns());
        is_only_rounding = is_only_rounding && !values.changes().any(exceeds_rounding);
        are_few(changed.count, pair.rows())
    })?;
    // An update too small for the dtype moves stray values, which lie in few rows because they are few.
    let are_strays = is_only_rounding && !changed.are_mostly_changed(pair);
    if !stay_few || changed.count == 0 || are_strays {
        return Ok(Detection::RuledOut);
    }
    Ok(Detection::Found(changed.finding(pair)))
}

/// Whether `count` rows are few among `total`.
pub(super) fn are_few(count: u64, total: u64) -> bool {
    count * ROWS_PER_CHANGED_ROW < total
}

pub(super) fn is_lookup_table(side: &Side) -> bool {
    let name = side.name.to_lowercase();
    LOOKUP_TABLES.iter().any(|part| name.contains(part))
}

/// The first few of `rows`, for a message.
pub(super) fn list_rows(rows: &[u64]) -> String {
    let mut shown: Vec<String> = rows
        .iter()
        .take(ROWS_IN_MESSAGE)
        .map(u64::to_string)
        .collect();
    if rows.len() > shown.len() {
        shown.push("…".to_owned());
    }
    shown.join(", ")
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

    fn are_mostly_changed(&self, pair: &ChangedPair) -> bool {
        pair.delta.changed * 2 > self.count * pair.columns()
    }

    fn finding(&self, pair: &ChangedPair) -> Finding {
        let cause = if !self.are_mostly_changed(pair) {
            ""
        } else if is_lookup_table(pair.after) {
            "; likely new tokens, or the only ones that training saw"
        } else {
            "; likely a targeted edit"
        };
        let message = format!(
            "only {} of {} changed ({}){cause}",
            plural(self.count, "row"),
            pair.rows(),
            list_rows(&self.listed)
        );
        Finding::new(
            "rows-changed",
            message,
            json!({"rows": self.listed, "count": self.count}),
        )
    }
}
