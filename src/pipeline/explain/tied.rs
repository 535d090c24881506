//! `tied`: an added or removed tensor equals one that stayed, on its own side.

use serde_json::json;

use super::Finding;
use crate::error::Result;
use crate::pipeline::measure::Row;
use crate::pipeline::rematch::{candidates, equal, likely_twins};
use crate::workers;

/// Sets `tied_to` in each row that has a twin.
pub(crate) fn mark_twins(rows: &mut [Row], threads: usize) -> Result<()> {
    for after in [false, true] {
        // One zero bias equals another without being tied to it.
        let mut leftovers = candidates(rows, after, false);
        leftovers.retain(|candidate| !candidate.stats.is_constant());
        if leftovers.is_empty() {
            continue;
        }
        let groups = likely_twins([&leftovers, &candidates(rows, after, true)], threads)?;
        let proposed: Vec<_> = groups
            .iter()
            .flat_map(|[left, stayed]| left.iter().map(|one| (one, stayed[0].tensor)))
            .collect();
        let twins = workers::map(threads, &proposed, |(one, twin)| {
            let Some((a, b)) = one.tensor.values().zip(twin.values()) else {
                return Ok(None);
            };
            Ok(equal((a, 0), (b, 0), twin.descriptor.elements())?
                .then(|| (one.id, twin.name().to_owned())))
        })?;
        twins
            .into_iter()
            .flatten()
            .for_each(|(row, twin)| rows[row].diff.tied_to = Some(twin));
    }
    Ok(())
}

pub(super) fn finding(row: &Row) -> Option<Finding> {
    let (twin, cause) = (
        row.diff.tied_to.as_ref()?,
        if row.after.is_some() {
            "written out"
        } else {
            "dropped on saving"
        },
    );
    let message = format!("equals {twin}, which stayed; likely tied weights {cause}");
    Some(Finding::new("tied", message, json!({"twin": twin})).about(&row.diff.name))
}
