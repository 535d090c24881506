//! JUnit XML: a test case for each tensor and one for the files, with one failure if it broke
//! any rule. Tensors that do not fit are counted in a case of their own.

use std::io::{self, Write};

use foldhash::HashMap;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::model::violation_text;
use crate::result::{Diff, Report, Status, TensorDiff, Violation};
use crate::text::{abridge, escape, plural};

/// Services that take these files refuse one of 10 MB. The rest is room for the files' case and the notes.
const TENSORS_BYTES: usize = 7_000_000;
/// How many violations one failure lists, and how much of each line and of the title is kept. The
/// files' case then takes at most 2 MB, and the notes 1 MB.
const MAX_LINES: usize = 100;
const MAX_LINE_CHARS: usize = 1500;

/// The tags, attributes and indentation of a case, and those of its failure, rounded up.
const CASE_BYTES: usize = 80;
const FAILURE_BYTES: usize = 60;
/// The longest that XML writes one byte: `&quot;`.
const ENTITY_BYTES: usize = 6;

const TENSORS_CLASS: &str = "stdiff.tensors";

/// A test case, before it is XML.
struct Case {
    name: String,
    failure: Option<Failure>,
    /// Why a tensor that passes was not compared.
    skipped: Option<String>,
}

struct Failure {
    /// The first violation's.
    rule: String,
    lines: Vec<String>,
}

pub(super) fn write(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let mut junit = quick_junit::Report::new("stdiff");
    junit.add_test_suite(suite(report));
    // Written whole, so that a closed pipe comes back as itself and not wrapped in an XML error.
    let xml = junit.to_string().map_err(io::Error::other)?;
    out.write_all(xml.as_bytes())
}

fn suite(report: &Report) -> TestSuite {
    let diff = &report.diff;
    let names = diff.tensors.iter().map(|tensor| tensor.name.as_str());
    let mut of_tensors: HashMap<&str, Vec<&Violation>> =
        names.map(|name| (name, Vec::new())).collect();
    let mut of_files = Vec::new();
    for violation in &report.gate.violations {
        let name = violation.tensor.as_deref();
        match name.and_then(|name| of_tensors.get_mut(name)) {
            Some(violations) => violations.push(violation),
            None => of_files.push(violation),
        }
    }

    let title = format!("stdiff {} {}", diff.before.source, diff.after.source);
    let mut suite = TestSuite::new(&*abridge(&escape(&title), MAX_LINE_CHARS));
    for case in tensor_cases(diff, &of_tensors) {
        suite.add_test_case(case.in_class(TENSORS_CLASS));
    }
    let files = Case {
        name: "headers and metadata".into(),
        failure: Failure::of(&of_files, violation_text::of_fields),
        skipped: None,
    };
    suite.add_test_case(files.in_class("stdiff.files"));
    if !diff.notes.is_empty() {
        let notes = diff.notes.iter().take(MAX_LINES);
        let notes: Vec<String> = notes.map(|note| inert_line(note)).collect();
        suite.set_system_out(notes.join("\n"));
    }
    suite
}

/// The failing tensors and then the passing ones, for as long as there is room.
fn tensor_cases(diff: &Diff, violations: &HashMap<&str, Vec<&Violation>>) -> Vec<Case> {
    let tensors = &diff.tensors;
    let violations_of = |tensor: &TensorDiff| &violations[tensor.name.as_str()];
    let case_of = |tensor: &TensorDiff| Case {
        name: escape(&tensor.name).into_owned(),
        failure: Failure::of(violations_of(tensor), |violation| {
            violation_text::of_tensor(violation, tensor)
        }),
        skipped: why_skipped(diff, tensor),
    };
    let (passing, failing): (Vec<_>, Vec<_>) = tensors
        .iter()
        .partition(|tensor| violations_of(tensor).is_empty());

    let mut room = TENSORS_BYTES;
    let mut cases = Vec::new();
    for &tensor in failing.iter().chain(&passing) {
        let case = case_of(tensor);
        let Some(left) = room.checked_sub(case.most_bytes()) else {
            break;
        };
        room = left;
        cases.push(case);
    }

    let failing_left_out = failing.len().saturating_sub(cases.len());
    let passing_left_out = tensors.len() - cases.len() - failing_left_out;
    if failing_left_out > 0 {
        cases.push(Case {
            name: plural(failing_left_out, "more failing tensor"),
            failure: Some(Failure {
                rule: "left-out".into(),
                lines: vec!["the JSON report has them all".into()],
            }),
            skipped: None,
        });
    }
    if passing_left_out > 0 {
        cases.push(Case {
            name: plural(passing_left_out, "more passing tensor"),
            failure: None,
            skipped: None,
        });
    }
    cases
}

/// With `--structure-only`, a tensor that was not compared has had all the checks that were asked for.
fn why_skipped(diff: &Diff, tensor: &TensorDiff) -> Option<String> {
    if diff.structure_only || tensor.status != Status::NotCompared {
        return None;
    }
    Some(inert_line(tensor.reason.as_deref().unwrap_or_default()))
}

impl Failure {
    /// `None` if there are no violations.
    fn of(violations: &[&Violation], text_of: impl Fn(&Violation) -> String) -> Option<Self> {
        let rule = inert_line(&violations.first()?.rule);
        let mut lines = Vec::new();
        for violation in violations.iter().take(MAX_LINES) {
            lines.push(inert_line(&format!(
                "{}: {}",
                violation.rule,
                text_of(violation)
            )));
        }
        if violations.len() > MAX_LINES {
            lines.push(plural(violations.len() - MAX_LINES, "more violation"));
        }
        Some(Self { rule, lines })
    }
}

impl Case {
    /// No fewer than it takes in the file.
    fn most_bytes(&self) -> usize {
        let mut bytes = CASE_BYTES + xml_bytes(&self.name);
        if let Some(failure) = &self.failure {
            // The lines are both its message and its text.
            let lines = xml_bytes(&failure.lines.join("\n"));
            bytes += FAILURE_BYTES + xml_bytes(&failure.rule) + 2 * lines;
        } else if let Some(reason) = &self.skipped {
            bytes += FAILURE_BYTES + xml_bytes(reason);
        }
        bytes
    }

    fn in_class(self, class: &str) -> TestCase {
        let mut status = TestCaseStatus::success();
        if let Some(failure) = self.failure {
            status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status
                .set_type(failure.rule)
                .set_message(failure.lines.join("; "))
                .set_description(failure.lines.join("\n"));
        } else if let Some(reason) = self.skipped {
            status = TestCaseStatus::skipped();
            status.set_message(reason);
        }
        let mut case = TestCase::new(self.name, status);
        case.set_classname(class);
        case
    }
}

fn inert_line(text: &str) -> String {
    abridge(&escape(text), MAX_LINE_CHARS).into_owned()
}

fn xml_bytes(text: &str) -> usize {
    let entities = text.matches(['<', '>', '&', '"', '\'', '\n']).count();
    text.len() + entities * (ENTITY_BYTES - 1)
}
