//! Markdown for a pull request comment or a job summary: the verdict first, details collapsed.

use std::fmt::Write as _;
use std::io::{self, Write};

use super::Style;
use super::model::{self, Drift, Entry, Level, Overview, numbers};
use crate::result::Report;
use crate::text::{abridge, escape, plural};

/// GitHub refuses a comment of more than 65,536 characters. The rest is room for headings.
const BUDGET: usize = 60_000;

/// Untrusted text as code, in a table cell or out of one.
fn code(text: &str) -> String {
    let text = abridge(text, 300);
    if !text.contains(['`', '|', '<', '>', '&', '\\']) {
        return if text.trim().is_empty() {
            String::new()
        } else {
            format!("`{text}`")
        };
    }
    // Backticks and table pipes have no escape that every renderer honours; entities need none.
    let entity = |c: char| {
        if c.is_ascii_punctuation() && c != '.' {
            format!("&#{};", u32::from(c))
        } else {
            c.into()
        }
    };
    format!(
        "<code>{}</code>",
        text.chars().map(entity).collect::<String>()
    )
}

/// A sentence that may quote untrusted text. One that could hold a link, a mention or a tag is set as code.
fn prose(text: &str) -> String {
    if text.contains(['@', '#', '<', '>', '&', '`', '\\', '$'])
        || text.contains("://")
        || text.to_lowercase().contains("www.")
    {
        return code(text);
    }
    abridge(text, 600)
        .chars()
        .flat_map(|c| "|*_[]~".contains(c).then_some('\\').into_iter().chain([c]))
        .collect()
}

/// A document that counts what it has no room for.
struct Page(String);

impl Page {
    /// Adds `rows`, each with the number of `noun`s in it, in at most `share` of the room that is left.
    fn rows(
        &mut self,
        head: &str,
        rows: impl Iterator<Item = (String, usize)>,
        mut hidden: usize,
        noun: &str,
        share: f64,
    ) {
        let end = self.0.len() + (BUDGET.saturating_sub(self.0.len()) as f64 * share) as usize;
        let (mut head, mut full) = (head, false);
        for (row, count) in rows {
            full |= self.0.len() + row.len() > end;
            match full {
                true => hidden += count,
                false => self.0.extend([std::mem::take(&mut head), &row, "\n"]),
            }
        }
        if hidden > 0 {
            let _ = write!(
                self.0,
                "\n… and {}; the JSON report has them all.\n",
                plural(hidden, &format!("more {noun}"))
            );
        }
    }

    fn entries<'a>(&mut self, rows: impl Iterator<Item = &'a Entry>, hidden: usize, share: f64) {
        let rows = rows.map(|row| {
            (
                format!(
                    "| `{}` | {} | {} |",
                    row.sign,
                    code(&row.name),
                    prose(&row.note)
                ),
                row.tensors,
            )
        });
        self.rows(
            "\n| | tensors | |\n|---|---|---|\n",
            rows,
            hidden,
            "tensor",
            share,
        );
    }

    fn details(&mut self, title: &str, fill: impl FnOnce(&mut Self)) {
        let _ = write!(self.0, "\n<details><summary>{title}</summary>\n");
        fill(self);
        self.0 += "\n</details>\n";
    }
}

