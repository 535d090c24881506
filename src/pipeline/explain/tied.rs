//! `tied`: an added or removed tensor equals one that stayed, on its own side.

use serde_json::json;

use crate::error::Result;
use crate::pipeline::measure::Measured;
use crate::pipeline::pairing::Which;
use crate::pipeline::twins::{self, Candidate};
use crate::result::{Finding, Status};
use crate::workers;

/// For each measured tensor, the name of its twin if it has one.
pub(super) fn find_twins(measured: &[Measured], threads: usize) -> Result<Vec<Option<String>>> {
    let mut twins = vec![None; measured.len()];
    for side in [Which::Before, Which::After] {
        let proposals = propose(measured, side, threads)?;
        let are_equal = workers::map(threads, &proposals, |tie| {
            tie.leftover.values.equals(tie.stayed.values)
        })?;
        for (tie, is_equal) in proposals.iter().zip(are_equal) {
            if is_equal {
                twins[tie.leftover.index] = Some(tie.stayed.name().to_owned());
            }
        }
    }
    Ok(twins)
}

/// Two tensors of one side that may be equal.
struct Tie<'a> {
    leftover: Candidate<'a>,
    stayed: Candidate<'a>,
}

fn propose<'a>(measured: &'a [Measured], side: Which, threads: usize) -> Result<Vec<Tie<'a>>> {
    let mut leftovers = twins::leftovers(measured, side);
    // One zero bias equals another without being tied to it.
    leftovers.retain(|leftover| !leftover.stats.is_constant());
    if leftovers.is_empty() {
        return Ok(Vec::new());
    }
    let mut ties = Vec::new();
    for group in twins::likely_twins(&leftovers, &twins::paired(measured, side), threads)? {
        let stayed = group.right[0];
        ties.extend(
            group
                .left
                .into_iter()
                .map(|leftover| Tie { leftover, stayed }),
        );
    }
    Ok(ties)
}

pub(super) fn findings(measured: &[Measured], twins: &[Option<String>]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (tensor, twin) in measured.iter().zip(twins) {
        let Some(twin) = twin else { continue };
        let cause = match tensor.diff.status {
            Status::Added => "written out",
            _ => "dropped on saving",
        };
        let message = format!("equals {twin}, which stayed; likely tied weights {cause}");
        findings
            .push(Finding::new("tied", message, json!({"twin": twin})).about(&tensor.diff.name));
    }
    findings
}
