//! Notices the parts of a policy that had nothing to check.

use crate::policy::{Checks, Kind, Limit, Limits, Policy};
use crate::result::{Diff, TensorDiff};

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

/// A warning if `--applied-within` was given, and no tensor has a figure for it.
pub(super) fn idle_adapter(diff: &Diff, policy: &Policy) -> Option<String> {
    let mut deltas = diff
        .tensors
        .iter()
        .filter_map(|tensor| tensor.delta.as_ref());
    if !policy.sets(Limit::AppliedWithin) || deltas.any(|delta| delta.applied.is_some()) {
        return None;
    }
    let warning = "the adapter changes no value of the selected tensors, \
                   so --applied-within has nothing to check";
    Some(warning.to_owned())
}
