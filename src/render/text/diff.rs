//! The diff screen: inputs, structure, values, metadata, findings, the tally and the verdict.

use std::io::{self, Write};

use super::canvas::{Canvas, GUTTER, INDENT};
use super::columns::{SPACER, SPACING, align_left, max_width, width};
use super::span::{GREEN, PLAIN, RED, bold, dim, inked, plain, sign_ink};
use super::{changed, inputs, next_command, sections};
use crate::render::model::{
    DiffView, Entry, KeyChange, Section, Sign, Structure, Tally, VerdictView,
};
use crate::render::style::Style;
use crate::text::plural;

pub fn write(out: &mut dyn Write, view: &DiffView, style: &Style) -> io::Result<()> {
    let canvas = &mut Canvas::new(out, style);
    inputs::write(canvas, &view.before, &view.after)?;
    canvas.gap();
    structure(canvas, &view.structure)?;
    canvas.gap();
    changed::write(canvas, &view.changed, style.sort)?;
    canvas.gap();
    unchanged(canvas, &view.unchanged)?;
    canvas.gap();
    metadata(canvas, &view.metadata)?;
    canvas.gap();
    sections::findings(canvas, &view.findings)?;
    canvas.gap();
    sections::malformed(canvas, &view.allowed_faults())?;
    sections::notes(canvas, &view.report.diff.notes, style.detail())?;
    canvas.gap();
    tally(canvas, &view.tally)?;
    // Under plain equality the verdict is short, and belongs with the tally.
    if view.is_gated() {
        canvas.gap();
    }
    for line in view.pattern_counts() {
        canvas.signed(Sign::Blank, &[dim(&line)])?;
    }
    sections::violations(canvas, &view.violations_to_list())?;
    if style.verdict {
        next_command::write(canvas, view, &style.show_command)?;
        verdict(canvas, &view.verdict)?;
    }
    Ok(())
}

fn structure(canvas: &mut Canvas, structure: &Structure) -> io::Result<()> {
    let name_width = name_width(canvas, structure.rows());
    for kind in &structure.kinds {
        entries(canvas, kind.name, &kind.section, name_width)?;
    }
    Ok(())
}

fn unchanged(canvas: &mut Canvas, unchanged: &Section<Entry>) -> io::Result<()> {
    if unchanged.rows.is_empty() {
        return Ok(());
    }
    canvas.heading("unchanged")?;
    let name_width = name_width(canvas, unchanged.rows.iter());
    entries(canvas, "unchanged", unchanged, name_width)
}

/// The widest name that leaves room for the widest note. Longer names push their own notes along.
fn name_width<'a>(canvas: &Canvas, rows: impl Iterator<Item = &'a Entry> + Clone) -> usize {
    let note_width = max_width(rows.clone().map(|row| &row.note));
    let room = canvas.width.saturating_sub(GUTTER + SPACING + note_width);
    rows.map(|row| width(&row.name))
        .filter(|&name_width| name_width <= room)
        .max()
        .unwrap_or(0)
}

/// `kind` is what happened to the tensors, such as "removed".
fn entries(
    canvas: &mut Canvas,
    kind: &str,
    section: &Section<Entry>,
    name_width: usize,
) -> io::Result<()> {
    for row in &section.rows {
        entry(canvas, row, name_width)?;
    }
    if section.hidden > 0
        && let Some(last) = section.rows.last()
    {
        sections::left_out(
            canvas,
            last.sign,
            &format!("{} more {kind}", section.hidden),
        )?;
    }
    Ok(())
}

/// A note that does not fit beside its name goes under it, unless the name has to wrap anyway.
fn entry(canvas: &mut Canvas, entry: &Entry, name_width: usize) -> io::Result<()> {
    let name_ink = match entry.sign {
        Sign::Added | Sign::Removed => sign_ink(entry.sign),
        _ => PLAIN,
    };
    let name = align_left(&entry.name, name_width);
    let name_end = GUTTER + width(&name);
    let note_fits = name_end + SPACING + width(&entry.note) <= canvas.width;
    let name_wraps = name_end > canvas.width;

    let name = inked(&name, name_ink);
    let note = dim(&entry.note);
    if note_fits || name_wraps {
        canvas.signed(entry.sign, &[name, plain(SPACER), note])
    } else {
        canvas.signed(entry.sign, &[name])?;
        canvas.line(&[plain(INDENT), note])
    }
}

fn metadata(canvas: &mut Canvas, changes: &Section<KeyChange>) -> io::Result<()> {
    if !changes.rows.is_empty() {
        canvas.heading("metadata")?;
    }
    for change in &changes.rows {
        let spans = [plain(&change.key), plain(SPACER), dim(&change.summary)];
        canvas.signed(change.sign, &spans)?;
        for line in &change.lines {
            canvas.line(&[inked(&format!("  {line}"), sign_ink(line.sign))])?;
        }
    }
    if changes.hidden > 0 {
        sections::left_out(canvas, Sign::Blank, &plural(changes.hidden, "more key"))?;
    }
    Ok(())
}

/// A tally that is too wide breaks between its counts and its figures.
fn tally(canvas: &mut Canvas, tally: &Tally) -> io::Result<()> {
    let whole = tally.to_string();
    match &tally.figures {
        Some(figures) if width(&whole) > canvas.width => {
            canvas.line(&[bold(&tally.counts)])?;
            canvas.line(&[bold(figures)])
        }
        _ => canvas.line(&[bold(&whole)]),
    }
}

/// The last line has PASS or FAIL, so a caveat that would wrap goes above it.
fn verdict(canvas: &mut Canvas, verdict: &VerdictView) -> io::Result<()> {
    sections::remarks(canvas, &verdict.remarks)?;
    let mut last_line = verdict.sentence();
    if width(&last_line) > canvas.width
        && let Some(caveat) = verdict.caveat
    {
        canvas.signed(Sign::Blank, &[plain(caveat)])?;
        last_line = verdict.headline.clone();
    }
    let color = if verdict.passed { GREEN } else { RED };
    canvas.line(&[inked(&last_line, color.bold())])
}
