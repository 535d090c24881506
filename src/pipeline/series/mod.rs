//! The job that follows drift along a run of checkpoints.

mod curves;
mod group;
mod nonfinite;
mod notes;
mod sources;

use std::path::Path;

use foldhash::HashSet;

use super::diff::{ESTIMATES, compare};
use super::options::Options;
use crate::checkpoint::{Checkpoint, OpenOptions};
use crate::error::{Error, Result};
use crate::names::Parts;
use crate::result::{Report, Series, SeriesSchema, Status, Step, TensorDiff, Verdict};
use crate::text::{escape, plural};
use curves::{Curves, Reference};
use nonfinite::{has_diverged, has_more_nonfinite, nan_count};
use notes::Notes;

/// How to follow a run.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct SeriesOptions {
    /// How each pair is compared. Steps are gated if the policy asks for more than equality.
    pub common: Options,
    /// How each checkpoint is opened.
    pub open: OpenOptions,
    /// Gate each step against the first checkpoint, not the previous one.
    pub against_first: bool,
    /// Gate the steps even if the policy asks for equality alone, as one that only ignores does.
    pub always_gate: bool,
}

/// Compares each of `sources` with the first and with the previous one. A single source is a
/// trainer's output folder. No more than three checkpoints are open at a time.
///
/// # Errors
/// If there are fewer than two checkpoints, or one of the comparisons has no verdict.
pub fn series(sources: &[impl AsRef<Path>], options: &SeriesOptions) -> Result<Series> {
    let given: Vec<&Path> = sources.iter().map(AsRef::as_ref).collect();
    follow(&given, options)
}

fn follow(given: &[&Path], options: &SeriesOptions) -> Result<Series> {
    let policy = &options.common.policy;
    if !policy.maps.is_empty() {
        let cause = "a [[map]] leads from one layout to another, and a series has one";
        return Err(Error::usage(cause, "use a policy without maps"));
    }
    let sources = sources::find(given, &options.open)?;
    let [first, later @ ..] = sources.paths.as_slice() else {
        return Err(too_few_checkpoints());
    };
    if later.is_empty() {
        return Err(too_few_checkpoints());
    }

    let mut run = Run {
        options,
        first: Checkpoint::open_with(first, &options.open)?,
        previous: None,
        moving: HashSet::default(),
        diverged: HashSet::default(),
        with_nan_at_first: 0,
        moving_integers: HashSet::default(),
        steps: Vec::new(),
        families: Curves::new(later.len(), |name| Some(Parts::of(name).starred())),
        layers: Curves::new(later.len(), |name| Parts::of(name).layer()),
        warnings: Vec::from_iter(sources.warning),
        notes: Notes::default(),
        failure: None,
    };
    run.notes.add(&run.first);
    for path in later {
        run.add_step(Checkpoint::open_with(path, &options.open)?)?;
    }
    Ok(run.finish())
}

fn too_few_checkpoints() -> Error {
    let advice = "give them in order, or give one folder that holds checkpoint-N folders, or another trainer's steps";
    Error::usage("a series needs two checkpoints or more", advice)
}

/// A series, as far as it has been followed.
struct Run<'a> {
    options: &'a SeriesOptions,
    first: Checkpoint,
    /// `None` while the previous checkpoint is the first.
    previous: Option<Checkpoint>,
    /// The names of the tensors that moved in the last step.
    moving: HashSet<String>,
    /// The names of those that have diverged in the current checkpoint.
    diverged: HashSet<String>,
    /// How many tensors of the first checkpoint hold NaN.
    with_nan_at_first: usize,
    /// The names of the integer tensors that have moved in any step, which no drift tells.
    moving_integers: HashSet<String>,
    steps: Vec<Step>,
    families: Curves,
    layers: Curves,
    warnings: Vec<String>,
    notes: Notes,
    /// The first report that failed the gate, with only the tensors that failed.
    failure: Option<Box<Report>>,
}

