//! What the gate decided, and why.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
    /// The limits that some pair had to meet: those of the top level, and then each rule's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub limits: Vec<StatedLimit>,
    /// How many tensors each pattern matched.
    pub patterns: Vec<PatternMatch>,
    /// Parts of the policy that had nothing to check.
    pub warnings: Vec<String>,
}

/// One limit of the policy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct StatedLimit {
    /// The name of its flag.
    pub rule: String,
    /// Its value; 1 for `close`, which has none.
    pub limit: f64,
    /// The patterns of the policy rule that sets it; none for the top level.
    pub patterns: Vec<String>,
}

/// One broken rule.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Violation {
    /// The tensor; `None` if the violation is a file's.
    pub tensor: Option<String>,
    /// The flag's name (`atol` for `atol`, `rtol` and `close`), a kind of difference, or `metadata`.
    pub rule: String,
    /// The rule's limit, if it has one.
    pub limit: Option<f64>,
    /// What was measured against it; `None` if that is undefined.
    pub found: Option<f64>,
    /// For the `atol` rule: the relative tolerance, if one was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rtol: Option<f64>,
    /// What the rule and the figures do not say: a file's fault, a metadata key, a denied finding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

impl Violation {
    pub(crate) fn of_tensor(tensor: &str, rule: &str) -> Self {
        Self {
            tensor: Some(tensor.to_owned()),
            ..Self::of_rule(rule)
        }
    }

    pub(crate) fn of_file(rule: &str, detail: &str) -> Self {
        Self {
            detail: Some(detail.to_owned()),
            ..Self::of_rule(rule)
        }
    }

    fn of_rule(rule: &str) -> Self {
        Self {
            tensor: None,
            rule: rule.to_owned(),
            limit: None,
            found: None,
            rtol: None,
            detail: None,
        }
    }
}

/// One pattern of the policy, and its reach.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PatternMatch {
    /// Where it was given: `only`, `ignore`, `frozen`, `expect-changed`, `allow KIND` or `rule`.
    pub option: String,
    /// The pattern.
    pub pattern: String,
    /// How many tensors it matched.
    pub tensors: usize,
}
