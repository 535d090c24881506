//! A limit that had no pair to measure has shown nothing, and so is no pass.

use crate::names::Pattern;
use crate::policy::{Limit, Limits, Policy};
use crate::result::{Diff, Status, TensorDiff, Violation};

const RULE: &str = "nothing-compared";

pub(super) fn violations(diff: &Diff, policy: &Policy) -> Vec<Violation> {
    let mut violations = Vec::new();
    for limit in idle_limits(policy.limits, diff.tensors.iter()) {
        violations.push(Violation::of_file(RULE, &complaint(limit)));
    }
    for rule in &policy.rules {
        let matching = diff
            .tensors
            .iter()
            .filter(|tensor| tensor.names().match_any(&rule.patterns));
        for limit in idle_limits(rule.limits, matching) {
            let patterns: Vec<&str> = rule.patterns.iter().map(Pattern::as_str).collect();
            let detail = format!(
                "in the rule for {}, {}",
                patterns.join(", "),
                complaint(limit)
            );
            violations.push(Violation::of_file(RULE, &detail));
        }
    }
    violations
}

fn idle_limits<'a>(
    limits: Limits,
    tensors: impl Iterator<Item = &'a TensorDiff> + Clone,
) -> Vec<Limit> {
    let given = limits.given().map(|(limit, _)| limit);
    given
        .filter(|&limit| !tensors.clone().any(|tensor| can_measure(limit, tensor)))
        .collect()
}

fn can_measure(limit: Limit, tensor: &TensorDiff) -> bool {
    match (limit, &tensor.delta) {
        (Limit::AppliedWithin, Some(delta)) => delta.applied.is_some(),
        (Limit::AppliedWithin, None) => false,
        (_, Some(delta)) => delta.compared > 0,
        // Equal bytes meet every limit, and other bytes none.
        (_, None) => matches!(tensor.status, Status::Unchanged | Status::Changed),
    }
}

fn complaint(limit: Limit) -> String {
    let cause = match limit {
        Limit::AppliedWithin => "the adapter changes no value of the selected tensors",
        _ => "no pair of tensors was compared",
    };
    format!("{} has nothing to check: {cause}", limit.name())
}
