//! The data of a comparison's page, which scripts/diff/ draws.

use std::io::{self, Write};

use serde::Serialize;

use super::experts::expert_grids;
use super::facts::Facts;
use super::grid::Grid;
use super::heatmap::Heatmap;
use super::list::{Item, List};
use super::page;
use super::size::{LIST_BYTES, REMARKS_BYTES};
use super::table::Table;
use crate::render::model::{DiffView, InputRow, KeyChange, key_changes};
use crate::render::style::{Detail, Style};
use crate::render::text;
use crate::result::Report;
use crate::text::escape;

const SCRIPTS: &[&str] = &[
    include_str!("scripts/diff/data.js"),
    include_str!("scripts/diff/pattern.js"),
    include_str!("scripts/diff/profile.js"),
    include_str!("scripts/diff/panel.js"),
    include_str!("scripts/diff/layers.js"),
    include_str!("scripts/diff/selection.js"),
    include_str!("scripts/diff/table.js"),
    include_str!("scripts/diff/page.js"),
];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PageData<'a> {
    passed: bool,
    headline: String,
    /// The limits of a pass, or the way out of a failure.
    remarks: List,
    tally: String,
    before: Input,
    after: Input,
    violations: List,
    /// The faults that were allowed.
    malformed: List,
    findings: List,
    structure: List,
    metadata: List,
    notes: List,
    heatmap: Heatmap,
    experts: Vec<Grid>,
    /// The words of `stdiff show`, but for the tensor's name. There may be none.
    show_command: Vec<String>,
    /// With those that the table leaves out.
    total_tensors: usize,
    /// Flattened, so that each tensor has a line of the JSON.
    #[serde(flatten)]
    table: Table<'a>,
}

#[derive(Serialize)]
struct Input {
    source: String,
    /// "272 tensors, 134.5M params, BF16".
    contents: String,
}

/// The page has its own ways to sort and unfold, so it takes no style from the caller.
pub fn write(out: &mut dyn Write, report: &Report, show_command: &[String]) -> io::Result<()> {
    let style = Style::default();
    let view = DiffView::new(report, &style);
    let mut screen = Vec::new();
    text::write_diff(&mut screen, &view, &style)?;
    page::write(out, &screen, &page_data(&view, show_command), SCRIPTS)
}

fn page_data<'a>(view: &DiffView<'a>, show_command: &[String]) -> PageData<'a> {
    let diff = &view.report.diff;
    let table = Table::new(diff, &Facts::of(view));
    PageData {
        passed: view.verdict.passed,
        headline: view.verdict.sentence(),
        remarks: List::of_sentences(REMARKS_BYTES, view.verdict.remarks.iter().cloned()),
        tally: view.tally.to_string(),
        before: input(&view.before),
        after: input(&view.after),
        violations: List::of_violations(LIST_BYTES, &view.violations_to_list()),
        malformed: List::of_sentences(REMARKS_BYTES, view.allowed_faults().into_iter()),
        findings: findings(view),
        structure: structure(view),
        metadata: metadata(view),
        notes: notes(view),
        heatmap: Heatmap::new(&diff.tensors, &table),
        experts: expert_grids(&diff.tensors, &table),
        show_command: show_command
            .iter()
            .map(|word| escape(word).into_owned())
            .collect(),
        total_tensors: diff.tensors.len(),
        table,
    }
}

fn input(input: &InputRow) -> Input {
    Input {
        source: input.source.clone(),
        contents: format!("{}, {}, {}", input.tensors, input.parameters, input.dtypes),
    }
}

fn findings(view: &DiffView) -> List {
    let items = view.findings.rows.iter().map(|row| Item {
        tag: row.id.clone(),
        name: format!("{} {}", row.families.join(", "), row.count),
        text: row.message.clone(),
    });
    List::within(LIST_BYTES, items, view.findings.hidden)
}

fn structure(view: &DiffView) -> List {
    let items = view.structure.rows().map(|row| Item {
        tag: row.sign.to_string(),
        name: row.name.clone(),
        text: row.note.clone(),
    });
    List::within(LIST_BYTES, items, view.structure.hidden())
}

/// The list starts out collapsed, so it has every key and every line.
fn metadata(view: &DiffView) -> List {
    let changes = key_changes(&view.report.diff.metadata, Detail::All, usize::MAX);
    let items = changes.rows.into_iter().map(key_item);
    List::within(LIST_BYTES, items, changes.hidden)
}

fn key_item(change: KeyChange) -> Item {
    let mut text = change.summary;
    for line in &change.lines {
        text += &format!("{line}\n");
    }
    Item {
        tag: change.sign.to_string(),
        name: change.key,
        text,
    }
}

fn notes(view: &DiffView) -> List {
    let notes = view.warnings_and_notes().chain(view.pattern_counts());
    List::of_sentences(LIST_BYTES, notes)
}
