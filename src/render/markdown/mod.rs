//! Markdown for a pull request comment or a job summary: the verdict first, details collapsed.

mod document;
mod escape;

use std::io::{self, Write};

use document::{Document, Listing, Row};
use escape::{code, fence_for, prose};

use super::model::{
    ChangedRow, DiffView, Entry, FindingRow, InputRow, KeyChange, ViolationRow, sparkline,
};
use crate::text::plural;

const ENTRY_TABLE_HEAD: &str = "\n| | tensors | |\n|---|---|---|\n";

const TERMS: Listing = Listing {
    head: "",
    noun: "line",
    share: 0.1,
};
const VIOLATIONS: Listing = Listing {
    head: "\n### Violations\n\n| rule | tensors | found |\n|---|---|---|\n",
    noun: "violation",
    share: 0.5,
};
const FINDINGS: Listing = Listing {
    head: "\n### Findings\n\n",
    noun: "finding",
    share: 0.2,
};
const STRUCTURE: Listing = Listing {
    head: ENTRY_TABLE_HEAD,
    noun: "tensor",
    share: 0.35,
};
const CHANGED: Listing = Listing {
    head: "\n### Changed\n\n\
        | tensors | rel L2 | max \\|Δ\\| | Δmean | Δstd | worst | by layer |\n\
        |---|--:|--:|--:|--:|--:|---|\n",
    noun: "changed tensor",
    share: 0.7,
};
const UNCHANGED: Listing = Listing {
    head: ENTRY_TABLE_HEAD,
    noun: "tensor",
    share: 0.4,
};
const METADATA: Listing = Listing {
    head: "\n",
    noun: "key",
    share: 0.7,
};
const NOTES: Listing = Listing {
    head: "\n",
    noun: "note",
    share: 1.0,
};

/// The most symbols in a sparkline, which cannot wrap within its table cell.
const SPARKLINE_WIDTH: usize = 40;

pub(super) fn write(out: &mut dyn Write, view: &DiffView) -> io::Result<()> {
    let mut document = Document::default();
    summary(&mut document, view);
    terms(&mut document, view);
    violations(&mut document, view);
    findings(&mut document, view);
    structure(&mut document, view);
    changed(&mut document, view);
    unchanged(&mut document, view);
    metadata(&mut document, view);
    notes(&mut document, view);
    out.write_all(document.as_str().as_bytes())
}

fn summary(document: &mut Document, view: &DiffView) {
    let mark = if view.verdict.passed { "✅" } else { "❌" };
    document.push(&format!("## {mark} stdiff {}\n\n", view.verdict.sentence()));
    document.push(&format!("{}\n\n", prose(&view.tally.to_string())));
    document.push(&format!("- before: {}\n", input(&view.before)));
    document.push(&format!("- after: {}\n", input(&view.after)));
}

fn input(input: &InputRow) -> String {
    let source = code(&input.source);
    let dtypes = code(&input.dtypes);
    format!(
        "{source}, {}, {}, {dtypes}",
        input.tensors, input.parameters
    )
}

/// Continues the summary's list with what the verdict rests on: its limits, and what it let pass.
fn terms(document: &mut Document, view: &DiffView) {
    let remarks = view.verdict.remarks.iter().map(|remark| prose(remark));
    let faults = view.allowed_faults();
    let faults = faults
        .iter()
        .map(|fault| format!("**malformed**: {}", prose(fault)));
    let rows = remarks.chain(faults).map(|line| Row {
        text: format!("- {line}"),
        count: 1,
    });
    document.push_listing(&TERMS, rows, 0);
}

fn violations(document: &mut Document, view: &DiffView) {
    let violations = view.violations_to_list();
    document.push_listing(&VIOLATIONS, violations.iter().map(violation_row), 0);
}

fn violation_row(row: &ViolationRow) -> Row {
    Row {
        text: table_row(&[code(&row.rule), code(row.name_cell()), prose(&row.text)]),
        count: row.violations,
    }
}

