//! Makes the renames that alignment inferred explicit. One rule is shorter than a map for each family.

use super::aligned::AlignedNames;
use crate::names::{Rename, Which};
use crate::pipeline::write_policy::Job;
use crate::result::{Diff, RenamedBy, TensorDiff};

pub(super) struct Inferred {
    pub renames: Vec<Rename>,
    /// How many pairs they give.
    pub tensors: usize,
}

/// `None` if there are no rules, or if they would not give the pairs of `diff`. They were made for
/// those pairs alone, and may also rewrite a removed tensor's name. Maps then take their place.
pub(super) fn inferred(job: &Job, diff: &Diff) -> Option<Inferred> {
    let mut renames = Vec::<Rename>::new();
    for rule in diff
        .renames
        .iter()
        .filter(|rule| rule.by == RenamedBy::Rule)
    {
        renames.push(rule.rule.parse().ok()?);
    }
    let mut policy = job.options.policy.clone();
    // The user's maps go by the names that the user's renames give.
    if renames.is_empty() || !policy.maps.is_empty() {
        return None;
    }
    policy.renames.extend(renames.iter().cloned());
    let names = AlignedNames::under(job, &policy).ok()?;

    let in_before = names.all(Which::Before);
    let in_after = names.all(Which::After);
    let mut tensors = 0;
    for tensor in &diff.tensors {
        let before = names.of(tensor, Which::Before);
        let after = names.of(tensor, Which::After);
        if before == after {
            tensors += usize::from(was_inferred(tensor));
            continue;
        }
        let loses_its_partner = tensor.sides().is_some() && !was_inferred(tensor);
        let gains_a_partner = before.is_some_and(|name| in_after.contains(name))
            || after.is_some_and(|name| in_before.contains(name));
        if loses_its_partner || gains_a_partner {
            return None;
        }
    }
    (tensors > 0).then_some(Inferred { renames, tensors })
}

fn was_inferred(tensor: &TensorDiff) -> bool {
    matches!(
        tensor.renamed_by,
        Some(RenamedBy::Rule | RenamedBy::Content)
    )
}
