//! A limit that had no pair to measure has shown nothing, and so is no pass.

use crate::names::Pattern;
use crate::policy::{Limit, Limits, MIN_REL_L2, Matcher, Policy};
use crate::result::{Diff, Status, TensorDiff, Violation};

const RULE: &str = "nothing-compared";

pub(super) fn violations(diff: &Diff, policy: &Policy, matcher: &Matcher) -> Vec<Violation> {
    let mut violations = Vec::new();
    for limit in idle_limits(policy.limits, diff.tensors.iter()) {
        violations.push(Violation::of_file(RULE, &complaint(limit)));
    }
    if policy.rules.is_empty() {
        return violations;
    }

    let mut tensors_of_rule = vec![Vec::new(); policy.rules.len()];
    for tensor in &diff.tensors {
        for rule in matcher.rules(tensor.names()) {
            tensors_of_rule[rule].push(tensor);
        }
    }
    for (rule, tensors) in policy.rules.iter().zip(tensors_of_rule) {
        let idle = idle_limits(rule.limits, tensors.iter().copied());
        let mut complaints: Vec<String> = idle.into_iter().map(complaint).collect();
        let is_expected_to_change =
            |tensor: &&TensorDiff| matcher.checks(tensor.names()).expect_changed;
        if rule.min_rel_l2.is_some() && !tensors.iter().any(is_expected_to_change) {
            complaints.push(format!(
                "{MIN_REL_L2} has nothing to check: no tensor is expected to change"
            ));
        }
        for complaint in complaints {
            let patterns: Vec<&str> = rule.patterns.iter().map(Pattern::as_str).collect();
            let detail = format!("in the rule for {}, {complaint}", patterns.join(", "));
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
        (_, None) if tensor.estimate.is_some() => {
            tensor.latest().is_some_and(|side| side.elements() > 0)
        }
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
