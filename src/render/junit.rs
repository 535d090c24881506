//! JUnit XML: a test case for each tensor and one for the files, with one failure if it broke any rule.

use std::io::{self, Write};

use foldhash::HashMap;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::model::breach_text;
use crate::result::{Report, TensorDiff, Violation};
use crate::text::escape;

pub(super) fn write(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let mut by_tensor = HashMap::<Option<&str>, Vec<&Violation>>::default();
    report.gate.violations.iter().for_each(|violation| {
        by_tensor
            .entry(violation.tensor.as_deref())
            .or_default()
            .push(violation)
    });
    let case = |tensor: Option<&TensorDiff>| {
        let name = tensor.map(|tensor| &*tensor.name);
        let mut status = TestCaseStatus::success();
        if let Some(violations) = by_tensor.get(&name) {
            let lines: Vec<_> = violations
                .iter()
                .map(|violation| format!("{}: {}", violation.rule, breach_text(violation, tensor)))
                .collect();
            status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status
                .set_type(&*violations[0].rule)
                .set_message(lines.join("; "))
                .set_description(lines.join("\n"));
        }
        let mut case = TestCase::new(&*escape(name.unwrap_or("headers and metadata")), status);
        case.set_classname(if tensor.is_some() {
            "stdiff.tensors"
        } else {
            "stdiff.files"
        });
        case
    };
    let mut suite = TestSuite::new(&*escape(&format!(
        "stdiff {} {}",
        report.diff.before.source, report.diff.after.source
    )));
    suite.add_test_cases(report.diff.tensors.iter().map(Some).chain([None]).map(case));
    let mut junit = quick_junit::Report::new("stdiff");
    junit.add_test_suite(suite);
    // Written whole, so that a closed pipe comes back as itself and not wrapped in an XML error.
    out.write_all(junit.to_string().map_err(io::Error::other)?.as_bytes())
}
