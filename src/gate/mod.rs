//! A diff and a policy in, a verdict out.

mod tensor;

use foldhash::HashSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::diff::Diff;
use crate::policy::{Denial, Kind, Names, PatternMatch, Policy};

/// Whether the gate passed, and why not.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Verdict {
    /// Whether there are no violations.
    pub passed: bool,
    /// Whether the policy asked for anything but plain equality.
    pub custom: bool,
    /// Every violation: the files' first, then the tensors' in the diff's order.
    pub violations: Vec<Violation>,
    /// How many tensors each pattern matched.
    pub patterns: Vec<PatternMatch>,
    /// Parts of the policy that had nothing to check.
    pub warnings: Vec<String>,
}

/// One broken rule.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Violation {
    /// The tensor; `None` if the violation is a file's.
    pub tensor: Option<String>,
    /// The flag's name (`atol` for `atol` and `rtol`), a kind of difference, or `metadata`.
    pub rule: String,
    /// The rule's limit, if it has one.
    pub limit: Option<f64>,
    /// What was measured against it; `None` if that is undefined.
    pub found: Option<f64>,
    /// For the `atol` rule: the relative tolerance, if one was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rtol: Option<f64>,
    /// For a file's violation: the fault, or the metadata key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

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
        Self { detail: Some(detail.to_owned()), ..Self::new(None, rule) }
    }
}

pub(crate) fn judge(diff: &Diff, policy: &Policy, patterns: Vec<PatternMatch>) -> Verdict {
    let mut violations = Vec::new();
    for input in [&diff.before, &diff.after] {
        // A pattern on this allowance goes by the checkpoint's path.
        let allowed = policy.allow.iter().any(|allowance| {
            allowance.kind == Kind::Malformed
                && allowance.pattern.as_ref().is_none_or(|pattern| Names(Some(&input.source), None).fit(pattern))
        });
        violations.extend(
            input.malformed.iter().filter(|_| !allowed).map(|fault| Violation::of_file(Kind::Malformed.name(), fault)),
        );
    }
    violations.dedup();
    if policy.deny.contains(&Denial::Metadata) {
        violations.extend(diff.metadata.iter().map(|change| Violation::of_file(Denial::Metadata.name(), &change.key)));
    }

    let tied: HashSet<&str> = diff
        .findings
        .iter()
        .filter(|finding| finding.id == "tied")
        .flat_map(|finding| &finding.tensors)
        .map(|name| &**name)
        .collect();
    let (mut freed, mut bounded) = (0, 0);
    for tensor in &diff.tensors {
        let checks = policy.checks(tensor.names());
        if tensor.sides().is_some() && !checks.limits.is_empty() {
            *if checks.allows(Kind::Changed) { &mut freed } else { &mut bounded } += 1;
        }
        let case = tensor::Case {
            tensor,
            checks,
            policy,
            tied: tied.contains(&*tensor.name),
            values_read: !diff.structure_only,
        };
        case.judge(&mut violations);
    }
    let idle = (freed > 0 && bounded == 0)
        .then(|| "--allow changed frees every tensor, so the tolerances have nothing to check".to_owned());
    Verdict {
        passed: violations.is_empty(),
        custom: policy.is_custom(),
        violations,
        patterns,
        warnings: idle.into_iter().collect(),
    }
}
