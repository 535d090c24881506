//! A diff and a policy in, a verdict out. The gate reads no values.

mod files;
mod idle;
mod merge;
pub(super) mod swaps;
mod tensor;
mod warnings;

use crate::names::Pattern;
use crate::policy::{Limits, MIN_REL_L2, Matcher, Policy};
use crate::result::{Diff, PatternMatch, StatedLimit, TensorDiff, Verdict, Violation};
use tensor::TensorGate;
use warnings::LimitsInUse;

/// `unlisted_renames` were filtered out, and only serve to show swaps. `patterns` is passed on to the
/// verdict as it is.
pub(super) fn judge(
    diff: &Diff,
    unlisted_renames: &[TensorDiff],
    policy: &Policy,
    patterns: Vec<PatternMatch>,
) -> Verdict {
    let matcher = Matcher::new(policy);
    let mut violations = files::violations(diff, policy);
    violations.extend(idle::violations(diff, policy, &matcher));
    let swaps = swaps::find(diff.tensors.iter().chain(unlisted_renames).collect());
    let mut limits_in_use = LimitsInUse::default();
    for (index, tensor) in diff.tensors.iter().enumerate() {
        let checks = matcher.checks(tensor.names());
        limits_in_use.record(tensor, &checks);
        let gate = TensorGate {
            tensor,
            checks,
            policy,
            structure_only: diff.structure_only,
            swap: swaps.get(&index),
        };
        gate.add_violations(&mut violations);
    }

    violations.extend(denied_findings(diff, policy));

    Verdict {
        passed: violations.is_empty(),
        custom: policy.is_custom(),
        violations,
        limits: stated_limits(policy, &limits_in_use),
        patterns,
        warnings: limits_in_use.warnings(),
    }
}

/// A violation for each tensor of each finding that is denied, with the finding's id as its rule.
fn denied_findings(diff: &Diff, policy: &Policy) -> Vec<Violation> {
    let mut violations = Vec::new();
    for finding in diff
        .findings
        .iter()
        .filter(|finding| policy.denies_finding(&finding.id))
    {
        for tensor in &finding.tensors {
            violations.push(Violation {
                detail: Some(finding.message.clone()),
                ..Violation::of_tensor(tensor, &finding.id)
            });
        }
    }
    violations
}

/// The limits that a pass can claim. Those that no pair had to meet are left out: a rule has
/// replaced them, or `--allow changed` has switched them off.
fn stated_limits(policy: &Policy, in_use: &LimitsInUse) -> Vec<StatedLimit> {
    let mut stated = Vec::new();
    let mut state = |limits: Limits, min_rel_l2: Option<f64>, patterns: &[Pattern]| {
        let stated_limit = |rule: &str, limit| StatedLimit {
            rule: rule.to_owned(),
            limit,
            patterns: patterns.iter().map(Pattern::to_string).collect(),
        };
        if in_use.bind(limits) {
            for (limit, value) in limits.given() {
                stated.push(stated_limit(limit.name(), value));
            }
        }
        if let Some(least) = min_rel_l2
            && in_use.demand(least)
        {
            stated.push(stated_limit(MIN_REL_L2, least));
        }
    };
    state(policy.limits, policy.min_rel_l2, &[]);
    for rule in &policy.rules {
        state(rule.limits, rule.min_rel_l2, &rule.patterns);
    }
    stated
}
