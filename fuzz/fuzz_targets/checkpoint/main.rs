//! Any two files are refused or compared, and a pass is right.
//!
//! A file is known by its content, so the seeds choose the parser; see scripts/fuzz.sh.

#![no_main]

mod input;
mod naive;
mod oracle;

use std::num::NonZeroUsize;

use input::{Input, Side};
use libfuzzer_sys::fuzz_target;
use stdiff::{Format, Options, Report, Style};

const FORMATS: [Format; 5] = [
    Format::Text,
    Format::Json,
    Format::Markdown,
    Format::Junit,
    Format::Html,
];

fuzz_target!(|bytes: &[u8]| check(bytes));

fn check(bytes: &[u8]) {
    let Some(input) = Input::open(bytes) else {
        return;
    };
    let before = &input.before;
    let after = &input.after;

    let mut options = Options::default();
    options.threads = Some(NonZeroUsize::MIN);
    let Some(plain) = compare(before, after, &options) else {
        return;
    };
    if plain.gate.passed {
        oracle::check_same_statistics(before, after, &options);
    }
    if let Some(swapped) = compare(after, before, &options) {
        assert_eq!(
            plain.gate.passed, swapped.gate.passed,
            "equality depends on the order of the sides"
        );
    }

    options.explain = true;
    options.pictures = true;
    if let Some(explained) = compare(before, after, &options) {
        assert_eq!(
            plain.gate.passed, explained.gate.passed,
            "an explanation changed the verdict"
        );
        render(&explained);
    }

    if input.adapter.is_some() {
        options.lora = input.adapter.clone();
        if let Some(merged) = compare(before, after, &options) {
            render(&merged);
        }
    }
}

/// A report that the oracle has checked, or `None` if the comparison is refused.
fn compare(before: &Side, after: &Side, options: &Options) -> Option<Report> {
    let report = stdiff::compare(&before.checkpoint, &after.checkpoint, options).ok()?;
    oracle::check_statuses(&report);
    oracle::check_values(before, after, &report);
    Some(report)
}

fn render(report: &Report) {
    for format in FORMATS {
        let mut bytes = Vec::new();
        report
            .write(format, &Style::default(), &mut bytes)
            .expect("a vector takes anything");
        let text = String::from_utf8(bytes).expect("a report is UTF-8");
        if format == Format::Json {
            let stored = Report::from_json(&text).expect("a report can be read back");
            assert_eq!(stored.gate.passed, report.gate.passed);
        }
    }
}
