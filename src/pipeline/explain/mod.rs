//! Findings: a measured fact, stated firmly, and its likely cause. They never change the verdict.
//!
//! Each cause is verified over every element. A false finding is worse than none.

mod affine;
mod basic;
mod cast;
mod changed_rows;
mod fused;
mod hint;
mod low_rank;
mod pair;
mod reordered;
mod tied;

use foldhash::{HashMap, HashSet};
use serde_json::Value;

pub(crate) use basic::{inert_adapter, nonfinite};
pub(crate) use hint::hint;
use pair::Pair;
pub(crate) use tied::mark_twins;

use crate::catalog::Dtype;
use crate::error::Result;
use crate::pipeline::measure::{Pass, Row};
use crate::result::Finding;
use crate::workers;

impl Finding {
    fn new(id: &str, message: impl Into<String>, detail: Value) -> Self {
        let Value::Object(detail) = detail else {
            unreachable!("a detail is an object")
        };
        Self {
            id: id.to_owned(),
            tensors: Vec::new(),
            message: message.into(),
            detail,
        }
    }

    fn about(mut self, tensor: &str) -> Self {
        self.tensors.push(tensor.to_owned());
        self
    }
}

/// What a detector makes of one pair.
enum Outcome {
    No,
    Found(Finding),
    /// The check, by its id, would take too much memory.
    Skipped(&'static str),
}

/// From the most specific cause to the least; a tensor gets the first that holds.
const CAUSES: [fn(&Pair) -> Result<Outcome>; 6] = [
    reordered::transposed,
    reordered::rows_permuted,
    cast::detect,
    affine::detect,
    changed_rows::detect,
    low_rank::detect,
];

/// Each thread may hold tens of megabytes for its tensor.
const MAX_THREADS: usize = 4;

/// The findings for `rows`, and notes on checks that were skipped. `deep` allows further passes.
pub(crate) fn findings(
    rows: &[Row],
    cast: Option<&Dtype>,
    deep: bool,
    pass: Pass,
) -> Result<(Vec<Finding>, Vec<String>)> {
    let mut found: Vec<Finding> = nonfinite(rows)
        .into_iter()
        .chain(rows.iter().filter_map(basic::collapsed_or_resized))
        .collect();
    found.extend(rows.iter().filter_map(tied::finding));
    found.extend(inert_adapter(rows));

    let (mut explained, mut skipped) = (HashSet::default(), Vec::new());
    if deep {
        let pairs: Vec<Pair> = rows.iter().filter_map(|row| Pair::new(row, cast)).collect();
        let (mut done, total) = (0, pairs.iter().map(Pair::bytes).sum());
        workers::run(
            pass.threads.min(MAX_THREADS),
            pairs.len(),
            |at| causes(&pairs[at]),
            |at, outcomes| {
                let name = &*pairs[at].diff.name;
                for outcome in outcomes {
                    match outcome {
                        Outcome::Found(finding) => {
                            explained.insert(name);
                            found.push(finding.about(name));
                        }
                        Outcome::Skipped(check) => skipped.push(format!(
                            "the {check} check was skipped for {name}, which is too large for it"
                        )),
                        Outcome::No => {}
                    }
                }
                done += pairs[at].bytes();
                pass.report(done, total);
            },
        )?;
        found.extend(fused::detect(rows)?);
    }
    found.extend(
        rows.iter()
            .filter(|row| !explained.contains(&*row.diff.name))
            .filter_map(basic::unrelated),
    );
    Ok((grouped(found), skipped))
}

fn causes(pair: &Pair) -> Result<Vec<Outcome>> {
    let mut outcomes = Vec::new();
    for detect in CAUSES {
        outcomes.push(detect(pair)?);
        if let Some(Outcome::Found(_)) = outcomes.last() {
            break;
        }
    }
    Ok(outcomes)
}

/// Joins the findings that say the same.
fn grouped(findings: Vec<Finding>) -> Vec<Finding> {
    let (mut places, mut groups) = (HashMap::default(), Vec::<Finding>::new());
    for finding in findings {
        let place = *places
            .entry((finding.message.clone(), finding.detail.clone()))
            .or_insert(groups.len());
        match groups.get_mut(place) {
            Some(group) => group.tensors.extend(finding.tensors),
            None => groups.push(finding),
        }
    }
    groups
}
