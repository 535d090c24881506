//! The view of one comparison, which the text, Markdown and HTML reports all lay out.

use foldhash::HashSet;

use super::changed::{ChangedRow, changed_rows};
use super::failed::FailedTensors;
use super::findings::{FindingRow, finding_rows};
use super::inputs::{InputRow, shorten_hub_paths};
use super::metadata::{KeyChange, key_changes};
use super::section::{Entry, Section};
use super::structure::{Structure, unchanged_rows};
use super::tally::Tally;
use super::verdict::{self, VerdictView};
use super::violations::{ViolationRow, violation_rows};
use crate::policy::Kind;
use crate::render::style::{Detail, Style};
use crate::result::{Report, Violation};
use crate::text::{escape, plural};

/// The 50 lines of a tall terminal, less those that every screen has: the inputs, the titles, the
/// gaps and the verdict, and a few rows that wrap.
const LINES_FOR_ROWS: usize = 33;
/// A finding's message, and its tensors, which wrap as a rule.
const LINES_PER_FINDING: usize = 3;

/// A report, as people read it.
///
/// The fields are what every output shows. The violations are behind a method, because a screen
/// without gate flags lists few of them, and there can be one for every tensor.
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
    pub verdict: VerdictView,
    pub failed: FailedTensors<'a>,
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
        let structure = Structure::new(diff, detail);
        let changed = changed_rows(diff, style);
        let unchanged = unchanged_rows(diff, detail);
        let findings = finding_rows(&diff.findings, detail);
        // Metadata matters least, and so gets the lines that are left.
        let lines_of_tensors = structure.rows().count() + changed.rows.len() + unchanged.rows.len();
        let lines_used = lines_of_tensors + findings.rows.len() * LINES_PER_FINDING;
        let metadata = key_changes(
            &diff.metadata,
            detail,
            LINES_FOR_ROWS.saturating_sub(lines_used),
        );
        let failed = FailedTensors::of(&report.gate);
        Self {
            report,
            before: InputRow::new(&diff.before),
            after: InputRow::new(&diff.after),
            structure,
            changed,
            unchanged,
            metadata,
            findings,
            tally,
            verdict: VerdictView::new(report, &failed),
            failed,
            detail,
        }
    }

    /// Whether the policy asked for anything but plain equality.
    pub fn is_gated(&self) -> bool {
        verdict::is_gated(&self.report.gate)
    }

    /// The violations that the other sections do not already show.
    pub fn violations_to_list(&self) -> Vec<ViolationRow> {
        // Under plain equality the other sections are the tensors' differences.
        let violations = self.report.gate.violations.iter();
        let listed: Vec<&Violation> = violations
            .filter(|violation| self.is_gated() || !is_difference_of_tensor(violation))
            .collect();
        violation_rows(&listed, &self.report.diff, self.detail)
    }

    /// The faults of a malformed checkpoint that are not among the violations, each once.
    pub fn allowed_faults(&self) -> Vec<String> {
        let diff = &self.report.diff;
        let mut listed = HashSet::default();
        for violation in &self.report.gate.violations {
            if violation.rule == Kind::Malformed.name() {
                listed.extend(violation.detail.as_deref());
            }
        }
        let mut faults = Vec::new();
        for fault in diff.before.malformed.iter().chain(&diff.after.malformed) {
            if listed.insert(fault) {
                faults.push(escape(&shorten_hub_paths(fault)).into_owned());
            }
        }
        faults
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

fn is_difference_of_tensor(violation: &Violation) -> bool {
    let is_kind = violation.rule.parse::<Kind>().is_ok();
    violation.tensor.is_some() && violation.detail.is_none() && is_kind
}
