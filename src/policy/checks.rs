//! What the policy says of one tensor: whether it is compared, and the checks that hold for it.

use super::{Allowance, Kind, Limits, Policy};
use crate::names::Names;

/// All that the policy demands of one tensor.
#[derive(Default)]
pub(crate) struct Checks {
    pub limits: Limits,
    pub frozen: bool,
    pub expect_changed: bool,
    /// A bit for each [`Kind`] that is allowed.
    allowed: u16,
}

impl Checks {
    pub fn allows(&self, kind: Kind) -> bool {
        self.allowed & bit(kind) != 0
    }

    fn allow(&mut self, allowances: &[Allowance], names: Names) {
        for allowance in allowances {
            if allowance.covers(names) {
                self.allowed |= bit(allowance.kind);
            }
        }
    }
}

fn bit(kind: Kind) -> u16 {
    1 << kind as u16
}

impl Policy {
    /// Whether `only` and `ignore` leave the tensor with these names.
    pub(crate) fn selects(&self, names: Names) -> bool {
        let is_wanted = self.only.is_empty() || names.match_any(&self.only);
        is_wanted && !names.match_any(&self.ignore)
    }

    /// Whether `ignore` matches this one name.
    pub(crate) fn ignores(&self, name: &str) -> bool {
        Names::single(name).match_any(&self.ignore)
    }

    /// The checks for the tensor with these names: the top level's, then each matching rule's.
    pub(crate) fn checks(&self, names: Names) -> Checks {
        let mut checks = Checks {
            limits: self.limits,
            ..Checks::default()
        };
        checks.allow(&self.allow, names);
        for rule in &self.rules {
            if !names.match_any(&rule.patterns) {
                continue;
            }
            if !rule.limits.is_empty() {
                checks.limits = rule.limits;
            }
            checks.frozen = rule.frozen.unwrap_or(checks.frozen);
            checks.expect_changed = rule.expect_changed.unwrap_or(checks.expect_changed);
            checks.allow(&rule.allow, names);
        }
        // These come last, because no rule lifts them.
        checks.frozen |= names.match_any(&self.frozen);
        checks.expect_changed |= names.match_any(&self.expect_changed);
        checks
    }
}
