//! Notices the limits that `--allow changed` has switched off.

use crate::policy::{Checks, Kind, Limits};
use crate::result::TensorDiff;

/// Each distinct set of limits that holds for some pair.
#[derive(Default)]
pub(super) struct LimitsInUse(Vec<InUse>);

struct InUse {
    limits: Limits,
    /// Whether any pair has to meet them. One that is allowed to change does not.
    binds: bool,
}

impl LimitsInUse {
    pub fn record(&mut self, tensor: &TensorDiff, checks: &Checks) {
        if tensor.sides().is_none() || checks.limits.is_empty() {
            return;
        }
        let binds = !checks.allows(Kind::Changed);
        match self
            .0
            .iter_mut()
            .find(|known| known.limits == checks.limits)
        {
            Some(known) => known.binds |= binds,
            None => self.0.push(InUse {
                limits: checks.limits,
                binds,
            }),
        }
    }

    /// Whether every pair that has these limits is allowed to change.
    pub fn are_switched_off(&self, limits: Limits) -> bool {
        self.0
            .iter()
            .any(|in_use| in_use.limits == limits && !in_use.binds)
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for idle in self.0.iter().filter(|in_use| !in_use.binds) {
            for (limit, value) in idle.limits.given() {
                let name = limit.name();
                warnings.push(format!(
                    "allowing changed leaves {name} = {value:?} nothing to check"
                ));
            }
        }
        warnings
    }
}
