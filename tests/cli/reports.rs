//! What the JSON, Markdown, JUnit and HTML reports hold.

use serde_json::Value;
use stdiff::{Format, Policy, Report, Style};

use crate::support::{Model, Tensor, TestDir, assert_contains, assert_lacks, fixture_path};

/// A name that means something to Markdown, HTML, XML, a terminal, and the log of a CI job.
const HOSTILE_NAME: &str = "a|b`</script><img src=x>]]>&\x1b[2J\n::error::x ##[error]@octocat";

const STORED_REPORT: &str = include_str!("../fixtures/stored/report-1.json");

/// Two models with many kinds of difference, and [`HOSTILE_NAME`] as a tensor and as metadata.
fn eventful_pair() -> TestDir {
    let before = Model::llama(2)
        .with("gone", Tensor::random(50, &[3]))
        .with("grown", Tensor::random(51, &[3]))
        .with(HOSTILE_NAME, Tensor::floats(&[1.0]))
        .with_metadata(HOSTILE_NAME, "```\n::stop");
    let after = before
        .clone()
        .tuned(0.1)
        .without("gone")
        .with("new", Tensor::floats(&[f32::NAN]))
        .with("grown", Tensor::random(51, &[4]))
        .with(HOSTILE_NAME, Tensor::floats(&[2.0]))
        .with_metadata(HOSTILE_NAME, HOSTILE_NAME);
    TestDir::with_models(&before, &after)
}

/// Sets of flags that between them leave the optional parts of a report empty and full.
const FLAG_SETS: [&str; 3] = [
    "",
    "--structure-only",
    "--explain --atol 1e-3 --rtol 0.01 --deny metadata --frozen *.norm.* --rename gone=new",
];

#[track_caller]
fn eventful_json(flags: &str) -> String {
    let outcome = eventful_pair().run(&format!("a b --format json {flags}"));
    outcome.assert_gate_failed().stdout
}

