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
mod last_digits;
mod localized;
mod low_rank;
mod moved;
mod nonfinite;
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
mod stalled;
mod stored_pair;
mod transposed;
mod untied;

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};

use super::measure::Measured;
use super::options::{Options, Progress};
use crate::checkpoint::Checkpoint;
use crate::error::{Error, Result};
use crate::names::roles;
use crate::policy::Policy;
use crate::result::Finding;
use crate::workers;
use changed_pair::{ChangedPair, Detection};
use detectors::{Unexplained, run_detectors};
use from_figures::Search;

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

pub(super) fn explain(
    measured: &[Measured],
    after: &Checkpoint,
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
    findings.extend(diffs().filter_map(from_figures::tied));
    findings.extend(from_figures::inert_factors(measured));
    findings.extend(untied::detect(measured, after)?);

    let mut causes = Causes::default();
    causes.add(from_figures::buffers_only(measured));
    let search = if options.explains() {
        causes.search(measured, options)?;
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
    findings.extend(nonfinite::detect(measured));
    findings.extend(from_figures::inert_factors(measured));
    findings
}

/// The causes that have been found so far.
#[derive(Default)]
struct Causes {
    findings: Vec<Finding>,
    notes: Vec<String>,
    /// The names of the tensors that have one.
    explained: HashSet<String>,
    /// Those of them whose cause accounts for their shape too.
    reshaped: HashSet<String>,
}

impl Causes {
    /// Looks for those that take further passes: first the ones that span tensors, and then each other pair's own.
    fn search(&mut self, measured: &[Measured], options: &Options) -> Result<()> {
        let policy = &options.policy;
        let threads = options.thread_count().min(MAX_THREADS);
        let cast = policy.cast.as_ref();

        if !options.explains_layouts_only {
            let changed: Vec<ChangedPair> = measured
                .iter()
                .filter_map(|tensor| ChangedPair::new(tensor, cast))
                .collect();
            self.add(last_digits::detect(measured, &changed, threads)?);
            let moves = moved::detect(measured, threads)?;
            self.add(moves.findings);
            if let Some(tensor) = moves.skipped {
                refuse_if_denied("moved", &tensor, policy)?;
                self.record(&tensor, vec![Detection::TooLarge { check: "moved" }]);
            }
        }
        let mut pairs: Vec<Unexplained> = measured
            .iter()
            .filter_map(|tensor| Unexplained::new(tensor, cast))
            .collect();
        if !policy.deny.iter().any(|denial| denial.needs_explain()) {
            pairs.retain(|pair| !self.explained.contains(&pair.diff.name));
        }
        self.search_pairs(&pairs, threads, options)?;
        self.add(fused::detect(measured)?);
        self.add(stalled::detect(measured, &self.explained));
        Ok(())
    }

    fn search_pairs(
        &mut self,
        pairs: &[Unexplained],
        threads: usize,
        options: &Options,
    ) -> Result<()> {
        let mut progress = Progress {
            done: 0,
            total: pairs.iter().map(Unexplained::bytes).sum(),
        };
        let accept = |index: usize, detections| {
            let pair = &pairs[index];
            self.record(&pair.diff.name, detections);
            progress.done += pair.bytes();
            options.report(progress);
        };
        let work = |index| run_detectors(&pairs[index], options);
        workers::run(threads, pairs.len(), work, accept)
    }

    fn add(&mut self, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            self.explained.extend(finding.tensors.iter().cloned());
            if CAUSES_OF_A_SHAPE.contains(&finding.id.as_str()) {
                self.reshaped.extend(finding.tensors.iter().cloned());
            }
            self.findings.push(finding);
        }
    }

    fn tells_why_resized(&self, finding: &Finding) -> bool {
        let has_cause = |tensor| self.reshaped.contains(tensor);
        finding.id == "resized" && finding.tensors.iter().all(has_cause)
    }

    fn record(&mut self, tensor: &str, detections: Vec<Detection>) {
        for detection in detections {
            match detection {
                Detection::RuledOut => {}
                Detection::Found(finding) => self.add([finding.about(tensor)]),
                Detection::TooLarge { check } => {
                    self.notes.push(format!(
                        "the {check} check was skipped for {tensor}, which is too large for it"
                    ));
                }
            }
        }
    }
}

/// A check that was skipped cannot vouch for a tensor.
fn refuse_if_denied(check: &str, tensor: &str, policy: &Policy) -> Result<()> {
    if !policy.denies_finding(check) {
        return Ok(());
    }
    let cause = format!("it is too large for the {check} check, which --deny needs");
    Err(Error::usage(cause, "leave it out with --ignore").of_tensor(tensor))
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
