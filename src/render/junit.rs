//! JUnit XML: a test case for each tensor and one for the files, with one failure if it broke
//! any rule.

use std::io::{self, Write};

use foldhash::HashMap;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::model::violation_text;
use crate::result::{Report, TensorDiff, Violation};
use crate::text::escape;

pub(super) fn write(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let mut junit = quick_junit::Report::new("stdiff");
    junit.add_test_suite(suite(report));
    // Written whole, so that a closed pipe comes back as itself and not wrapped in an XML error.
    let xml = junit.to_string().map_err(io::Error::other)?;
    out.write_all(xml.as_bytes())
}

fn suite(report: &Report) -> TestSuite {
    let mut of_tensors = HashMap::<&str, Vec<&Violation>>::default();
    let mut of_files = Vec::new();
    for violation in &report.gate.violations {
        match &violation.tensor {
            Some(name) => of_tensors.entry(name).or_default().push(violation),
            None => of_files.push(violation),
        }
    }

    let diff = &report.diff;
    let title = format!("stdiff {} {}", diff.before.source, diff.after.source);
    let mut suite = TestSuite::new(&*escape(&title));
    for tensor in &diff.tensors {
        let violations = of_tensors.get(&*tensor.name).map_or(&[][..], Vec::as_slice);
        suite.add_test_case(tensor_case(tensor, violations));
    }
    suite.add_test_case(files_case(&of_files));
    suite
}

fn tensor_case(tensor: &TensorDiff, violations: &[&Violation]) -> TestCase {
    let status = status(violations, |violation| {
        violation_text::of_tensor(violation, tensor)
    });
    let mut case = TestCase::new(&*escape(&tensor.name), status);
    case.set_classname("stdiff.tensors");
    case
}

fn files_case(violations: &[&Violation]) -> TestCase {
    let status = status(violations, violation_text::of_file);
    let mut case = TestCase::new("headers and metadata", status);
    case.set_classname("stdiff.files");
    case
}

/// Success, or one failure that lists all the violations and has the first one's rule as its type.
fn status(violations: &[&Violation], text_of: impl Fn(&Violation) -> String) -> TestCaseStatus {
    let Some(first) = violations.first() else {
        return TestCaseStatus::success();
    };
    let lines: Vec<String> = violations
        .iter()
        .map(|violation| format!("{}: {}", violation.rule, text_of(violation)))
        .collect();
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
    status
        .set_type(&*first.rule)
        .set_message(lines.join("; "))
        .set_description(lines.join("\n"));
    status
}
