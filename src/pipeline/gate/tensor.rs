//! The rules, as they apply to one tensor.

use super::Violation;
use crate::policy::{Checks, Denial, Kind, Limits, Policy};
use crate::result::{Delta, RenamedBy, Status, TensorDiff};

pub(super) struct Case<'a> {
    pub tensor: &'a TensorDiff,
    pub checks: Checks,
    pub policy: &'a Policy,

    pub values_read: bool,
}

impl Case<'_> {
    pub fn judge(&self, violations: &mut Vec<Violation>) {
        let Self { tensor, checks, .. } = self;
        let waived_as_tied = tensor.tied_to.is_some() && checks.allows(Kind::Tied);
        let was_cast = tensor.sides().is_some_and(|(before, after)| {
            self.policy.cast.as_ref() == Some(&after.dtype) && before.dtype.can_be_rounded()
        });
        let uncompared = matches!(tensor.status, Status::NotCompared | Status::Reshaped)
            && tensor.delta.is_none();
        let kinds = [
            (
                Kind::Added,
                tensor.status == Status::Added && !waived_as_tied,
            ),
            (
                Kind::Removed,
                tensor.status == Status::Removed && !waived_as_tied,
            ),
            (Kind::Reshaped, tensor.status == Status::Reshaped),
            (Kind::Retyped, tensor.is_retyped() && !was_cast),
            (
                Kind::Renamed,
                matches!(
                    tensor.renamed_by,
                    Some(RenamedBy::Rule | RenamedBy::Content)
                ),
            ),
            (Kind::NotCompared, uncompared && self.values_read),
            (Kind::Nonfinite, self.has_bad_nonfinite()),
        ];
        let broken = kinds
            .into_iter()
            .filter(|&(kind, happened)| happened && !checks.allows(kind));
        violations.extend(broken.map(|(kind, _)| self.violation(kind.name())));

        // Positions with NaN or infinity answer to `nonfinite` alone.
        let moved = tensor
            .delta
            .as_ref()
            .map_or(tensor.moved(), |delta| delta.finite_changed() > 0);
        if checks.expect_changed && !moved {
            violations.push(self.violation("expect-changed"));
        }
        if checks.frozen {
            violations
                .extend((tensor.status != Status::Unchanged).then(|| self.violation("frozen")));
        } else if moved && !checks.allows(Kind::Changed) {
            self.judge_values(violations);
        }
    }

    fn violation(&self, rule: &str) -> Violation {
        Violation::new(Some(&self.tensor.name), rule)
    }

    fn has_bad_nonfinite(&self) -> bool {
        self.tensor.has_new_nonfinite()
            || (self.tensor.has_nonfinite() && self.policy.deny.contains(&Denial::Nonfinite))
    }

    /// For a tensor whose finite values changed. An undefined figure meets no limit.
    fn judge_values(&self, violations: &mut Vec<Violation>) {
        let limits = Limits {
            applied_within: self
                .checks
                .limits
                .applied_within
                .filter(|_| self.tensor.adapted),
            ..self.checks.limits
        };
        let delta = self.tensor.delta.as_ref();
        let figure = |pick: fn(&Delta) -> Option<f64>| delta.and_then(pick);
        if limits.is_empty() && !self.checks.expect_changed {
            violations.push(self.violation(Kind::Changed.name()));
        }
        if let Some(tolerance) = limits.tolerance()
            && delta.and_then(|delta| delta.outside) != Some(0)
        {
            let (limit, found) = (Some(tolerance.atol), figure(|delta| delta.max_abs));
            violations.push(Violation {
                limit,
                found,
                rtol: limits.rtol,
                ..self.violation("atol")
            });
        }
        let mut check =
            |rule, limit: Option<f64>, found: Option<f64>, holds: fn(f64, f64) -> bool| {
                if limit.is_some_and(|limit| !found.is_some_and(|found| holds(found, limit))) {
                    violations.push(Violation {
                        limit,
                        found,
                        ..self.violation(rule)
                    });
                }
            };
        let at_most = |found, limit| found <= limit;
        check(
            "max-rel-l2",
            limits.max_rel_l2,
            figure(|delta| delta.rel_l2),
            at_most,
        );
        check(
            "min-cosine",
            limits.min_cosine,
            figure(|delta| delta.cosine),
            |found, limit| found >= limit,
        );
        check(
            "max-changed-fraction",
            limits.max_changed_fraction,
            figure(|delta| Some(delta.finite_changed() as f64 / delta.compared as f64)),
            at_most,
        );
        check(
            "max-mean-delta",
            limits.max_mean_delta,
            figure(|delta| delta.mean.map(f64::abs)),
            at_most,
        );
        check(
            "max-std-delta",
            limits.max_std_delta,
            figure(|delta| delta.std.map(f64::abs)),
            at_most,
        );
        check(
            "applied-within",
            limits.applied_within,
            figure(|delta| delta.applied),
            |found, limit| (found - 1.0).abs() <= limit,
        );
    }
}
