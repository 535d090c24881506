//! The rules that apply to the checkpoints as files, and to no one tensor.

use crate::names::Names;
use crate::policy::{Denial, Kind, Policy};
use crate::result::{Diff, Input, Violation};

pub(super) fn violations(diff: &Diff, policy: &Policy) -> Vec<Violation> {
    let mut violations = Vec::new();
    for input in [&diff.before, &diff.after] {
        if may_be_malformed(input, policy) {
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
            violations.push(Violation::of_file(Denial::Metadata.name(), &change.key));
        }
    }
    violations
}

/// A pattern on this allowance goes by the checkpoint's path.
fn may_be_malformed(input: &Input, policy: &Policy) -> bool {
    let path = Names::single(&input.source);
    policy
        .allow
        .iter()
        .any(|allowance| allowance.kind == Kind::Malformed && allowance.covers(path))
}
