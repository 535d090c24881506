//! The main job: two checkpoints in, a report out.

use std::collections::BTreeMap;

use super::align::Alignment;
use super::explain::{self, Explanation};
use super::measure::{self, Executor, Measured};
use super::options::Options;
use super::replicas::Disagreements;
use super::whole::{self, OtherFiles};
use super::{
    align, gate, listing, metadata, needs_elements, prefix_hint, rematch, select, structure,
    summary, ties, unlisted,
};
use crate::checkpoint::{Checkpoint, Origin};
use crate::error::Result;
use crate::policy::Policy;
use crate::result::{AppliedMap, Diff, MeasuredAs, RenameRule, RenamedBy, Report};
use crate::text::{plural, some_of};
use crate::transform::{self, Sides, Transformed};

/// How many of the tensors that have no base a note names. The JSON report marks each of them.
const MAX_NAMED_WEIGHTS: usize = 4;

/// The note on a report in which some drift is estimated.
pub(super) const ESTIMATES: &str =
    "against a fingerprint, drift is an estimate, within about a fifth; what changed is exact";

/// Compares two checkpoints, and judges the result by the options' policy.
///
/// Differences are no error: they are in the report, and [`Verdict::passed`](crate::Verdict::passed)
/// says whether they pass.
///
/// # Errors
/// If there can be no verdict: an input cannot be read or changes meanwhile, or the policy is
/// invalid or would check nothing.
pub fn compare(before: &Checkpoint, after: &Checkpoint, options: &Options) -> Result<Report> {
    run(before, after, options, None)
}

/// As [`compare`], with the values read by an executor's workers, each of which calls [`measure_part`].
/// The report is the same.
///
/// What takes a second look at some tensors stays with the caller: the causes of
/// [`explain`](Options::explain), renames by content, ties, replicas and [`whole`](Options::whole).
///
/// # Errors
/// As [`compare`], and if a worker fails.
pub fn compare_in_parts(
    before: &Checkpoint,
    after: &Checkpoint,
    options: &Options,
    executor: &dyn Executor,
) -> Result<Report> {
    run(before, after, options, Some(executor))
}

/// Reads one part of a [`compare_in_parts`], and returns its sums. The checkpoints and the options are
/// the worker's own, opened from the same sources.
///
/// # Errors
/// If they are not as the comparison found them, or cannot be read.
pub fn measure_part(
    before: &Checkpoint,
    after: &Checkpoint,
    options: &Options,
    part: &[u8],
) -> Result<Vec<u8>> {
    let inputs = checked_inputs(before, after, options)?;
    let aligned = Aligned::new(&inputs, options)?;
    let sides = &aligned.transformed.sides;
    let selection = select::select(sides, &aligned.alignment.pairings, &aligned.options)?;
    let structures = structure::diff(
        sides.before.catalog(),
        sides.after.catalog(),
        selection.to_read,
    );
    let sums = measure::measure_part(sides, &structures, &aligned.options, part)?;
    verify_unchanged(&inputs, options)?;
    Ok(sums)
}

fn run(
    before: &Checkpoint,
    after: &Checkpoint,
    options: &Options,
    executor: Option<&dyn Executor>,
) -> Result<Report> {
    let inputs = checked_inputs(before, after, options)?;
    let folders = whole::list(&inputs, options)?;
    let Aligned {
        transformed,
        alignment,
        options,
    } = Aligned::new(&inputs, options)?;
    let sides = &transformed.sides;
    let options = &options;
    let policy = &options.policy;

    let selection = select::select(sides, &alignment.pairings, options)?;
    let structures = structure::diff(
        sides.before.catalog(),
        sides.after.catalog(),
        selection.to_read,
    );
    let measured = measure::measure_by(sides, &structures, options, executor)?;
    drop(structures);
    let measured = rematch::pair_by_content(sides, measured, options)?;

    let listing = listing::list(measured, selection.unread, policy)?;
    let unlisted_renames =
        unlisted::renames(sides, &alignment.pairings, &listing.tensors, options)?;
    let listed = ties::mark(listing.tensors, options)?;
    let explanation = explain::explain(&listed, sides, options)?;
    let disagreements = Disagreements::find(&inputs, options)?;
    let other_files = match folders {
        Some(folders) => Some(folders.compare(options, compare)?),
        None => None,
    };
    verify_unchanged(&inputs, options)?;

    let outcome = Outcome {
        transformed: &transformed,
        inferred_renames: alignment.rules,
        ignored: listing.ignored,
        listed,
        explanation,
        disagreements,
        other_files,
    };
    let diff = outcome.into_diff(&inputs, options);
    let verdict = gate::judge(&diff, &unlisted_renames, policy, listing.patterns);
    Ok(Report::new(diff, verdict))
}

fn checked_inputs(before: &Checkpoint, after: &Checkpoint, options: &Options) -> Result<Sides> {
    options.validate()?;
    let inputs = Sides {
        before: before.clone(),
        after: after.clone(),
    };
    needs_elements::check(&inputs, options)?;
    Ok(inputs)
}

/// Both sides as they are to be compared, with their tensors paired.
struct Aligned {
    transformed: Transformed,
    alignment: Alignment,
    /// As the inputs have amended them.
    options: Options,
}

impl Aligned {
    fn new(inputs: &Sides, options: &Options) -> Result<Self> {
        let options = whole::with_header_configs(options, inputs);
        let transformed = transform::apply(inputs, options.transforms())?;
        let sides = &transformed.sides;
        let before = sides.before.catalog();
        let after = sides.after.catalog();
        let alignment = align::align(before, after, options.inference());
        let options = select::reach_leftovers(&options, sides, &alignment)?.into_owned();
        Ok(Self {
            transformed,
            alignment,
            options,
        })
    }
}

