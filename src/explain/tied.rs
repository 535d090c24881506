//! `tied`: an added or removed tensor equals one that stayed, on its own side.

use serde_json::json;

use super::Finding;
use crate::compare::Row;
use crate::error::Result;
use crate::rematch::{candidates, equal, likely_twins};
use crate::workers;

pub(super) fn detect(rows: &[Row], threads: usize) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for (after, cause) in [(false, "dropped on saving"), (true, "written out")] {
        // One zero bias equals another without being tied to it.
        let mut leftovers = candidates(rows, after, false);
        leftovers.retain(|candidate| !candidate.stats.is_constant());
        if leftovers.is_empty() {
            continue;
        }
        let groups = likely_twins([&leftovers, &candidates(rows, after, true)], threads)?;
        let proposed: Vec<_> =
            groups.iter().flat_map(|[left, stayed]| left.iter().map(|one| (one.tensor, stayed[0].tensor))).collect();
        let confirmed = workers::map(threads, &proposed, |(one, twin)| match one.values().zip(twin.values()) {
            Some((a, b)) => equal((a, 0), (b, 0), one.descriptor.elements()),
            None => Ok(false),
        })?;
        findings.extend(proposed.iter().zip(confirmed).filter(|(_, equal)| *equal).map(|((one, twin), _)| {
            let message = format!("equals {}, which stayed; likely tied weights {cause}", twin.name());
            Finding::new("tied", message, json!({"twin": twin.name()})).about(one.name())
        }));
    }
    Ok(findings)
}
