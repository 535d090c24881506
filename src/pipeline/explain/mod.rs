//! Findings: a measured fact, stated firmly, and its likely cause. They change the verdict only
//! where `--deny` names them.
//!
//! Some follow from the figures, and are always looked for. The rest take further passes over the
//! values, and need `--explain`. Each cause is verified over every element: a false finding is
//! worse than none.

// The search: which causes are tried, and in what order.
mod causes;
mod detectors;
mod hint;

// Causes that follow from the figures, or span several tensors.
mod from_figures;
mod fused;
mod moved;
mod noise;
mod nonfinite;
mod stalled;
mod underflow;
mod untied;

// Causes of one pair's change.
mod affine;
mod also_cast;
mod axes_permuted;
mod cast;
mod changed_rows;
mod columns_permuted;
mod localized;
mod low_rank;
mod partial;
mod reinterpreted;
mod repeated;
mod rows_permuted;
mod rows_scaled;
mod scrambled;
mod transposed;

// What those share: the forms of a pair, and the ways to search and to describe one.
mod arrangement;
mod changed_pair;
mod experts;
mod factors;
mod interval;
mod part_names;
mod row_pattern;
mod slice_order;
mod slice_search;
mod stored_pair;

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};

use super::measure::Measured;
use super::options::Options;
use crate::error::Result;
use crate::names::roles;
use crate::policy::Policy;
use crate::result::Finding;
use crate::transform::Sides;
use causes::Causes;
use from_figures::Search;

/// Ends the message of a finding that a map can express.
const SEE_POLICY: &str = "To gate it: stdiff policy";
/// Takes its place where a map has been applied, and another would only hide the fault.
const AFTER_MAP: &str = "With the map applied, that is a fault of the map or of the port";

pub(super) struct Explanation {
    pub findings: Vec<Finding>,
    /// The checks that were skipped, or a hint that `--explain` would tell more.
    pub notes: Vec<String>,
}

pub(super) fn explain(
    measured: &[Measured],
    sides: &Sides,
    options: &Options,
) -> Result<Explanation> {
    let policy = &options.policy;
    let diffs = || measured.iter().map(|tensor| &tensor.diff);
    let mut findings = Vec::new();
    findings.extend(nonfinite::detect(measured));
    // The other causes are those of weights. Two updates may well be unrelated, or zero.
    if options.compares_updates() {
        let notes = Vec::new();
        return Ok(Explanation { findings, notes });
    }
    for diff in diffs() {
        findings.extend(most_specific(
            from_figures::collapsed_or_resized(diff),
            policy,
        ));
    }
    if policy.cast.is_some() {
        for tensor in measured {
            findings.extend(underflow::detect(tensor)?);
        }
    }
    findings.extend(diffs().filter_map(from_figures::tied));
    findings.extend(from_figures::inert_factors(measured));
    if !options.structure_only {
        findings.extend(untied::detect(measured, &sides.after)?);
    }

    let mut causes = Causes::default();
    causes.add(from_figures::buffers_only(measured));
    let search = if options.explains() {
        causes.search(sides, measured, options)?;
        Search::Done
    } else {
        causes.notes.extend(hint::hint(measured));
        Search::NotAsked
    };
    findings.retain(|finding| !causes.tells_why_resized(finding) || is_denied(finding, policy));
    findings.extend(causes.findings);

    for diff in diffs() {
        // An optimizer's momentum is new every few steps.
        let needs_no_cause =
            causes.explained.contains(&diff.name) || roles::is_trainer_state(&diff.name);
        if let Some(unrelated) = from_figures::unrelated(diff, search)
            && (!needs_no_cause || is_denied(&unrelated, policy))
        {
            findings.push(unrelated);
        }
    }

    blame_maps(&mut findings, measured);
    Ok(Explanation {
        findings: join_alike(findings),
        notes: causes.notes,
    })
}

/// Ends the findings about mapped tensors with [`AFTER_MAP`], in the place of [`SEE_POLICY`].
fn blame_maps(findings: &mut [Finding], measured: &[Measured]) {
    let mapped: HashSet<&String> = measured
        .iter()
        .filter(|tensor| !tensor.diff.mapped_from.is_empty())
        .map(|tensor| &tensor.diff.name)
        .collect();
    for finding in findings {
        if finding.tensors.iter().any(|name| mapped.contains(name))
            && let Some(fact) = finding.message.strip_suffix(SEE_POLICY)
        {
            finding.message = format!("{fact}{AFTER_MAP}");
        }
    }
}

/// The first of one tensor's findings, and any other that is denied.
fn most_specific(findings: Vec<Finding>, policy: &Policy) -> Vec<Finding> {
    let mut kept = Vec::new();
    for finding in findings {
        if kept.is_empty() || is_denied(&finding, policy) {
            kept.push(finding);
        }
    }
    kept
}

/// A finding gives way to a more specific one, unless the verdict depends on it.
fn is_denied(finding: &Finding, policy: &Policy) -> bool {
    policy.denies_finding(&finding.id)
}

/// The findings that need no BEFORE.
pub(super) fn of_one_checkpoint(measured: &[Measured]) -> Vec<Finding> {
    let mut findings = Vec::new();
    findings.extend(nonfinite::detect(measured));
    findings.extend(from_figures::inert_factors(measured));
    findings
}

/// Makes one finding of those that say the same of different tensors.
fn join_alike(findings: Vec<Finding>) -> Vec<Finding> {
    let mut joined = Vec::<Finding>::new();
    let mut index_of_statement = HashMap::<_, usize>::default();
    for finding in findings {
        match index_of_statement.entry((finding.message.clone(), finding.detail.clone())) {
            Entry::Occupied(entry) => joined[*entry.get()].tensors.extend(finding.tensors),
            Entry::Vacant(entry) => {
                entry.insert(joined.len());
                joined.push(finding);
            }
        }
    }
    joined
}