impl Run<'_> {
    fn add_step(&mut self, current: Checkpoint) -> Result<()> {
        self.notes.add(&current);
        let mut report = compare(&self.first, &current, &self.options.common)?;
        self.warn_of_faults(&report);
        let from_first = report.diff.summary.clone();
        self.diverged = HashSet::from_iter(names_where(&report.diff.tensors, has_diverged));
        if self.steps.is_empty() {
            let has_nan = |tensor: &TensorDiff| nan_count(tensor.before.as_ref()) > 0;
            self.with_nan_at_first = names_where(&report.diff.tensors, has_nan).len();
        }
        let gate_against_first = self.record(Reference::First, &report);

        if let Some(previous) = &self.previous {
            // One report is held at a time: each has an entry for every tensor.
            drop(report);
            report = compare(previous, &current, &self.options.common)?;
        }
        let gate_against_previous = self.record(Reference::Previous, &report);

        let tensors = &report.diff.tensors;
        self.moving_integers
            .extend(names_where(tensors, is_moving_integer_array));
        self.steps.push(Step {
            source: current.source().to_owned(),
            from_first,
            from_previous: report.diff.summary.clone(),
            top_family: self.families.top(&report.diff),
            diverged: self.diverged.len(),
            new_nonfinite: names_where(tensors, has_more_nonfinite),
            stalled: names_where(tensors, |tensor| self.has_stalled(tensor)),
            gate: gate_against_first.or(gate_against_previous),
        });
        self.moving = HashSet::from_iter(names_where(tensors, TensorDiff::moved));
        self.previous = Some(current);
        Ok(())
    }

    /// Without a gate, nothing else would say that a checkpoint is malformed.
    fn warn_of_faults(&mut self, report: &Report) {
        if self.has_gate() {
            return;
        }
        let mut faults = Vec::new();
        if self.steps.is_empty() {
            faults.extend(&report.diff.before.malformed);
        }
        faults.extend(&report.diff.after.malformed);
        for fault in faults {
            self.warnings.push(format!("malformed: {}", escape(fault)));
        }
    }

    fn has_gate(&self) -> bool {
        self.options.always_gate || self.options.common.policy.is_custom()
    }

    /// Takes in one comparison of the current step. Returns its verdict, if that is the step's gate.
    fn record(&mut self, reference: Reference, report: &Report) -> Option<Verdict> {
        let step = self.steps.len();
        self.families
            .record(step, reference, &report.diff, &self.diverged);
        self.layers
            .record(step, reference, &report.diff, &self.diverged);

        let gated = if self.options.against_first {
            Reference::First
        } else {
            Reference::Previous
        };
        if reference != gated || !self.has_gate() {
            return None;
        }
        // Every step has the same policy, and would repeat them.
        if step == 0 {
            self.warnings.extend_from_slice(&report.gate.warnings);
        }
        if !report.gate.passed && self.failure.is_none() {
            self.failure = Some(Box::new(only_violators(report)));
        }
        Some(report.gate.clone())
    }

    /// A tensor with NaN in it stands still because it has diverged, which is said already.
    fn has_stalled(&self, tensor: &TensorDiff) -> bool {
        tensor.status == Status::Unchanged
            && self.moving.contains(&tensor.name)
            && nan_count(tensor.after.as_ref()) == 0
    }

    fn finish(mut self) -> Series {
        let mut sources = vec![self.first.source()];
        sources.extend(self.steps.iter().map(|step| step.source.as_str()));
        self.warnings.extend(sources::order_warning(&sources));

        let mut notes = self.notes.finish();
        if self.steps.iter().any(Step::has_estimates) {
            notes.push(ESTIMATES.to_owned());
        }
        if self.with_nan_at_first > 0 {
            let tensors = plural(self.with_nan_at_first, "tensor");
            notes.push(format!(
                "the first checkpoint already has NaN, in {tensors}"
            ));
        }
        if !self.moving_integers.is_empty() {
            let tensors = plural(self.moving_integers.len(), "integer tensor");
            notes.push(format!("{tensors} changed, and no drift counts integers: compare two checkpoints to see how"));
        }

        let earliest = |happened: fn(&Step) -> bool| {
            let step = self.steps.iter().find(|step| happened(step))?;
            Some(step.source.clone())
        };
        Series {
            schema: SeriesSchema::V1,
            first: self.first.source().to_owned(),
            first_failure: earliest(|step| step.gate.as_ref().is_some_and(|gate| !gate.passed)),
            first_nonfinite: earliest(|step| !step.new_nonfinite.is_empty()),
            first_stalled: earliest(|step| !step.stalled.is_empty()),
            steps: self.steps,
            families: self.families.finish(),
            layers: self.layers.finish(),
            warnings: self.warnings,
            notes,
            failure: self.failure,
        }
    }
}

fn names_where(tensors: &[TensorDiff], holds: impl Fn(&TensorDiff) -> bool) -> Vec<String> {
    tensors
        .iter()
        .filter(|tensor| holds(tensor))
        .map(|tensor| tensor.name.clone())
        .collect()
}

/// Packed weights, say. A step counter is a single integer.
fn is_moving_integer_array(tensor: &TensorDiff) -> bool {
    let is_array = tensor
        .after
        .as_ref()
        .is_some_and(|side| side.elements() > 1);
    is_array && tensor.is_integer() && tensor.moved()
}

/// A report with only the tensors that failed.
fn only_violators(report: &Report) -> Report {
    let violations = report.gate.violations.iter();
    let failed: HashSet<&String> = violations
        .filter_map(|violation| violation.tensor.as_ref())
        .collect();
    let mut kept = report.clone();
    kept.diff
        .tensors
        .retain(|tensor| failed.contains(&tensor.name));
    kept.diff.tensors.shrink_to_fit();
    kept
}
