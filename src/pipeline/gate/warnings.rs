//! Tells the limits that some tensor had to meet from those that `--allow changed` has switched off.

use foldhash::{HashMap, HashSet};

use crate::policy::{Checks, Kind, Limit, Limits};
use crate::result::TensorDiff;

/// Each distinct set of limits that holds for some pair.
#[derive(Default)]
pub(super) struct LimitsInUse {
    /// In the order of their first tensors.
    sets: Vec<InUse>,
    index_of: HashMap<Key, usize>,
    /// The bits of each `min-rel-l2` that some tensor has to reach.
    least_drifts: HashSet<u64>,
}

/// The bits of each limit, since floats cannot be hashed.
type Key = [Option<u64>; Limit::ALL.len()];

fn key(limits: Limits) -> Key {
    Limit::ALL.map(|limit| limits.get(limit).map(f64::to_bits))
}

struct InUse {
    limits: Limits,
    /// Whether any pair has to meet them. One that is allowed to change does not.
    binds: bool,
}

impl LimitsInUse {
    pub fn record(&mut self, tensor: &TensorDiff, checks: &Checks) {
        if checks.expect_changed {
            self.least_drifts
                .extend(checks.min_rel_l2.map(f64::to_bits));
        }
        if tensor.sides().is_none() || checks.limits.is_empty() {
            return;
        }
        let index = *self
            .index_of
            .entry(key(checks.limits))
            .or_insert(self.sets.len());
        if index == self.sets.len() {
            self.sets.push(InUse {
                limits: checks.limits,
                binds: false,
            });
        }
        self.sets[index].binds |= !checks.allows(Kind::Changed);
    }

    /// Whether some pair has to meet these limits.
    pub fn bind(&self, limits: Limits) -> bool {
        let index = self.index_of.get(&key(limits));
        index.is_some_and(|&index| self.sets[index].binds)
    }

    /// Whether some tensor has to reach this `min-rel-l2`.
    pub fn demand(&self, least: f64) -> bool {
        self.least_drifts.contains(&least.to_bits())
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for idle in self.sets.iter().filter(|in_use| !in_use.binds) {
            for (limit, value) in idle.limits.given() {
                let name = limit.name();
                let setting = match limit {
                    Limit::Close => name.to_owned(),
                    Limit::MaxUlps => format!("{name} = {value}"),
                    _ => format!("{name} = {value:?}"),
                };
                warnings.push(format!(
                    "allowing changed leaves {setting} nothing to check"
                ));
            }
        }
        warnings
    }
}