fn schema() -> String {
    TestDir::new().run("schema").assert_success().stdout
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

#[test]
fn the_published_schema_is_up_to_date() {
    assert_eq!(
        schema(),
        include_str!("../../docs/report.schema.json"),
        "run `stdiff schema > docs/report.schema.json`"
    );
}

#[test]
fn json_fits_its_schema() {
    let validator = jsonschema::validator_for(&parse(&schema())).unwrap();

    for flags in FLAG_SETS {
        let report = eventful_json(flags);
        if let Err(error) = validator.validate(&parse(&report)) {
            panic!("with {flags:?}: {error}");
        }

        // A schema that accepted anything would pass the check above.
        let altered = report.replace("\"passed\"", "\"fine\"");
        assert!(!validator.is_valid(&parse(&altered)), "with {flags:?}");
    }
}

#[test]
fn json_reads_back_whole() {
    for flags in FLAG_SETS {
        let written = eventful_json(flags);

        let report = Report::from_json(&written).unwrap();
        let mut rewritten = Vec::new();
        report
            .write(Format::Json, &Style::default(), &mut rewritten)
            .unwrap();

        let rewritten = String::from_utf8(rewritten).unwrap();
        assert_eq!(rewritten, written, "with {flags:?}");
    }
}

#[test]
fn a_stored_report_of_version_1_still_opens() {
    let report = Report::from_json(STORED_REPORT).unwrap();

    assert_eq!(report.diff.tensors.len(), 13);
    assert!(!report.gate.passed);
}

#[test]
fn a_stored_policy_of_version_1_still_opens() {
    let policy = Policy::from_file(fixture_path("stored/policy-1.toml")).unwrap();

    assert_eq!(policy.rules.len(), 2);
}

#[test]
fn a_status_of_a_later_release_loads_and_is_shown_as_not_compared() {
    let later = STORED_REPORT.replace(r#""status":"changed""#, r#""status":"estimated""#);
    let report = Report::from_json(&later).unwrap();

    let mut tensors = report.diff.tensors.iter();
    assert!(tensors.any(|tensor| tensor.status == stdiff::Status::Unknown));
    let mut text = Vec::new();
    report
        .write(stdiff::Format::Text, &stdiff::Style::default(), &mut text)
        .unwrap();
    let text = String::from_utf8(text).unwrap();
    assert!(text.lines().any(|line| line.starts_with("? ")), "{text}");
    assert!(!text.lines().any(|line| line.starts_with("~ ")), "{text}");
}

#[test]
fn a_report_of_a_later_version_is_refused() {
    let later = STORED_REPORT.replace("diff/1", "diff/2");

    assert!(Report::from_json(&later).is_err());
}

/// Writes each format as `r.EXTENSION`, under a gate that only [`HOSTILE_NAME`] fails.
const WRITE_EVERY_FORMAT: &str = "a b --atol 0.1 --allow added,removed,reshaped,nonfinite \
    -o r.json -o r.md -o r.xml -o r.html -o r.txt";

fn every_format() -> TestDir {
    let dir = eventful_pair();
    dir.run(WRITE_EVERY_FORMAT).assert_gate_failed();
    dir
}

#[test]
fn a_text_file_holds_the_screen() {
    let dir = eventful_pair();

    let screen = dir.run(WRITE_EVERY_FORMAT).assert_gate_failed().stdout;

    assert_eq!(dir.read("r.txt"), screen);
}

#[test]
fn no_format_lets_a_name_command_a_terminal_or_a_ci_log() {
    let dir = every_format();

    for file in ["r.txt", "r.json", "r.md", "r.xml", "r.html"] {
        let text = dir.read(file);
        assert!(!text.contains('\x1b'), "{file}");
        assert!(!text.contains("##["), "{file}");
        for line in text.lines() {
            assert!(!line.trim_start().starts_with("::"), "{file}: {line}");
        }
    }
}

#[test]
fn a_name_makes_no_tag_in_html_or_json() {
    let dir = every_format();

    assert_lacks(&dir.read("r.html"), "<img");
    assert_lacks(&dir.read("r.json"), "<");
}

#[test]
fn a_name_makes_no_tag_and_no_mention_in_markdown() {
    let markdown = every_format().read("r.md");

    let outside_fences: String = markdown.split("````").step_by(2).collect();
    assert_lacks(&outside_fences, "<img");
    assert_lacks(&outside_fences, "@octocat");
}

#[test]
fn a_name_survives_as_the_name_of_a_junit_test() {
    let xml = every_format().read("r.xml");

    let document = roxmltree::Document::parse(&xml).unwrap();
    let failures: Vec<_> = document
        .descendants()
        .filter(|node| node.has_tag_name("failure"))
        .collect();
    assert_eq!(failures.len(), 1, "{xml}");
    let test_case = failures[0].parent().unwrap();
    let name = test_case.attribute("name").unwrap();
    assert!(name.starts_with("a|b`</script>"), "{name}");
}

#[test]
fn markdown_fits_a_comment_however_many_tensors_fail() {
    const GITHUB_COMMENT_LIMIT: usize = 65_536;
    const TENSORS: usize = 4000;

    let mut before = Model::new();
    let mut after = Model::new();
    for index in 0..TENSORS {
        // Each of these characters takes more than one byte of the report.
        let name = format!("block_{index}_{}", "é|".repeat(30));
        before.insert(&name, Tensor::floats(&[1.0]));
        after.insert(&name, Tensor::floats(&[2.0]));
    }
    let dir = TestDir::with_models(&before, &after);

    let outcome = dir.run("a b --atol 0 --all --format markdown");

    let markdown = outcome.assert_gate_failed().stdout;
    let size = markdown.len();
    assert!(size <= GITHUB_COMMENT_LIMIT, "{size} bytes");
    let title = "## ❌ stdiff FAIL: 4000 violations";
    assert!(markdown.starts_with(title), "{markdown}");
    let rows = markdown.lines().filter(|line| line.starts_with("| `atol`"));
    let hidden = TENSORS - rows.count();
    assert_contains(&markdown, &format!("and {hidden} more violations"));
}
