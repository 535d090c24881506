//! What a person reads. The expected screens are in snapshots/.

use std::fs;

use insta::assert_snapshot;
use safetensors::Dtype;
use stdiff::{Checkpoint, Format, Options, Report, Style};
use unicode_width::UnicodeWidthStr;

use crate::support::{Model, Tensor, TestDir, assert_contains, assert_lacks};

/// A fine-tune with a new head, a grown vocabulary, untrained norms and a layer left alone.
fn fine_tune() -> TestDir {
    let backbone = Model::llama(12);
    let before = backbone
        .clone()
        .with("mlm.dense.weight", Tensor::random(90, &[16, 16]))
        .with("mlm.dense.bias", Tensor::random(91, &[16]))
        .with_metadata("format", "pt")
        .with_metadata("settings", &long_settings(8));

    let mut after = backbone
        .clone()
        .with_metadata("settings", &long_settings(4));
    for (name, tensor) in backbone.iter() {
        let is_frozen = name.contains("norm") || name.contains(".4.");
        if !is_frozen {
            after.insert(name, tensor.tuned(1, drift_of(name)));
        }
    }
    after.insert("classifier.weight", Tensor::random(92, &[2, 16]));
    after.insert("model.embed_tokens.weight", Tensor::random(0, &[42, 16]));
    TestDir::with_models(&before, &after)
}

/// A drift that varies between modules and grows with depth, to give the screen a shape.
fn drift_of(name: &str) -> f32 {
    let module_drift = 0.01 * (name.len() % 5 + 1) as f32;
    let Some(rest) = name.strip_prefix("model.layers.") else {
        return module_drift;
    };
    let (layer, _) = rest.split_once('.').unwrap();
    let layer: f32 = layer.parse().unwrap();
    module_drift * (layer + 1.0)
}

