//! A page's lists of text, such as its violations. `list` in scripts/widgets.js draws them.

use serde::Serialize;

use super::size::take_within;
use crate::render::model::ViolationRow;

#[derive(Serialize)]
pub(super) struct List {
    pub rows: Vec<Item>,
    /// How many more there are.
    pub more: usize,
}

/// One line of a list. Any of its parts may be empty.
#[derive(Default, Serialize)]
pub(super) struct Item {
    /// A sign, a rule or a finding's id, set in bold.
    pub tag: String,
    /// Tensors or a key, set as code.
    pub name: String,
    pub text: String,
}

impl List {
    /// The `items` that fit in `budget` bytes. The rest are counted, with the `hidden` that the
    /// view model has already left out.
    pub fn within(budget: usize, items: impl Iterator<Item = Item>, hidden: usize) -> Self {
        let items: Vec<Item> = items.collect();
        let total = items.len() + hidden;
        let rows = take_within(budget, items.into_iter());
        let more = total - rows.len();
        Self { rows, more }
    }

    pub fn of_sentences(budget: usize, sentences: impl Iterator<Item = String>) -> Self {
        let items = sentences.map(|text| Item {
            text,
            ..Item::default()
        });
        Self::within(budget, items, 0)
    }

    pub fn of_violations(budget: usize, violations: &[ViolationRow]) -> Self {
        let items = violations.iter().map(|row| Item {
            tag: row.rule.clone(),
            name: row.name_cell().to_owned(),
            text: row.text.clone(),
        });
        Self::within(budget, items, 0)
    }
}
