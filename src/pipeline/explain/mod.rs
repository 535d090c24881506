//! Findings: a measured fact, stated firmly, and its likely cause. They change the verdict only
//! where `--deny` names them.
//!
//! Some follow from the figures, and are always looked for. The rest take further passes over the
//! values, and need `--explain`. Each cause is verified over every element: a false finding is
//! worse than none.

mod affine;
mod arrangement;
mod axes_permuted;
mod cast;
mod changed_pair;
mod changed_rows;
mod columns_permuted;
mod detectors;
mod experts;
mod factors;
mod from_figures;
mod fused;
mod hint;
mod interval;
mod localized;
mod low_rank;
mod part_names;
mod partial;
mod reinterpreted;
mod repeated;
mod row_pattern;
mod rows_permuted;
mod rows_scaled;
mod scrambled;
mod slice_order;
mod slice_search;
mod stored_pair;
mod transposed;

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};

use super::measure::Measured;
use super::options::{Options, Progress};
use crate::error::Result;
use crate::policy::Policy;
use crate::result::Finding;
use crate::workers;
use changed_pair::Detection;
use detectors::{Unexplained, run_detectors};

/// Ends the message of a finding that a map can express.
const SEE_POLICY: &str = "To gate it: stdiff policy";

/// The findings that are more specific than `resized`.
const CAUSES_OF_A_SHAPE: &[&str] = &["partial", "repeated", "reinterpreted"];

/// Each thread may hold tens of megabytes for its tensor.
const MAX_THREADS: usize = 4;

pub(super) struct Explanation {
    pub findings: Vec<Finding>,
    /// The checks that were skipped, or a hint that `--explain` would tell more.
    pub notes: Vec<String>,
}

pub(super) fn explain(measured: &[Measured], options: &Options) -> Result<Explanation> {
    let policy = &options.policy;
    let diffs = || measured.iter().map(|tensor| &tensor.diff);
    let mut findings = Vec::new();
    findings.extend(from_figures::nonfinite(measured));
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
    findings.extend(diffs().filter_map(from_figures::tied));
    findings.extend(from_figures::inert_adapter(measured));

    let mut causes = Causes::default();
    if options.explains() {
        causes = find_causes(measured, options)?;
        causes.findings.extend(fused::detect(measured)?);
    } else {
        causes.notes.extend(hint::hint(measured));
    }
    findings.retain(|finding| !causes.tells_why_resized(finding) || is_denied(finding, policy));
    findings.extend(causes.findings);

    for diff in diffs() {
        if let Some(unrelated) = from_figures::unrelated(diff)
            && (!causes.explained.contains(diff.name.as_str()) || is_denied(&unrelated, policy))
        {
            findings.push(unrelated);
        }
    }

    Ok(Explanation {
        findings: join_alike(findings),
        notes: causes.notes,
    })
}

/// The first of one tensor's findings, and any other that is denied.
fn most_specific(mut findings: Vec<Finding>, policy: &Policy) -> Vec<Finding> {
    let less_specific = findings.split_off(findings.len().min(1));
    findings.extend(
        less_specific
            .into_iter()
            .filter(|finding| is_denied(finding, policy)),
    );
    findings
}

/// A finding gives way to a more specific one, unless the verdict depends on it.
fn is_denied(finding: &Finding, policy: &Policy) -> bool {
    policy.denies_finding(&finding.id)
}

/// The findings that need no BEFORE.
pub(super) fn of_one_checkpoint(measured: &[Measured]) -> Vec<Finding> {
    let mut findings = Vec::new();
    findings.extend(from_figures::nonfinite(measured));
    findings.extend(from_figures::inert_adapter(measured));
    findings
}

/// What the detectors made of all changed pairs.
#[derive(Default)]
struct Causes<'a> {
    findings: Vec<Finding>,
    notes: Vec<String>,
    /// The names of the pairs that have a cause.
    explained: HashSet<&'a str>,
    /// Those of them whose cause accounts for their shape too.
    reshaped: HashSet<&'a str>,
}

fn find_causes<'a>(measured: &'a [Measured], options: &Options) -> Result<Causes<'a>> {
    let cast = options.policy.cast.as_ref();
    let pairs: Vec<Unexplained> = measured
        .iter()
        .filter_map(|tensor| Unexplained::new(tensor, cast))
        .collect();
    let mut progress = Progress {
        done: 0,
        total: pairs.iter().map(Unexplained::bytes).sum(),
    };

    let mut causes = Causes::default();
    let accept = |index: usize, detections| {
        let pair = &pairs[index];
        causes.record(&pair.diff.name, detections);
        progress.done += pair.bytes();
        options.report(progress);
    };
    let threads = options.thread_count().min(MAX_THREADS);
    workers::run(
        threads,
        pairs.len(),
        |index| run_detectors(&pairs[index], options),
        accept,
    )?;
    Ok(causes)
}

impl<'a> Causes<'a> {
    fn tells_why_resized(&self, finding: &Finding) -> bool {
        let has_cause = |tensor: &String| self.reshaped.contains(tensor.as_str());
        finding.id == "resized" && finding.tensors.iter().all(has_cause)
    }

    fn record(&mut self, tensor: &'a str, detections: Vec<Detection>) {
        for detection in detections {
            match detection {
                Detection::RuledOut => {}
                Detection::Found(finding) => {
                    self.explained.insert(tensor);
                    if CAUSES_OF_A_SHAPE.contains(&finding.id.as_str()) {
                        self.reshaped.insert(tensor);
                    }
                    self.findings.push(finding.about(tensor));
                }
                Detection::TooLarge { check } => {
                    self.notes.push(format!(
                        "the {check} check was skipped for {tensor}, which is too large for it"
                    ));
                }
            }
        }
    }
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
