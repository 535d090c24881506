//! A diff and a policy in, a verdict out.

mod tensor;

use crate::policy::{Denial, Kind, Limits, Names, Policy};
use crate::result::{Diff, PatternMatch};
use crate::result::{Verdict, Violation};

impl Violation {
    fn new(tensor: Option<&str>, rule: &str) -> Self {
        Self {
            tensor: tensor.map(str::to_owned),
            rule: rule.to_owned(),
            limit: None,
            found: None,
            rtol: None,
            detail: None,
        }
    }

    fn of_file(rule: &str, detail: &str) -> Self {
        Self {
            detail: Some(detail.to_owned()),
            ..Self::new(None, rule)
        }
    }
}

pub(crate) fn judge(diff: &Diff, policy: &Policy, patterns: Vec<PatternMatch>) -> Verdict {
    let mut violations = Vec::new();
    for input in [&diff.before, &diff.after] {
        // A pattern on this allowance goes by the checkpoint's path.
        let allowed = policy.allow.iter().any(|allowance| {
            allowance.kind == Kind::Malformed
                && allowance
                    .pattern
                    .as_ref()
                    .is_none_or(|pattern| Names(Some(&input.source), None).fit(pattern))
        });
        violations.extend(
            input
                .malformed
                .iter()
                .filter(|_| !allowed)
                .map(|fault| Violation::of_file(Kind::Malformed.name(), fault)),
        );
    }
    violations.dedup();
    if policy.deny.contains(&Denial::Metadata) {
        violations.extend(
            diff.metadata
                .iter()
                .map(|change| Violation::of_file(Denial::Metadata.name(), &change.key)),
        );
    }

    // Each distinct set of limits, and whether any tensor has to meet it.
    let mut in_force = Vec::<(Limits, bool)>::new();
    for tensor in &diff.tensors {
        let checks = policy.checks(tensor.names());
        if tensor.sides().is_some() && !checks.limits.is_empty() {
            let bound = !checks.allows(Kind::Changed);
            match in_force
                .iter_mut()
                .find(|(limits, _)| *limits == checks.limits)
            {
                Some((_, any)) => *any |= bound,
                None => in_force.push((checks.limits, bound)),
            }
        }
        tensor::Case {
            tensor,
            checks,
            policy,
            values_read: !diff.structure_only,
        }
        .judge(&mut violations);
    }
    let idle = in_force
        .iter()
        .filter(|(_, any)| !any)
        .flat_map(|(limits, _)| limits.given());
    let idle = idle.map(|(name, limit)| {
        format!("allowing changed leaves {name} = {limit:?} nothing to check")
    });
    let measured = diff.tensors.iter().any(|tensor| {
        tensor
            .delta
            .as_ref()
            .is_some_and(|delta| delta.applied.is_some())
    });
    let inert = (!measured && policy.all_limits().any(|limits| limits.applied_within.is_some())).then(|| {
        "the adapter changes no value of the selected tensors, so --applied-within has nothing to check".to_owned()
    });
    Verdict {
        passed: violations.is_empty(),
        custom: policy.is_custom(),
        violations,
        patterns,
        warnings: idle.chain(inert).collect(),
    }
}