pub(super) fn write(out: &mut dyn Write, report: &Report, style: &Style) -> io::Result<()> {
    let (diff, gate, overview) = (&report.diff, &report.gate, Overview::new(report, style));
    let mut page = Page(format!(
        "## {} stdiff {}\n\n",
        if gate.passed { "✅" } else { "❌" },
        model::headline(report)
    ));
    let _ = writeln!(
        page.0,
        "{}\n",
        prose(&model::tally(&diff.summary, diff.structure_only))
    );
    for (title, input) in [("before", &diff.before), ("after", &diff.after)] {
        let source = code(&numbers::source(&input.source, input.revision.as_deref()));
        let size = format!(
            "{}, {}",
            plural(input.totals.tensors, "tensor"),
            numbers::parameters(input.totals.elements)
        );
        let _ = writeln!(
            page.0,
            "- {title}: {source}, {size}, {}",
            code(&numbers::dtypes(&input.dtypes))
        );
    }

    // Under plain equality the tables below are the violations.
    let breaches = model::breaches(report, style.all)
        .into_iter()
        .filter(|breach| gate.custom || breach.name.is_empty());
    let breaches = breaches.map(|breach| {
        (
            format!(
                "| {} | {} | {} |",
                code(&breach.rule),
                code(&breach.name),
                prose(&breach.text)
            ),
            breach.violations,
        )
    });
    page.rows(
        "\n### Violations\n\n| rule | tensors | found |\n|---|---|---|\n",
        breaches,
        0,
        "violation",
        0.5,
    );

    let findings = model::findings(&diff.findings, style.all);
    let rows = findings.rows.iter().map(|row| {
        let families: Vec<_> = row.families.iter().map(|family| code(family)).collect();
        (
            format!(
                "- **{}**: {}<br>{} {}",
                prose(&row.id),
                prose(&row.message),
                families.join(", "),
                row.count.as_deref().unwrap_or("")
            ),
            1,
        )
    });
    page.rows("\n### Findings\n\n", rows, findings.hidden, "finding", 0.2);
    if !overview.structure.is_empty() {
        page.0 += "\n### Structure\n";
        let sections = || overview.structure.iter().map(|(_, section)| section);
        page.entries(
            sections().flat_map(|section| &section.rows),
            sections().map(|section| section.hidden).sum(),
            0.35,
        );
    }
    let head = "\n### Changed\n\n| tensors | rel L2 | max \\|Δ\\| | Δmean | Δstd | worst | by layer |\n|---|--:|--:|--:|--:|--:|---|\n";
    page.rows(
        head,
        overview.changed.rows.iter().map(drift),
        overview.changed.hidden,
        "changed tensor",
        0.7,
    );

    if !overview.unchanged.rows.is_empty() {
        let title = format!("{} unchanged", diff.summary.unchanged);
        page.details(&title, |page| {
            page.entries(
                overview.unchanged.rows.iter(),
                overview.unchanged.hidden,
                0.4,
            )
        });
    }
    if !diff.metadata.is_empty() {
        let changes = model::key_changes(&diff.metadata, style.all);
        let title = format!("Metadata: {}", plural(diff.metadata.len(), "change"));
        page.details(&title, |page| {
            page.rows(
                "\n",
                changes.rows.iter().map(|change| (key_change(change), 1)),
                changes.hidden,
                "key",
                0.7,
            )
        });
    }
    let notes = gate
        .warnings
        .iter()
        .chain(&diff.notes)
        .map(|note| prose(&escape(&numbers::shortened(note))));
    let notes: Vec<_> = notes
        .chain(model::pattern_counts(gate).map(|line| code(&line)))
        .collect();
    if !notes.is_empty() {
        page.details("Notes and patterns", |page| {
            page.rows(
                "\n",
                notes.iter().map(|note| (format!("- {note}"), 1)),
                0,
                "note",
                1.0,
            )
        });
    }
    out.write_all(page.0.as_bytes())
}

fn drift(row: &Drift) -> (String, usize) {
    let mut name = code(&row.name());
    name.extend(
        row.retyping
            .as_ref()
            .map(|dtypes| format!(" {}", prose(dtypes))),
    );
    name.extend(
        row.figure(|delta| delta.applied)
            .map(|applied| format!(" applied {applied:.2}")),
    );
    let [mean, std] = [
        row.figure(|delta| delta.mean),
        row.figure(|delta| delta.std),
    ]
    .map(numbers::signed);
    let cells = [
        name,
        row.rel_l2(),
        numbers::figure(row.max_abs),
        mean,
        std,
        row.worst_label.clone(),
        code(&Level::sparkline(&row.layers, 40)),
    ];
    (format!("| {} |", cells.join(" | ")), row.tensors)
}

fn key_change(change: &model::KeyChange) -> String {
    let mut text = format!(
        "- `{}` {} {}",
        change.sign,
        code(&change.key),
        code(&change.summary)
    );
    if !change.lines.is_empty() {
        let longest = change
            .lines
            .iter()
            .flat_map(|(_, line)| line.split(|c| c != '`'))
            .map(str::len)
            .max()
            .unwrap_or(0);
        let fence = "`".repeat(longest.max(2) + 1);
        let lines: String = change
            .lines
            .iter()
            .map(|(sign, line)| format!("  {sign} {line}\n"))
            .collect();
        let _ = write!(text, "\n  {fence}diff\n{lines}  {fence}");
    }
    text
}
