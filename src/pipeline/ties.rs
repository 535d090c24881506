//! Finds the added and removed tensors that equal one that stayed, on their own side: tied weights.
//!
//! This is a stage and no mere finding, because `--allow tied` makes the verdict depend on it.

use super::measure::Measured;
use super::options::Options;
use super::twins::{self, Candidate};
use crate::error::Result;
use crate::names::Which;
use crate::workers;

/// The same tensors, with `tied_to` set in each leftover that has a twin among them. A tensor that
/// was filtered out is not among them, and so is nobody's twin.
pub(super) fn mark<'a>(
    mut listed: Vec<Measured<'a>>,
    options: &Options,
) -> Result<Vec<Measured<'a>>> {
    for side in [Which::Before, Which::After] {
        for tie in find(&listed, side, options.thread_count())? {
            listed[tie.leftover].diff.tied_to = Some(tie.twin_name);
        }
    }
    Ok(listed)
}

struct Tie {
    /// Its index among the measured tensors.
    leftover: usize,
    twin_name: String,
}

/// Two tensors of one side that may be equal.
struct Proposal<'a> {
    leftover: Candidate<'a>,
    stayed: Candidate<'a>,
}

fn find(measured: &[Measured], side: Which, threads: usize) -> Result<Vec<Tie>> {
    let proposals = propose(measured, side, threads)?;
    let ties = workers::map(threads, &proposals, confirm)?;
    Ok(ties.into_iter().flatten().collect())
}

fn propose<'a>(measured: &'a [Measured], side: Which, threads: usize) -> Result<Vec<Proposal<'a>>> {
    let mut leftovers = twins::leftovers(measured, side);
    // One zero bias or causal mask equals another without being tied to it.
    leftovers.retain(|leftover| {
        let stats = leftover.stats;
        !stats.is_constant() && !stats.is_mask(leftover.tensor.elements())
    });
    if leftovers.is_empty() {
        return Ok(Vec::new());
    }
    let mut proposals = Vec::new();
    for group in twins::likely_twins(&leftovers, &twins::paired(measured, side), threads)? {
        let stayed = group.matches[0];
        for leftover in group.sought {
            proposals.push(Proposal { leftover, stayed });
        }
    }
    Ok(proposals)
}

fn confirm(Proposal { leftover, stayed }: &Proposal) -> Result<Option<Tie>> {
    if !leftover.equals(stayed)? {
        return Ok(None);
    }
    Ok(Some(Tie {
        leftover: leftover.index,
        twin_name: stayed.name().to_owned(),
    }))
}
