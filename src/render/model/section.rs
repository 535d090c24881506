//! Lists of rows that count what they leave out.

use super::sign::Sign;
use crate::names::Family;

/// The rows that are shown, and a count of what is not.
pub struct Section<T> {
    pub rows: Vec<T>,
    /// In tensors, unless the function that makes the section says otherwise.
    pub hidden: usize,
}

impl<T> Section<T> {
    pub(super) fn empty() -> Self {
        Self {
            rows: Vec::new(),
            hidden: 0,
        }
    }

    /// Keeps the first `limit` rows. `count` says how much each of the others stands for.
    pub(super) fn truncated(mut rows: Vec<T>, limit: usize, count: fn(&T) -> usize) -> Self {
        let hidden = rows.iter().skip(limit).map(count).sum();
        rows.truncate(limit);
        Self { rows, hidden }
    }
}

/// A family or a subtree, and what is to be said of it.
pub struct Entry {
    pub sign: Sign,
    pub name: String,
    pub note: String,
    /// How many tensors it stands for.
    pub tensors: usize,
}

impl Entry {
    pub(super) fn of_family(sign: Sign, family: &Family, note: String) -> Self {
        Self {
            sign,
            name: family.pattern(),
            note,
            tensors: family.members.len(),
        }
    }
}
