//! `rows-changed`: under a tenth of the rows moved, and the others are equal.

use serde_json::json;

use super::pair::{Pair, same};
use super::{Finding, Outcome};
use crate::error::Result;
use crate::text::{plural, some_of};
use crate::view::pieces;

const LISTED: usize = 100;

pub(super) fn detect(pair: &Pair) -> Result<Outcome> {
    let (rows, columns) = pair.matrix();
    if columns < 2 || pair.delta.changed * 10 >= pair.delta.compared {
        return Ok(Outcome::No);
    }
    let (mut listed, mut count, mut last) = (Vec::new(), 0u64, None);
    let few = pair.all(|start, before, after| {
        for piece in pieces(start, before.len(), columns) {
            let mut values = before[piece.at..][..piece.len]
                .iter()
                .zip(&after[piece.at..]);
            if last != Some(piece.row) && !values.all(|(&x, &y)| same(x, y)) {
                (last, count) = (Some(piece.row), count + 1);
                listed.extend((listed.len() < LISTED).then_some(piece.row));
            }
        }
        count * 10 < rows
    })?;
    if !few || count == 0 {
        return Ok(Outcome::No);
    }
    let first: Vec<_> = listed.iter().take(5).map(u64::to_string).collect();
    let which = some_of(&first, 5) + if count > 5 { ", …" } else { "" };
    let message = format!(
        "only {} of {rows} changed ({which}); likely new tokens or a targeted edit",
        plural(count, "row")
    );
    Ok(Outcome::Found(Finding::new(
        "rows-changed",
        message,
        json!({"rows": listed, "count": count}),
    )))
}
