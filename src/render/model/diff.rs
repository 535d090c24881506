//! The view of one comparison, which the text, Markdown and HTML reports all lay out.

use foldhash::HashSet;

use super::changed::{ChangedRow, changed_rows};
use super::findings::{FindingRow, finding_rows};
use super::inputs::{InputRow, shorten_hub_paths};
use super::metadata::{KeyChange, key_changes};
use super::section::{Entry, Section};
use super::structure::{Structure, unchanged_rows};
use super::tally::Tally;
use super::violations::{ViolationRow, violation_rows};
use crate::render::style::{Detail, Style};
use crate::result::Report;
use crate::text::{escape, plural};

/// A report, as people read it.
///
/// The fields are what every output shows. The verdict's parts are methods, because a screen
/// without gate flags shows none of them, and there can be a violation for every tensor.
pub struct DiffView<'a> {
    pub report: &'a Report,
    pub before: InputRow,
    pub after: InputRow,
    pub structure: Structure,
    pub changed: Section<ChangedRow<'a>>,
    pub unchanged: Section<Entry>,
    pub metadata: Section<KeyChange>,
    pub findings: Section<FindingRow>,
    pub tally: Tally,
    detail: Detail,
}

impl<'a> DiffView<'a> {
    pub fn new(report: &'a Report, style: &Style) -> Self {
        let diff = &report.diff;
        let detail = style.detail();
        let tally = if diff.structure_only {
            Tally::of_structure(&diff.summary)
        } else {
            Tally::of_values(&diff.summary)
        };
        Self {
            report,
            before: InputRow::new(&diff.before),
            after: InputRow::new(&diff.after),
            structure: Structure::new(diff, detail),
            changed: changed_rows(diff, style),
            unchanged: unchanged_rows(diff, detail),
            metadata: key_changes(&diff.metadata, detail),
            findings: finding_rows(&diff.findings, detail),
            tally,
            detail,
        }
    }

    /// Whether the policy asked for anything but plain equality.
    pub fn is_gated(&self) -> bool {
        self.report.gate.custom
    }

    /// "FAIL: 3 violations in 2 of 272 tensors".
    pub fn headline(&self) -> String {
        let violations = &self.report.gate.violations;
        let total = plural(self.report.diff.tensors.len(), "tensor");
        if violations.is_empty() {
            return if self.report.diff.structure_only {
                format!("PASS: the structure of {total} checked, no values")
            } else {
                format!("PASS: {total} checked")
            };
        }
        let count = plural(violations.len(), "violation");
        match self.failed_tensors().len() {
            0 => format!("FAIL: {count}"),
            failed => format!("FAIL: {count} in {failed} of {total}"),
        }
    }

    /// The names of the tensors that broke any rule.
    pub fn failed_tensors(&self) -> HashSet<&'a str> {
        let violations = self.report.gate.violations.iter();
        violations
            .filter_map(|violation| violation.tensor.as_deref())
            .collect()
    }

    /// The violations that the other sections do not already show.
    pub fn violations_to_list(&self) -> Vec<ViolationRow> {
        let mut rows = violation_rows(self.report, self.detail);
        // Under plain equality the other sections are the tensors' violations.
        if !self.is_gated() {
            rows.retain(|row| row.family.is_none());
        }
        rows
    }

    /// "frozen *.norm.* matched 61 tensors", for each pattern of the policy.
    pub fn pattern_counts(&self) -> impl Iterator<Item = String> {
        self.report.gate.patterns.iter().map(|matched| {
            let tensors = plural(matched.tensors, "tensor");
            let line = format!("{} {} matched {tensors}", matched.option, matched.pattern);
            escape(&line).into_owned()
        })
    }

    /// The gate's warnings and the diff's notes, for a report that is read without stderr beside it.
    pub fn warnings_and_notes(&self) -> impl Iterator<Item = String> {
        let warnings = self.report.gate.warnings.iter();
        warnings
            .chain(&self.report.diff.notes)
            .map(|note| escape(&shorten_hub_paths(note)).into_owned())
    }
}
