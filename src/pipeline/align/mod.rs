//! Pairs the tensors of two catalogs, from names and shapes alone.

mod describe;
mod infer;
mod plain_names;

use super::options::Inference;
use super::pairing::{Evidence, Pair, Pairing};
use crate::catalog::{Catalog, TensorId};
use crate::names::natural;
use crate::result::RenameRule;
use describe::NameChange;

pub(super) struct Alignment {
    /// Each tensor of AFTER in its catalog's order, and then those that only BEFORE has.
    pub pairings: Vec<Pairing>,
    /// The inferred pairs, written as `--rename` rules.
    pub rules: Vec<RenameRule>,
}

/// Pairs equal names, and then, if that is asked for, names that differ by a rule.
pub(super) fn align(before: &Catalog, after: &Catalog, inference: Inference) -> Alignment {
    let mut matching = Matching::new(before, after);
    matching.pair_equal_names();

    let mut rules = Vec::new();
    if inference == Inference::On {
        let removed = matching.removed().collect();
        let added = matching.added().collect();
        for pair in infer::pairs(before, after, removed, added) {
            matching.insert(pair);
        }
        let change = |pair: &Pair| NameChange {
            from: before[pair.before].name(),
            to: after[pair.after].name(),
        };
        let pairs = matching.pairs.iter().flatten();
        if pairs.clone().any(|pair| pair.by == Evidence::Rule) {
            rules = describe::as_rules(pairs.map(change));
        }
    }
    Alignment {
        pairings: matching.pairings(),
        rules,
    }
}

/// The pairs that are known so far.
struct Matching<'a> {
    before: &'a Catalog,
    after: &'a Catalog,
    /// For each tensor of AFTER, the pair that it is in.
    pairs: Vec<Option<Pair>>,
    /// For each tensor of BEFORE, whether it is in one.
    is_paired: Vec<bool>,
}

impl<'a> Matching<'a> {
    fn new(before: &'a Catalog, after: &'a Catalog) -> Self {
        Self {
            before,
            after,
            pairs: vec![None; after.tensors().len()],
            is_paired: vec![false; before.tensors().len()],
        }
    }

    /// Both catalogs are in natural order, so they are walked side by side.
    fn pair_equal_names(&mut self) {
        let mut before_ids = self.before.ids().peekable();
        let mut after_ids = self.after.ids().peekable();
        while let (Some(&before), Some(&after)) = (before_ids.peek(), after_ids.peek()) {
            let order = natural(self.before[before].name(), self.after[after].name());
            if order.is_eq() {
                self.insert(Pair {
                    before,
                    after,
                    by: Evidence::Name,
                });
            }
            if order.is_le() {
                before_ids.next();
            }
            if order.is_ge() {
                after_ids.next();
            }
        }
    }

    fn insert(&mut self, pair: Pair) {
        self.pairs[pair.after.index()] = Some(pair);
        self.is_paired[pair.before.index()] = true;
    }

    fn removed(&self) -> impl Iterator<Item = TensorId> {
        self.before.ids().filter(|id| !self.is_paired[id.index()])
    }

    fn added(&self) -> impl Iterator<Item = TensorId> {
        self.after
            .ids()
            .filter(|id| self.pairs[id.index()].is_none())
    }

    fn pairings(&self) -> Vec<Pairing> {
        let in_after = self.after.ids().map(|id| match self.pairs[id.index()] {
            Some(pair) => Pairing::Paired(pair),
            None => Pairing::Added(id),
        });
        in_after
            .chain(self.removed().map(Pairing::Removed))
            .collect()
    }
}
