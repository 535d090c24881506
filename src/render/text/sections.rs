//! The sections that more than one screen has: findings, notes, violations and remarks.

use std::io;

use super::canvas::{Canvas, GUTTER, INDENT};
use super::columns::{SPACING, align_left, max_width, width};
use super::span::{RED, YELLOW, dim, inked, plain, red};
use crate::render::model::{FindingRow, Section, Sign, ViolationRow, shorten_hub_paths};
use crate::render::style::Detail;
use crate::text::{abridge, plural};

/// How many notes a brief report shows.
const MAX_NOTES: usize = 10;
/// A note may list thousands of files. This much of it is a few lines.
const MAX_NOTE_CHARACTERS: usize = 400;

pub fn findings(canvas: &mut Canvas, findings: &Section<FindingRow>) -> io::Result<()> {
    if !findings.rows.is_empty() {
        canvas.heading("findings")?;
    }
    for row in &findings.rows {
        let color = if row.id == "nonfinite" { RED } else { YELLOW };
        let id = inked(&row.id, color.bold());
        canvas.signed(Sign::Finding, &[id, plain(": "), plain(&row.message)])?;
        let families = row.families.join(", ");
        canvas.line(&[plain(INDENT), plain(&families), plain(" "), dim(&row.count)])?;
    }
    if findings.hidden > 0 {
        left_out(
            canvas,
            Sign::Finding,
            &plural(findings.hidden, "more finding"),
        )?;
    }
    Ok(())
}

/// The last line of a section that was cut. `what` is such as "3 more findings".
pub fn left_out(canvas: &mut Canvas, sign: Sign, what: &str) -> io::Result<()> {
    canvas.signed(sign, &[dim(&format!("… {what} (--all shows them)"))])
}

pub fn malformed(canvas: &mut Canvas, faults: &[String]) -> io::Result<()> {
    for fault in faults {
        let fault = shorten_hub_paths(fault);
        canvas.signed(Sign::Alarm, &[red("malformed: "), plain(&fault)])?;
    }
    Ok(())
}

pub fn notes(canvas: &mut Canvas, notes: &[String], detail: Detail) -> io::Result<()> {
    let limit = detail.limit(MAX_NOTES);
    for note in notes.iter().take(limit) {
        let note = shorten_hub_paths(note);
        let note = abridge(&note, detail.limit(MAX_NOTE_CHARACTERS));
        canvas.signed(Sign::Blank, &[dim("note: "), dim(&note)])?;
    }
    if notes.len() > limit {
        left_out(
            canvas,
            Sign::Blank,
            &plural(notes.len() - limit, "more note"),
        )?;
    }
    Ok(())
}

/// What stands just above PASS or FAIL.
pub fn remarks(canvas: &mut Canvas, remarks: &[String]) -> io::Result<()> {
    for remark in remarks {
        canvas.signed(Sign::Blank, &[plain(remark)])?;
    }
    Ok(())
}

pub fn violations(canvas: &mut Canvas, rows: &[ViolationRow]) -> io::Result<()> {
    let rule_width = max_width(rows.iter().map(|row| &row.rule)) + SPACING;
    for same_rule in rows.chunk_by(|a, b| a.rule == b.rule) {
        violations_of_rule(canvas, same_rule, rule_width)?;
    }
    Ok(())
}

/// A rule's rows have a line each if they all fit, and otherwise two each.
fn violations_of_rule(
    canvas: &mut Canvas,
    rows: &[ViolationRow],
    rule_width: usize,
) -> io::Result<()> {
    let rule = align_left(&rows[0].rule, rule_width);
    let name_width = match max_width(rows.iter().map(ViolationRow::name_cell)) {
        0 => 0,
        widest => widest + SPACING,
    };
    let text_start = GUTTER + rule_width + name_width;
    let all_fit = rows
        .iter()
        .all(|row| text_start + width(&row.text) <= canvas.width);
    for row in rows {
        // A file's violation has no name that could fill the first of two lines.
        if all_fit || name_width == 0 {
            let name = align_left(row.name_cell(), name_width);
            canvas.signed(
                Sign::Violation,
                &[red(&rule), plain(&name), plain(&row.text)],
            )?;
        } else {
            canvas.signed(Sign::Violation, &[red(&rule), plain(row.name_cell())])?;
            canvas.line(&[plain(INDENT), plain(&row.text)])?;
        }
    }
    Ok(())
}