fn findings(document: &mut Document, view: &DiffView) {
    let rows = view.findings.rows.iter().map(finding_row);
    document.push_listing(&FINDINGS, rows, view.findings.hidden);
}

fn finding_row(row: &FindingRow) -> Row {
    let id = prose(&row.id);
    let message = prose(&row.message);
    let families: Vec<String> = row.families.iter().map(|family| code(family)).collect();
    let families = families.join(", ");
    Row {
        text: format!("- **{id}**: {message}<br>{families} {}", row.count),
        count: 1,
    }
}

fn structure(document: &mut Document, view: &DiffView) {
    let structure = &view.structure;
    if structure.kinds.is_empty() {
        return;
    }
    document.push("\n### Structure\n");
    let rows = structure.rows().map(entry_row);
    document.push_listing(&STRUCTURE, rows, structure.hidden());
}

fn entry_row(entry: &Entry) -> Row {
    let sign = format!("`{}`", entry.sign);
    Row {
        text: table_row(&[sign, code(&entry.name), prose(&entry.note)]),
        count: entry.tensors,
    }
}

fn changed(document: &mut Document, view: &DiffView) {
    let rows = view.changed.rows.iter().map(changed_row);
    document.push_listing(&CHANGED, rows, view.changed.hidden);
}

fn changed_row(row: &ChangedRow) -> Row {
    let mut name = code(&row.name());
    if let Some(retyping) = &row.retyping {
        name += &format!(" {}", prose(retyping));
    }
    if let Some(applied) = row.applied() {
        name += &format!(" applied {applied}");
    }
    if let Some(cosine) = row.cosine() {
        name += &format!(" cosine {cosine}");
    }
    let mut rel_l2 = row.rel_l2();
    if let Some(interval) = row.interval() {
        rel_l2 += &format!(" ({interval})");
    }
    let cells = [
        name,
        rel_l2,
        row.max_abs(),
        row.mean_delta(),
        row.std_delta(),
        row.worst_label.clone(),
        code(&sparkline::draw(&row.layers, SPARKLINE_WIDTH)),
    ];
    Row {
        text: table_row(&cells),
        count: row.tensors,
    }
}

fn unchanged(document: &mut Document, view: &DiffView) {
    if view.unchanged.rows.is_empty() {
        return;
    }
    let title = format!("{} unchanged", view.report.diff.summary.unchanged);
    let rows = view.unchanged.rows.iter().map(entry_row);
    document.push_collapsed(&title, &UNCHANGED, rows, view.unchanged.hidden);
}

fn metadata(document: &mut Document, view: &DiffView) {
    let changes = view.report.diff.metadata.len();
    if changes == 0 {
        return;
    }
    let title = format!("Metadata: {}", plural(changes, "change"));
    let rows = view.metadata.rows.iter().map(key_row);
    document.push_collapsed(&title, &METADATA, rows, view.metadata.hidden);
}

fn key_row(change: &KeyChange) -> Row {
    let key = code(&change.key);
    let summary = code(&change.summary);
    let mut text = format!("- `{}` {key} {summary}", change.sign);
    if !change.lines.is_empty() {
        let lines: String = change
            .lines
            .iter()
            .map(|line| format!("  {line}\n"))
            .collect();
        let fence = fence_for(&lines);
        text += &format!("\n  {fence}diff\n{lines}  {fence}");
    }
    Row { text, count: 1 }
}

fn notes(document: &mut Document, view: &DiffView) {
    let mut notes: Vec<String> = view.warnings_and_notes().map(|note| prose(&note)).collect();
    notes.extend(view.pattern_counts().map(|line| code(&line)));
    if notes.is_empty() {
        return;
    }
    let rows = notes.iter().map(|note| Row {
        text: format!("- {note}"),
        count: 1,
    });
    document.push_collapsed("Notes and patterns", &NOTES, rows, 0);
}

fn table_row(cells: &[String]) -> String {
    format!("| {} |", cells.join(" | "))
}
