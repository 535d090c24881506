//! What the text and Markdown reports show: folded, ranked and counted, with every text made inert.

mod drift;
mod findings;
mod metadata;
pub mod numbers;
pub mod series;
mod structure;
mod subtree;
mod verdict;

pub use drift::{Drift, Level};
pub use findings::findings;
pub use metadata::{KeyChange, key_changes};
pub use verdict::{Breach, breach_text, breaches, headline, pattern_counts};

use super::Style;
use crate::catalog::Dtype;
use crate::names::{Family, fold};
use crate::result::{Diff, Report, Side, Status, Summary, TensorDiff};

/// Rows that are shown, and a count of the tensors in those that are not.
pub struct Section<T> {
    pub rows: Vec<T>,
    pub hidden: usize,
}

impl<T> Section<T> {
    fn capped(mut rows: Vec<T>, most: usize, count: impl Fn(&T) -> usize) -> Self {
        let hidden = rows
            .drain(most.min(rows.len())..)
            .map(|row| count(&row))
            .sum();
        Self { rows, hidden }
    }
}

/// A family or a subtree, and what is to be said of it.
pub struct Entry {
    pub sign: char,
    pub name: String,
    pub note: String,
    pub tensors: usize,
}

pub struct Overview<'a> {
    /// Each kind of structural change, under its name.
    pub structure: Vec<(&'static str, Section<Entry>)>,
    pub changed: Section<Drift<'a>>,
    pub unchanged: Section<Entry>,
}

impl<'a> Overview<'a> {
    pub fn new(report: &'a Report, style: &Style) -> Self {
        let diff = &report.diff;
        Self {
            structure: structure::changes(diff, style),
            changed: drift::ranked(diff, style),
            unchanged: structure::unchanged(diff, style),
        }
    }
}

/// What has to agree for tensors to fold.
type Likeness<'a> = (Status, [Option<(&'a Dtype, &'a [u64])>; 2]);

fn likeness(tensor: &TensorDiff) -> Likeness<'_> {
    (
        tensor.status,
        [&tensor.before, &tensor.after].map(|side| {
            side.as_ref()
                .map(|side: &Side| (&side.dtype, &side.shape[..]))
        }),
    )
}

/// The families of the `chosen` tensors; each alone, if `unfolded`.
pub fn families<'a>(
    diff: &'a Diff,
    chosen: impl Iterator<Item = usize>,
    unfolded: bool,
) -> Vec<Family<'a>> {
    let tensors = chosen.map(|at| (at, &diff.tensors[at]));
    match unfolded {
        true => tensors
            .map(|(at, tensor)| Family::single(at, &tensor.name))
            .collect(),
        false => fold(tensors.map(|(at, tensor)| {
            (
                at,
                &*tensor.name,
                (likeness(tensor), tensor.reason.as_deref()),
            )
        })),
    }
}

fn select(diff: &Diff, keep: impl Fn(&TensorDiff) -> bool) -> impl Iterator<Item = usize> {
    (0..diff.tensors.len()).filter(move |&at| keep(&diff.tensors[at]))
}

/// "BF16 → Q4_K", for a retyped tensor.
fn retyping(tensor: &TensorDiff) -> Option<String> {
    let (before, after) = tensor.sides().filter(|_| tensor.is_retyped())?;
    Some(
        crate::text::escape(&format!(
            "{:.40} → {:.40}",
            before.dtype.name(),
            after.dtype.name()
        ))
        .into_owned(),
    )
}

/// The counts that are not zero, and the overall figures.
pub fn tally(summary: &Summary, structure_only: bool) -> String {
    let counts = [
        (summary.changed, "changed", !structure_only),
        (summary.unchanged, "unchanged", !structure_only),
        (
            summary.not_compared,
            if structure_only {
                "same shape (values not read)"
            } else {
                "not compared"
            },
            structure_only,
        ),
        (summary.added, "added", false),
        (summary.removed, "removed", false),
        (summary.reshaped, "reshaped", false),
        (summary.retyped, "retyped", false),
        (summary.renamed, "renamed", false),
        (summary.nonfinite, "with NaN or infinity", false),
        (summary.ignored, "ignored", false),
    ];
    let shown = counts
        .iter()
        .filter(|(count, _, always)| *count > 0 || *always)
        .map(|(count, what, _)| format!("{count} {what}"));
    let counts = shown.collect::<Vec<_>>().join(", ");
    match summary.changed > 0 && summary.max_abs != Some(0.0) {
        true => format!(
            "{counts} · overall drift {} · max |Δ| {}",
            numbers::percent(summary.rel_l2),
            numbers::figure(summary.max_abs)
        ),
        false => counts,
    }
}
