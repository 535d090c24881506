//! Reports for a terminal or a log. A sign in the gutter carries each line's meaning; colour repeats it.

mod canvas;
pub(super) mod diff;
pub(super) mod inspect;
pub(super) mod series;
mod table;
mod tree;

use std::io;

pub(super) use canvas::Canvas;
use canvas::{BOLD, DIM, PLAIN, RED, YELLOW};

use super::Style;
use super::model::{self, numbers};
use crate::result::Finding;
use crate::text::plural;

const MOST_NOTES: usize = 10;

fn findings(canvas: &mut Canvas, findings: &[Finding], style: &Style) -> io::Result<()> {
    let section = model::findings(findings, style.all);
    if !section.rows.is_empty() {
        canvas.signed(' ', &[("findings", BOLD)])?;
    }
    for row in &section.rows {
        canvas.signed(
            '*',
            &[
                (
                    &row.id,
                    if row.id == "nonfinite" {
                        RED.bold()
                    } else {
                        YELLOW.bold()
                    },
                ),
                (": ", PLAIN),
                (&row.message, PLAIN),
            ],
        )?;
        canvas.line(&[
            ("    ", PLAIN),
            (&row.families.join(", "), PLAIN),
            (" ", PLAIN),
            (row.count.as_deref().unwrap_or(""), DIM),
        ])?;
    }
    if section.hidden > 0 {
        canvas.signed(
            '*',
            &[(
                &format!(
                    "… {} (--all shows them)",
                    plural(section.hidden, "more finding")
                ),
                DIM,
            )],
        )?;
    }
    Ok(())
}

fn notes<'a>(
    canvas: &mut Canvas,
    malformed: impl Iterator<Item = &'a String>,
    notes: &[String],
) -> io::Result<()> {
    canvas.gap();
    for fault in malformed {
        canvas.signed(
            '!',
            &[("malformed: ", RED), (&numbers::shortened(fault), PLAIN)],
        )?;
    }
    for note in notes.iter().take(MOST_NOTES) {
        canvas.signed(' ', &[("note: ", DIM), (&numbers::shortened(note), DIM)])?;
    }
    if notes.len() > MOST_NOTES {
        canvas.signed(
            ' ',
            &[(
                &format!(
                    "… {} in the JSON report",
                    plural(notes.len() - MOST_NOTES, "more note")
                ),
                DIM,
            )],
        )?;
    }
    Ok(())
}
