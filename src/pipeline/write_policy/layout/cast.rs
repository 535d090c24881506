//! Finds out whether AFTER is BEFORE rounded to another dtype. That is tighter than any limit.

use foldhash::HashSet;

use crate::error::Result;
use crate::pipeline::write_policy::Job;
use crate::policy::Policy;
use crate::result::{Diff, TensorDiff};

pub(super) struct Cast {
    /// The given policy, with its `cast` set.
    pub policy: Policy,
    /// The explained comparison under it.
    pub diff: Diff,
}

/// `None` if `policy` has a cast already, or if none makes a changed pair of `diff` equal.
pub(super) fn find(job: &Job, policy: &Policy, diff: &Diff) -> Result<Option<Cast>> {
    if job.inputs.before.is_fingerprint() {
        return Ok(None);
    }
    let is_candidate = |tensor: &&TensorDiff| tensor.is_retyped() && tensor.moved();
    let candidates: Vec<&TensorDiff> = diff.tensors.iter().filter(is_candidate).collect();
    let in_after = candidates.iter().filter_map(|tensor| tensor.after.as_ref());
    let Some(largest) = in_after.max_by_key(|side| side.elements()) else {
        return Ok(None);
    };
    let mut policy = policy.clone();
    if policy.cast.is_some() || policy.set_cast(largest.dtype.name()).is_err() {
        return Ok(None);
    }

    let diff = job.explained_diff(policy.clone())?;
    let moved: HashSet<&String> = candidates.iter().map(|tensor| &tensor.name).collect();
    let became_equal = |tensor: &TensorDiff| {
        moved.contains(&tensor.name) && tensor.has_figures() && !tensor.moved()
    };
    if !diff.tensors.iter().any(became_equal) {
        return Ok(None);
    }
    Ok(Some(Cast { policy, diff }))
}
