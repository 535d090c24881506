//! The diff screen: inputs, structure, values, metadata, findings, the tally and the verdict.

use std::io;

use super::canvas::{BOLD, Canvas, DIM, GREEN, PLAIN, RED, ink, left, right, width};
use super::{findings, notes, table};
use crate::render::model::{self, Breach, Entry, Overview, Section, numbers};
use crate::render::{Sort, Style};
use crate::result::{Diff, Input, Report};
use crate::text::plural;

pub(in crate::render) fn write(
    canvas: &mut Canvas,
    report: &Report,
    style: &Style,
) -> io::Result<()> {
    let (diff, overview) = (&report.diff, Overview::new(report, style));
    inputs(canvas, diff)?;
    canvas.gap();
    let names = name_column(
        canvas,
        overview
            .structure
            .iter()
            .flat_map(|(_, section)| &section.rows),
    );
    overview
        .structure
        .iter()
        .try_for_each(|(kind, section)| entries(canvas, kind, section, names))?;
    canvas.gap();
    table::write(canvas, &overview.changed, style.sort != Sort::Drift)?;
    if !overview.unchanged.rows.is_empty() {
        canvas.gap();
        canvas.signed(' ', &[("unchanged", BOLD)])?;
        entries(
            canvas,
            "unchanged",
            &overview.unchanged,
            name_column(canvas, overview.unchanged.rows.iter()),
        )?;
    }
    canvas.gap();
    metadata(canvas, diff, style)?;
    canvas.gap();
    findings(canvas, &diff.findings, style)?;
    notes(
        canvas,
        diff.before.malformed.iter().chain(&diff.after.malformed),
        &diff.notes,
    )?;
    canvas.gap();
    let tally = model::tally(&diff.summary, diff.structure_only);
    tally
        .splitn(if width(&tally) > canvas.width { 2 } else { 1 }, " · ")
        .try_for_each(|line| canvas.line(&[(line, BOLD)]))?;
    verdict(canvas, report, style)
}

fn inputs(canvas: &mut Canvas, diff: &Diff) -> io::Result<()> {
    let cells = |input: &Input| {
        let source = numbers::source(&input.source, input.revision.as_deref());
        [
            source,
            plural(input.totals.tensors, "tensor"),
            numbers::parameters(input.totals.elements),
            numbers::dtypes(&input.dtypes),
        ]
    };
    let mut sides = [cells(&diff.before), cells(&diff.after)];
    let widths = |sides: &[[String; 4]; 2]| {
        [0, 1, 2, 3].map(|column| width(&sides[0][column]).max(width(&sides[1][column])))
    };
    let too_wide =
        |sides: &[[String; 4]; 2]| 14 + widths(sides).iter().sum::<usize>() > canvas.width;
    // A file name that both have says nothing, so it is the first thing to go.
    let file = |side: &[String; 4]| side[0].rfind('/').map(|slash| side[0][slash..].to_owned());
    if let Some(shared) = file(&sides[0])
        .filter(|shared| too_wide(&sides) && file(&sides[1]).as_ref() == Some(shared))
    {
        sides
            .iter_mut()
            .for_each(|side| side[0].truncate(side[0].len() - shared.len()));
    }
    let ([sources, tensors, parameters, _], stacked) = (widths(&sides), too_wide(&sides));
    for (title, [source, count, size, dtypes]) in ["before  ", "after   "].into_iter().zip(&sides) {
        let facts = format!(
            "  {}  {}  {dtypes}",
            right(count, tensors),
            right(size, parameters)
        );
        if stacked {
            canvas.line(&[(title, DIM), (source, BOLD)])?;
            canvas.line(&[("      ", PLAIN), (&facts, PLAIN)])?;
        } else {
            canvas.line(&[
                (title, DIM),
                (&left(source, sources), BOLD),
                (&facts, PLAIN),
            ])?;
        }
    }
    Ok(())
}

