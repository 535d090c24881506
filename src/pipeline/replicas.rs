//! Checks that the ranks which saved the same elements agree on them.
//!
//! The lowest rank's copy is the one that is compared. The others are loaded too, each by its rank, so
//! one that differs makes the checkpoint malformed.

use std::collections::BTreeSet;

use serde_json::json;

use super::content::Run;
use super::options::Options;
use crate::checkpoint::{Copies, Evidence, Origin, Replica};
use crate::error::Result;
use crate::names::natural;
use crate::result::{Diff, Finding};
use crate::text::some_of;
use crate::transform::Sides;
use crate::workers;

/// How many tensors or files a message names. The finding lists every tensor.
const MAX_NAMED: usize = 3;

/// The replicas of one checkpoint that differ.
pub(super) struct Disagreement {
    /// As one of the checkpoint's `malformed`.
    pub fault: String,
    pub finding: Finding,
}

/// Those of all the checkpoints of a comparison.
pub(super) struct Disagreements {
    /// A fault of the adapter or of the base counts as BEFORE's.
    before: Vec<Disagreement>,
    after: Option<Disagreement>,
}

impl Disagreements {
    pub fn find(inputs: &Sides, options: &Options) -> Result<Self> {
        let mut before = Vec::from_iter(check(inputs.before.origin(), options)?);
        if let Some(adapter) = &options.lora {
            before.extend(check(adapter.origin(), options)?);
        }
        if let Some(base) = &options.base {
            before.extend(check(base.origin(), options)?);
        }
        let after = check(inputs.after.origin(), options)?;
        Ok(Self { before, after })
    }

    pub fn add_to(self, diff: &mut Diff) {
        let mut findings = Vec::new();
        for disagreement in self.before {
            diff.before.malformed.push(disagreement.fault);
            findings.push(disagreement.finding);
        }
        if let Some(disagreement) = self.after {
            diff.after.malformed.push(disagreement.fault);
            findings.push(disagreement.finding);
        }
        // A checkpoint that is compared with itself has its finding on both sides.
        findings.dedup_by(|later, earlier| later.message == earlier.message);
        diff.findings.extend(findings);
    }
}

/// Reads every replica, unless the options ask for structure alone.
pub(super) fn check(origin: &Origin, options: &Options) -> Result<Option<Disagreement>> {
    check_some(origin, options, |_| true)
}

/// As [`check`], where there is no place for a finding.
pub(super) fn fault(origin: &Origin, options: &Options) -> Result<Option<String>> {
    Ok(check(origin, options)?.map(|disagreement| disagreement.fault))
}

/// As [`check`], for the tensors whose stored names are wanted.
pub(super) fn check_some(
    origin: &Origin,
    options: &Options,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Option<Disagreement>> {
    let mut replicas = Vec::from_iter(&origin.replicas);
    replicas.retain(|replica| is_wanted(&replica.tensor));
    if options.structure_only {
        replicas.retain(|replica| matches!(replica.evidence, Evidence::Headers));
    }
    for replica in &replicas {
        if let Evidence::Values(copies) = &replica.evidence
            && copies.are_equal.get().is_none()
        {
            copies.first.announce();
            copies.other.announce();
        }
    }
    let agreements = workers::map(options.thread_count(), &replicas, |replica| {
        options.check_cancelled()?;
        match &replica.evidence {
            Evidence::Headers => Ok(false),
            Evidence::Values(copies) => agree(copies),
        }
    })?;

    let mut differing = Vec::new();
    for (replica, agrees) in replicas.into_iter().zip(agreements) {
        if !agrees {
            differing.push(replica);
        }
    }
    if differing.is_empty() {
        return Ok(None);
    }
    Ok(Some(describe(&origin.source, &differing)))
}

fn agree(copies: &Copies) -> Result<bool> {
    if let Some(&are_equal) = copies.are_equal.get() {
        return Ok(are_equal);
    }
    let first = Run::first(&copies.first, copies.len);
    let are_equal = first.equals(Run::first(&copies.other, copies.len))?;
    Ok(*copies.are_equal.get_or_init(|| are_equal))
}

fn describe(source: &str, differing: &[&Replica]) -> Disagreement {
    let tensors = distinct(differing.iter().map(|replica| &*replica.tensor));
    let files = distinct(differing.iter().map(|replica| &*replica.file));
    let message = format!(
        "in {source}, ranks that should hold the same values do not, and the lowest rank's were compared: \
         the ranks fell out of step, or each kept its own statistics"
    );
    let detail = json!({"source": source, "files": files});
    let mut finding = Finding::new("replicas-differ", message, detail);
    for tensor in &tensors {
        finding = finding.about(tensor);
    }
    let fault = format!(
        "{source}: the ranks disagree on {}, in {}",
        some_of(&tensors, MAX_NAMED),
        some_of(&files, MAX_NAMED)
    );
    Disagreement { fault, finding }
}

/// In natural order.
fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut names = Vec::from_iter(BTreeSet::from_iter(names));
    names.sort_by(|first, second| natural(first, second));
    names
}