/// Fails if an input changed while it was read: the figures would be of no one checkpoint.
pub(super) fn verify_unchanged(inputs: &Sides, options: &Options) -> Result<()> {
    inputs.before.verify()?;
    inputs.after.verify()?;
    if let Some(adapter) = &options.lora {
        adapter.verify()?;
    }
    if let Some(base) = &options.base {
        base.verify()?;
    }
    Ok(())
}

/// What the stages found.
struct Outcome<'a> {
    transformed: &'a Transformed,
    inferred_renames: Vec<RenameRule>,
    listed: Vec<Measured<'a>>,
    /// How many tensors were filtered out.
    ignored: usize,
    explanation: Explanation,
    disagreements: Disagreements,
    /// `None` without `--whole`.
    other_files: Option<OtherFiles>,
}

impl Outcome<'_> {
    fn into_diff(self, inputs: &Sides, options: &Options) -> Diff {
        let mut renames = user_renames(&options.policy, self.transformed);
        renames.extend(self.inferred_renames);
        let before = inputs.before.origin();
        let after = inputs.after.origin();

        let mut notes = notes_on(before, options);
        let mut notes_on_after = notes_on(after, options);
        notes_on_after.retain(|note| !before.notes.contains(note));
        notes.extend(notes_on_after);
        if let Some(adapter) = &options.lora {
            notes.extend_from_slice(&adapter.origin().notes);
        }
        notes.extend_from_slice(&self.transformed.notes);
        for unused in renames.iter().filter(|rename| rename.tensors == 0) {
            notes.push(format!("--rename {} matches no name", unused.rule));
        }
        notes.extend(notes_on_updates(&self.listed, options));
        let is_estimated =
            |tensor: &Measured| tensor.diff.estimate.is_some() && tensor.diff.moved();
        if self.listed.iter().any(is_estimated) {
            notes.push(ESTIMATES.to_owned());
        }
        notes.extend(self.explanation.notes);
        notes.extend(prefix_hint::notes(inputs, &options.policy));

        let summary = summary::summarize(&self.listed, self.ignored, options);
        // Collected, the entries take over the memory of the measured tensors, which are larger.
        let mut tensors = Vec::from_iter(self.listed.into_iter().map(|tensor| tensor.diff));
        tensors.shrink_to_fit();
        let mut diff = Diff {
            before: summary::input(&inputs.before),
            after: summary::input(&inputs.after),
            structure_only: options.structure_only,
            summary,
            tensors,
            renames,
            maps: applied_maps(&options.policy, self.transformed),
            metadata: metadata::changes(before, after),
            other_files: None,
            differing_files: BTreeMap::new(),
            findings: self.explanation.findings,
            notes,
        };
        diff.before
            .malformed
            .extend(faults_of_extra_inputs(options));
        self.disagreements.add_to(&mut diff);
        if let Some(files) = self.other_files {
            diff.other_files = Some(files.compared);
            diff.differing_files = files.differing;
            diff.notes.extend(files.note);
        }
        diff
    }
}

/// Why loaders would reject the adapter or the base. Each fault names its file.
fn faults_of_extra_inputs(options: &Options) -> Vec<String> {
    let mut faults = Vec::new();
    if let Some(adapter) = &options.lora {
        faults.extend_from_slice(&adapter.origin().malformed);
    }
    if let Some(base) = &options.base {
        faults.extend_from_slice(&base.origin().malformed);
    }
    faults
}

/// With `--whole` no weight file is passed over, whatever opening the checkpoint left unread.
fn notes_on(origin: &Origin, options: &Options) -> Vec<String> {
    let mut notes = origin.notes.clone();
    if options.whole {
        notes.retain(|note| !origin.passed_over.contains(note));
    }
    notes
}

/// Says that the figures are of updates, and names the pairs whose figures are not.
pub(super) fn notes_on_updates(listed: &[Measured], options: &Options) -> Vec<String> {
    let mut notes = Vec::new();
    match &options.base {
        Some(base) => {
            notes.push(format!(
                "figures are of each side minus \"{}\"",
                base.source()
            ));
            notes.extend_from_slice(&base.origin().notes);
        }
        None if options.updates => notes.push("figures are of each adapter's ΔW".to_owned()),
        None => return notes,
    }
    let mut weights = Vec::new();
    for tensor in listed {
        if tensor.is_pair() && tensor.diff.measured_as == Some(MeasuredAs::Weight) {
            weights.push(tensor.diff.name.as_str());
        }
    }
    if !weights.is_empty() {
        let count = plural(weights.len(), "tensor");
        let names = some_of(&weights, MAX_NAMED_WEIGHTS);
        notes.push(format!(
            "{count} compared as stored, with no base to subtract: {names}"
        ));
    }
    notes
}

fn user_renames(policy: &Policy, transformed: &Transformed) -> Vec<RenameRule> {
    let counted = policy.renames.iter().zip(&transformed.names_rewritten);
    counted
        .map(|(rename, &tensors)| RenameRule {
            rule: rename.to_string(),
            tensors,
            by: RenamedBy::User,
        })
        .collect()
}

fn applied_maps(policy: &Policy, transformed: &Transformed) -> Vec<AppliedMap> {
    let counted = policy.maps.iter().zip(&transformed.tensors_mapped);
    counted
        .map(|(map, &tensors)| AppliedMap {
            from: map.from.clone(),
            to: map.to.clone(),
            steps: map.steps(),
            tensors,
        })
        .collect()
}
