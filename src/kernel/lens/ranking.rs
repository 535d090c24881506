//! The few greatest of very many items.

use std::cmp::Ordering;

pub(crate) trait Ranked: Copy {
    /// What it is ranked by.
    fn size(&self) -> f64;

    /// Of two that are as large, the one with the lower index goes first.
    fn index(&self) -> u64;
}

/// Keeps the greatest `limit` of the items that it is offered, in whatever order those come.
pub(super) struct Ranking<T> {
    limit: usize,
    /// In no order, and up to twice the limit, so that they are sorted only now and then.
    candidates: Vec<T>,
    /// The greatest item that has been dropped. A lesser one has no chance.
    dropped: Option<T>,
}

impl<T: Ranked> Ranking<T> {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            candidates: Vec::new(),
            dropped: None,
        }
    }

    /// An item that is smaller than this need not be offered.
    pub fn threshold(&self) -> f64 {
        self.dropped.map_or(0.0, |item| item.size())
    }

    pub fn offer(&mut self, item: T) {
        if self
            .dropped
            .is_some_and(|dropped| order(&dropped, &item).is_lt())
        {
            return;
        }
        self.candidates.push(item);
        if self.candidates.len() > self.limit.saturating_mul(2) {
            self.drop_surplus();
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for &item in &other.candidates {
            self.offer(item);
        }
    }

    /// The greatest first.
    pub fn finish(mut self) -> Vec<T> {
        self.drop_surplus();
        self.candidates
    }

    fn drop_surplus(&mut self) {
        self.candidates.sort_by(order);
        if let Some(&first_surplus) = self.candidates.get(self.limit) {
            self.dropped = Some(first_surplus);
            self.candidates.truncate(self.limit);
        }
    }
}

/// `Less` if `a` goes before `b`.
fn order<T: Ranked>(a: &T, b: &T) -> Ordering {
    let by_size = b.size().total_cmp(&a.size());
    by_size.then(a.index().cmp(&b.index()))
}
