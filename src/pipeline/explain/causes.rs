//! Runs the checks that take further passes, and keeps count of which tensors have a cause.

use foldhash::HashSet;

use super::changed_pair::{ChangedPair, Detection};
use super::detectors::{Unexplained, run_detectors};
use super::{also_cast, fused, moved, noise, stalled};
use crate::error::{Error, Result};
use crate::pipeline::measure::{Measured, measure};
use crate::pipeline::options::{Options, Progress};
use crate::policy::Policy;
use crate::result::Finding;
use crate::transform::Sides;
use crate::workers;

/// The findings that are more specific than `resized`.
const CAUSES_OF_A_SHAPE: &[&str] = &["partial", "repeated", "reinterpreted"];

/// Each thread may hold tens of megabytes for its tensor.
const MAX_THREADS: usize = 4;

/// The causes that have been found so far.
#[derive(Default)]
pub(super) struct Causes {
    pub findings: Vec<Finding>,
    pub notes: Vec<String>,
    /// The names of the tensors that have one.
    pub explained: HashSet<String>,
    /// Those of them whose cause accounts for their shape too.
    reshaped: HashSet<String>,
}

impl Causes {
    /// Looks for those that take further passes: first the ones that span tensors, and then each other pair's own.
    pub fn search(
        &mut self,
        sides: &Sides,
        measured: &[Measured],
        options: &Options,
    ) -> Result<()> {
        let policy = &options.policy;
        let threads = options.thread_count().min(MAX_THREADS);
        let cast = policy.cast.as_ref();

        if !options.explains_layouts_only {
            let changed: Vec<ChangedPair> = measured
                .iter()
                .filter_map(|tensor| ChangedPair::new(tensor, cast))
                .collect();
            self.add(noise::detect(measured, &changed, threads)?);
            self.add(also_cast::detect(sides, measured, options)?);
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
        if !policy.needs_explain() {
            pairs.retain(|pair| !self.explained.contains(&pair.diff.name));
        }
        self.search_pairs(&pairs, threads, options)?;
        self.search_without_cast(sides, measured, threads, options)?;
        self.add(fused::detect(measured)?);
        self.add(stalled::detect(measured, &self.explained));
        Ok(())
    }

    /// `--cast` rounds BEFORE, and a factor or a merge was applied to the values as they were. So a
    /// pair that moved beyond the cast, and has no cause yet, is tried on those too.
    fn search_without_cast(
        &mut self,
        sides: &Sides,
        measured: &[Measured],
        threads: usize,
        options: &Options,
    ) -> Result<()> {
        if options.explains_layouts_only {
            return Ok(());
        }
        let Some(cast) = &options.policy.cast else {
            return Ok(());
        };
        let mut structures = Vec::new();
        for Measured {
            diff, structure, ..
        } in measured
        {
            let was_cast =
                diff.is_retyped() && diff.latest().is_some_and(|side| side.dtype == *cast);
            if was_cast && diff.moved() && !self.explained.contains(&diff.name) {
                structures.push(structure.clone());
            }
        }
        let mut options = options.clone();
        options.policy.cast = None;
        let uncast = measure(sides, &structures, &options)?;
        let pairs: Vec<Unexplained> = uncast
            .iter()
            .filter_map(|tensor| Unexplained::new(tensor, None))
            .collect();
        self.search_pairs(&pairs, threads, &options)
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
        let work = |index| {
            options.check_cancelled()?;
            run_detectors(&pairs[index], options)
        };
        workers::run(threads, pairs.len(), work, accept)
    }

    pub fn add(&mut self, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            self.explained.extend(finding.tensors.iter().cloned());
            if CAUSES_OF_A_SHAPE.contains(&finding.id.as_str()) {
                self.reshaped.extend(finding.tensors.iter().cloned());
            }
            self.findings.push(finding);
        }
    }

    pub fn tells_why_resized(&self, finding: &Finding) -> bool {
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
pub(super) fn refuse_if_denied(check: &str, tensor: &str, policy: &Policy) -> Result<()> {
    if !policy.denies_finding(check) {
        return Ok(());
    }
    let cause = format!("it is too large for the {check} check, which --deny needs");
    Err(Error::usage(cause, "leave it out with --ignore").of_tensor(tensor))
}
