//! A diff and a policy in, a verdict out. The gate reads no values.

mod files;
mod tensor;
mod warnings;

use crate::names::Pattern;
use crate::policy::{Limits, Policy};
use crate::result::{Diff, PatternMatch, StatedLimit, Verdict};
use tensor::TensorGate;
use warnings::LimitsInUse;

/// `patterns` is passed on to the verdict as it is.
pub(super) fn judge(diff: &Diff, policy: &Policy, patterns: Vec<PatternMatch>) -> Verdict {
    let mut violations = files::violations(diff, policy);
    let mut limits_in_use = LimitsInUse::default();
    for tensor in &diff.tensors {
        let checks = policy.checks(tensor.names());
        limits_in_use.record(tensor, &checks);
        let gate = TensorGate {
            tensor,
            checks,
            policy,
            structure_only: diff.structure_only,
        };
        violations.extend(gate.violations());
    }

    let mut warnings = limits_in_use.warnings();
    warnings.extend(warnings::idle_adapter(diff, policy));
    Verdict {
        passed: violations.is_empty(),
        custom: policy.is_custom(),
        violations,
        limits: stated_limits(policy),
        patterns,
        warnings,
    }
}

fn stated_limits(policy: &Policy) -> Vec<StatedLimit> {
    let mut stated = Vec::new();
    let mut state = |limits: Limits, patterns: &[Pattern]| {
        for (limit, value) in limits.given() {
            stated.push(StatedLimit {
                rule: limit.name().to_owned(),
                limit: value,
                patterns: patterns.iter().map(Pattern::to_string).collect(),
            });
        }
    };
    state(policy.limits, &[]);
    for rule in &policy.rules {
        state(rule.limits, &rule.patterns);
    }
    stated
}
