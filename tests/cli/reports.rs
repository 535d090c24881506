//! JSON, Markdown, JUnit and HTML, and the files that they go to.

use stdiff::{Format, Report, Style};

use crate::support::*;

const HOSTILE: &str = "a|b`</script><img src=x>]]>&\x1b[2J\n::error::x ##[error]@octocat";

fn eventful() -> Desk {
    let before = with(
        &llama(2),
        [
            ("gone", random(50, &[3])),
            ("grown", random(51, &[3])),
            (HOSTILE, floats(&[1.0])),
        ],
    );
    let mut after = with(
        &tuned(&before, 0.1),
        [
            ("new", floats(&[f32::NAN])),
            ("grown", random(51, &[4])),
            (HOSTILE, floats(&[2.0])),
        ],
    );
    after.remove("gone");
    let desk = Desk::new();
    desk.write("a", serialized(&before, &[(HOSTILE, "```\n::stop")]))
        .write("b", serialized(&after, &[(HOSTILE, HOSTILE)]));
    desk
}

#[test]
fn json_fits_its_schema_and_reads_back_whole() {
    let desk = eventful();
    let schema = desk.exits(0, "schema");
    assert_eq!(
        schema,
        include_str!("../../docs/report.schema.json"),
        "run `stdiff schema > docs/report.schema.json`"
    );
    let schema = jsonschema::validator_for(&serde_json::from_str(&schema).unwrap()).unwrap();
    for flags in [
        "",
        "--structure-only",
        "--explain --atol 1e-3 --rtol 0.01 --deny metadata --frozen *.norm.* --rename gone=new",
    ] {
        let text = desk.exits(1, &format!("a b --format json {flags}"));
        schema
            .validate(&serde_json::from_str(&text).unwrap())
            .unwrap();
        assert!(
            !schema
                .is_valid(&serde_json::from_str(&text.replace("\"passed\"", "\"fine\"")).unwrap())
        );
        let mut again = Vec::new();
        Report::from_json(&text)
            .unwrap()
            .write(Format::Json, &Style::default(), &mut again)
            .unwrap();
        assert_eq!(String::from_utf8(again).unwrap(), text);
    }
}

#[test]
fn a_stored_report_and_policy_of_version_1_still_open() {
    let report = Report::from_json(include_str!("../fixtures/stored/report-1.json")).unwrap();
    assert_eq!((report.diff.tensors.len(), report.gate.passed), (13, false));
    assert_eq!(
        stdiff::Policy::from_file(fixtures("stored/policy-1.toml"))
            .unwrap()
            .rules
            .len(),
        2
    );
    assert!(
        Report::from_json(
            &include_str!("../fixtures/stored/report-1.json").replace("diff/1", "diff/2")
        )
        .is_err()
    );
}

#[test]
fn names_stay_text_in_every_format() {
    let desk = eventful();
    let screen = desk.exits(
        1,
        "a b --atol 0.1 --allow added,removed,reshaped,nonfinite -o r.json -o r.md -o r.xml -o r.html -o r.txt",
    );
    assert_eq!(desk.read("r.txt"), screen);
    for file in ["r.txt", "r.json", "r.md", "r.xml", "r.html"] {
        let text = desk.read(file);
        assert!(!text.contains('\x1b') && !text.contains("##["), "{file}");
        assert!(
            !text.lines().any(|line| line.trim_start().starts_with("::")),
            "{file}"
        );
    }
    assert!(!desk.read("r.html").contains("<img") && !desk.read("r.json").contains('<'));
    let markdown = desk.read("r.md");
    let outside_fences: String = markdown.split("````").step_by(2).collect();
    assert!(!outside_fences.contains("<img") && !outside_fences.contains("@octocat"));
    let xml = desk.read("r.xml");
    let xml = roxmltree::Document::parse(&xml).unwrap();
    let failures: Vec<_> = xml
        .descendants()
        .filter(|node| node.has_tag_name("failure"))
        .collect();
    assert!(
        matches!(failures[..], [only] if only.parent().unwrap().attribute("name").unwrap().starts_with("a|b`</script>"))
    );
}

#[test]
fn markdown_fits_a_comment_however_many_tensors_fail() {
    let side = |value| {
        (0..4000)
            .map(|at| (format!("block_{at}_{}", "é|".repeat(30)), floats(&[value])))
            .collect()
    };
    let markdown =
        Desk::pair(&side(1.0), &side(2.0)).exits(1, "a b --atol 0 --all --format markdown");
    assert!(markdown.len() <= 65_536 && markdown.starts_with("## ❌ stdiff FAIL: 4000 violations"));
    let shown = markdown
        .lines()
        .filter(|line| line.starts_with("| `atol`"))
        .count();
    assert!(markdown.contains(&format!("and {} more violations", 4000 - shown)));
}

#[test]
fn a_report_never_replaces_an_input() {
    let desk = Desk::new();
    desk.save_sharded("m", &llama(1), 2)
        .write("m/config.json", "{}")
        .save("b.json", &llama(1));
    for output in [
        "b.json",
        "./m/../b.json",
        "m/config.json",
        "m/model.safetensors.index.json",
    ] {
        desk.refuses(&format!("m b.json -o {output}"), &["this is an input"]);
    }
    desk.exits(0, "m b.json -o m/report.json");
    desk.exits(0, "m b.json -o m/report.json");
}

#[test]
fn a_run_without_a_verdict_leaves_no_earlier_pass() {
    let desk = Desk::pair(&llama(1), &llama(1));
    for args in [
        "a missing",
        "a b --atol -1",
        "a b --only [",
        "a b -o nowhere/r.md",
        "a b -o r.pdf",
    ] {
        assert_eq!(desk.exits(0, "a b -q -o r.json"), "");
        desk.refuses(&format!("{args} -o r.json"), &[]);
        assert!(!desk.path.join("r.json").exists(), "{args}");
    }
}

#[test]
fn completions_and_the_man_page_know_the_flags() {
    for command in ["completions bash", "completions zsh", "man"] {
        assert!(
            Desk::new()
                .exits(0, command)
                .replace('\\', "")
                .contains("--max-rel-l2")
        );
    }
}