/// The widest name that leaves room for the widest note. Longer names push their own notes along.
fn name_column<'a>(canvas: &Canvas, rows: impl Iterator<Item = &'a Entry> + Clone) -> usize {
    let room = canvas
        .width
        .saturating_sub(4 + rows.clone().map(|row| width(&row.note)).max().unwrap_or(0));
    rows.map(|row| width(&row.name))
        .filter(|&name| name <= room)
        .max()
        .unwrap_or(0)
}

fn entries(
    canvas: &mut Canvas,
    kind: &str,
    section: &Section<Entry>,
    names: usize,
) -> io::Result<()> {
    for row in &section.rows {
        let name_ink = if matches!(row.sign, '+' | '-') {
            ink(row.sign)
        } else {
            PLAIN
        };
        let name = left(&row.name, names);
        if width(&name) + width(&row.note) + 4 <= canvas.width || width(&name) + 2 > canvas.width {
            canvas.signed(
                row.sign,
                &[(&name, name_ink), ("  ", PLAIN), (&row.note, DIM)],
            )?;
        } else {
            canvas.signed(row.sign, &[(&name, name_ink)])?;
            canvas.line(&[("    ", PLAIN), (&row.note, DIM)])?;
        }
    }
    match section.rows.last().filter(|_| section.hidden > 0) {
        Some(last) => canvas.signed(
            last.sign,
            &[(
                &format!("… {} more {kind} (--all shows them)", section.hidden),
                DIM,
            )],
        ),
        None => Ok(()),
    }
}

fn metadata(canvas: &mut Canvas, diff: &Diff, style: &Style) -> io::Result<()> {
    let changes = model::key_changes(&diff.metadata, style.all);
    if !changes.rows.is_empty() {
        canvas.signed(' ', &[("metadata", BOLD)])?;
    }
    for change in &changes.rows {
        canvas.signed(
            change.sign,
            &[(&change.key, PLAIN), ("  ", PLAIN), (&change.summary, DIM)],
        )?;
        change.lines.iter().try_for_each(|(sign, line)| {
            canvas.line(&[(&format!("  {sign} {line}"), ink(*sign))])
        })?;
    }
    if changes.hidden > 0 {
        canvas.signed(
            ' ',
            &[(
                &format!(
                    "… {} (--all shows them)",
                    plural(changes.hidden, "more key")
                ),
                DIM,
            )],
        )?;
    }
    Ok(())
}

fn verdict(canvas: &mut Canvas, report: &Report, style: &Style) -> io::Result<()> {
    let gate = &report.gate;
    if gate.custom {
        canvas.gap();
    }
    model::pattern_counts(gate).try_for_each(|line| canvas.signed(' ', &[(&line, DIM)]))?;
    if !gate.custom {
        return Ok(());
    }
    breaches(canvas, &model::breaches(report, style.all))?;
    canvas.line(&[(
        &model::headline(report),
        if gate.passed {
            GREEN.bold()
        } else {
            RED.bold()
        },
    )])
}

pub(super) fn breaches(canvas: &mut Canvas, breaches: &[Breach]) -> io::Result<()> {
    let rules = breaches
        .iter()
        .map(|breach| width(&breach.rule) + 2)
        .max()
        .unwrap_or(0);
    for group in breaches.chunk_by(|a, b| a.rule == b.rule) {
        let rule = left(&group[0].rule, rules);
        let names = group
            .iter()
            .map(|breach| width(&breach.name))
            .max()
            .unwrap_or(0);
        let one_line = names == 0
            || group
                .iter()
                .all(|breach| 4 + rules + names + width(&breach.text) <= canvas.width);
        for breach in group {
            if one_line {
                canvas.signed(
                    '✗',
                    &[
                        (&rule, RED),
                        (&left(&breach.name, names + 2 * names.min(1)), PLAIN),
                        (&breach.text, PLAIN),
                    ],
                )?;
            } else {
                canvas.signed('✗', &[(&rule, RED), (&breach.name, PLAIN)])?;
                canvas.line(&[("    ", PLAIN), (&breach.text, PLAIN)])?;
            }
        }
    }
    Ok(())
}
