//! The rules that apply to the checkpoints as files, and to no one tensor.

use crate::names::Names;
use crate::policy::{Denial, Kind, Policy};
use crate::result::{Diff, Violation};

/// The rule that a file breaks by differing under `--whole`. No allowance waives it.
const FILE_RULE: &str = "file";

pub(super) fn violations(diff: &Diff, policy: &Policy) -> Vec<Violation> {
    let mut violations = Vec::new();
    for input in [&diff.before, &diff.after] {
        if allows(policy, Kind::Malformed, &input.source) {
            continue;
        }
        for fault in &input.malformed {
            violations.push(Violation::of_file(Kind::Malformed.name(), fault));
        }
    }
    // A checkpoint that is compared with itself has its fault on both sides.
    violations.dedup();

    if policy.deny.contains(&Denial::Metadata) {
        for change in &diff.metadata {
            if allows(policy, Kind::Metadata, &change.key) {
                continue;
            }
            violations.push(Violation::of_file(Denial::Metadata.name(), &change.key));
        }
    }
    for (path, difference) in &diff.differing_files {
        let detail = format!("{path}: {difference}");
        violations.push(Violation::of_file(FILE_RULE, &detail));
    }
    violations
}

/// A pattern on these allowances goes by `name`: a checkpoint's path, or a metadata key.
fn allows(policy: &Policy, kind: Kind, name: &str) -> bool {
    policy
        .allow
        .iter()
        .any(|allowance| allowance.kind == kind && allowance.covers(Names::single(name)))
}