/// A metadata value that is too long to show, with `bits` deep inside it.
fn long_settings(bits: u32) -> String {
    let groups: Vec<u32> = (0..200).collect();
    format!(r#"{{"groups": {groups:?}, "bits": {bits}, "method": "own"}}"#)
}

/// Compares `a` with `b` through the library, because the binary takes its width from a terminal.
fn compare_in_process(dir: &TestDir) -> Report {
    let open = |name: &str| {
        let bytes = fs::read(dir.path(name)).unwrap();
        Checkpoint::from_bytes(name, bytes).unwrap()
    };
    stdiff::compare(&open("a"), &open("b"), &Options::default()).unwrap()
}

fn screen_of_width(report: &Report, width: usize) -> String {
    let mut style = Style::default();
    style.width = width;
    let mut screen = Vec::new();
    report.write(Format::Text, &style, &mut screen).unwrap();
    String::from_utf8(screen).unwrap()
}

#[test]
fn a_fine_tune() {
    let screen = fine_tune().run("a b").assert_gate_failed().stdout;

    assert_snapshot!("wide", screen);
}

#[test]
fn a_fine_tune_in_80_columns() {
    let report = compare_in_process(&fine_tune());

    assert_snapshot!("narrow", screen_of_width(&report, 80));
}

#[test]
fn a_fine_tune_under_a_gate() {
    let args = "a b --top 1 --max-rel-l2 0.3 --frozen *norm* --allow removed:mlm.*";

    let screen = fine_tune().run(args).assert_gate_failed().stdout;

    assert_snapshot!("gated", screen);
}

#[test]
fn a_fine_tune_as_markdown() {
    let args = "a b --max-rel-l2 0.3 --format markdown";

    let markdown = fine_tune().run(args).assert_gate_failed().stdout;

    assert_snapshot!("markdown", markdown);
}

#[test]
fn every_printed_family_can_be_pasted_into_a_flag() {
    let dir = fine_tune();
    let screen = dir.run("a b").assert_gate_failed().stdout;
    let words = screen.split_whitespace();
    let families: Vec<&str> = words.filter(|word| is_family(word)).collect();
    assert!(families.len() >= 5, "{families:?}");

    for family in families {
        let report = dir.json(&format!("a b --only {family}"));
        assert!(!report.list("tensors").is_empty(), "{family}");
    }
}

/// Whether a word has a range or a wildcard. A `*` alone is the sign of a finding.
fn is_family(word: &str) -> bool {
    word != "*" && (word.contains(".[") || word.contains('*'))
}

#[test]
fn shown_plus_hidden_is_the_total() {
    // This model has 22 tensors.
    let dir = TestDir::with_models(&Model::llama(5), &Model::llama(5).tuned(0.1));

    let outcome = dir.run("a b --all --top 4 --sort name");

    let screen = outcome.assert_gate_failed().stdout;
    let rows: Vec<&str> = screen
        .lines()
        .filter(|line| line.starts_with("~ model"))
        .collect();
    assert_eq!(rows.len(), 4, "{screen}");
    assert_contains(rows[0], "embed_tokens");
    assert_contains(&screen, "18 more changed");
}

/// Two models with a name in double-width characters, and a name that a line break at the wrong
/// place would turn into a command for GitHub Actions.
fn awkward_names() -> TestDir {
    let mut before = Model::llama(3);
    let mut after = Model::llama(3);
    for name in ["层".repeat(70), "w".repeat(38) + " ::error::x"] {
        before.insert(&name, Tensor::floats(&[1.0]));
        after.insert(&name, Tensor::floats(&[2.0]));
    }
    TestDir::with_models(&before, &after.tuned(0.1))
}

#[test]
fn no_line_passes_the_width_or_begins_a_command() {
    let report = compare_in_process(&awkward_names());

    for width in 40..=130 {
        let screen = screen_of_width(&report, width);
        for line in screen.lines() {
            assert!(line.width() <= width, "at width {width}:\n{screen}");
            let is_command = line.trim_start().starts_with("::");
            assert!(!is_command, "at width {width}:\n{screen}");
        }
    }
}

#[test]
fn colour_changes_no_text() {
    let dir = awkward_names();

    let coloured = dir.run("a b --color always").assert_gate_failed().stdout;
    let plain = dir.run("a b").assert_gate_failed().stdout;

    assert_contains(&coloured, "\x1b");
    assert_eq!(anstream::adapter::strip_str(&coloured).to_string(), plain);
}

/// The file `m`: a model with a scalar, metadata, and one layer that is unlike the others.
fn irregular_model() -> TestDir {
    let unlike = Tensor::floats(&[f32::NAN, 1.0]).cast(Dtype::BF16);
    let scalar = Tensor::new(Dtype::I64, &[7i64]).reshape(&[]);
    let model = Model::llama(4)
        .with("model.layers.2.mlp.up_proj.weight", unlike)
        .with("step", scalar)
        .with_metadata("quantization", r#"{"bits":8,"symmetric":true}"#);
    let dir = TestDir::new();
    dir.save("m", &model);
    dir
}

#[test]
fn inspect_as_a_table() {
    let outcome = irregular_model().run("inspect m --stats --metadata --ignore *.[0-1].*");

    assert_snapshot!("table", outcome.assert_success().stdout);
}

#[test]
fn inspect_as_a_tree() {
    let outcome = irregular_model().run("inspect m --tree");

    assert_snapshot!("tree", outcome.assert_success().stdout);
}

#[test]
fn no_aggregate_folds_no_layers_into_a_range() {
    let outcome = irregular_model().run("inspect m --tree --no-aggregate");

    assert_lacks(&outcome.assert_success().stdout, "[0-");
}

#[test]
fn no_sort_lists_tensors_as_they_are_stored() {
    let report = irregular_model().json("inspect m --no-sort");

    // The `safetensors` crate stores the widest dtype first.
    assert_eq!(report["tensors"][0]["name"], "step");
}

#[test]
fn a_model_of_another_width_fits_one_screen() {
    const TALL_TERMINAL: usize = 50;
    let model = |width: usize| {
        let mut model = Model::new();
        for (seed, module) in (0..).zip('a'..='z') {
            let shape = [width * (1 + seed as usize % 3), 7];
            model.insert(
                &format!("h.0.{module}.weight"),
                Tensor::random(seed, &shape),
            );
        }
        for key in ["a", "b", "c"] {
            let lines: String = (0..40).map(|line| format!("{line} {width}\n")).collect();
            model = model.with_metadata(key, &lines);
        }
        model
    };

    let screen = TestDir::with_models(&model(4), &model(5)).run("a b").stdout;

    assert!(screen.lines().count() <= TALL_TERMINAL, "{screen}");
    assert_contains(&screen, "h.0.a.weight and 8 more");
    assert_eq!(screen.matches("* resized").count(), 1);
}
