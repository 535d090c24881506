//! A document that fits a pull request comment, and counts what it has no room for.

use crate::text::plural;

/// GitHub refuses a comment of more than 65,536 characters. The rest is room for headings.
const BUDGET_BYTES: usize = 60_000;

/// A table or a list, whose rows are cut when its room runs out.
pub(super) struct Listing {
    /// What stands above the first row. It is left out if no row is shown.
    pub head: &'static str,
    /// What the rows that are left out are counted in.
    pub noun: &'static str,
    /// The share of the remaining room that it may take, so that later listings get some too.
    pub share: f64,
}

pub(super) struct Row {
    pub text: String,
    /// How many of the listing's `noun` it stands for.
    pub count: usize,
}

#[derive(Default)]
pub(super) struct Document {
    text: String,
}

impl Document {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Adds text whatever the budget.
    pub fn push(&mut self, text: &str) {
        self.text += text;
    }

    /// Adds `rows` until one does not fit. The rest are counted, with the `hidden` that the view
    /// model has already left out.
    pub fn push_listing(
        &mut self,
        listing: &Listing,
        rows: impl Iterator<Item = Row>,
        mut hidden: usize,
    ) {
        let remaining = BUDGET_BYTES.saturating_sub(self.text.len());
        let end = self.text.len() + (remaining as f64 * listing.share) as usize;
        let mut is_full = false;
        for (position, row) in rows.enumerate() {
            is_full |= self.text.len() + row.text.len() > end;
            if is_full {
                hidden += row.count;
                continue;
            }
            if position == 0 {
                self.push(listing.head);
            }
            self.push(&row.text);
            self.push("\n");
        }
        if hidden > 0 {
            let more = plural(hidden, &format!("more {}", listing.noun));
            self.push(&format!("\n… and {more}; the JSON report has them all.\n"));
        }
    }

    /// Adds a listing that is collapsed under `title`.
    pub fn push_collapsed(
        &mut self,
        title: &str,
        listing: &Listing,
        rows: impl Iterator<Item = Row>,
        hidden: usize,
    ) {
        self.push(&format!("\n<details><summary>{title}</summary>\n"));
        self.push_listing(listing, rows, hidden);
        self.push("\n</details>\n");
    }
}
