//! The series screen: a row for each step, a sparkline for each family, and what happened when.

use std::io::{self, Write};

use super::canvas::{Canvas, GUTTER};
use super::columns::{SPACER, SPACING, align_left, align_right, max_width, width};
use super::sections;
use super::span::{GREEN, RED, bold, cyan, dim, inked, plain};
use crate::render::model::sparkline::{self, Level};
use crate::render::model::{FamilyCurve, SeriesView, Sign, StepRow, source_name};
use crate::render::style::Style;
use crate::text::{escape, plural};

/// How many families a brief report shows.
const MAX_FAMILIES: usize = 12;

const STEP_TITLE: &str = "step";
const FAMILY_TITLE: &str = "family";

/// The titles of the two drifts, whose columns are as wide as these.
const FROM_FIRST: &str = "  from first";
const FROM_PREVIOUS: &str = "  from previous";

/// The columns that the largest step's bar fills.
const BAR_WIDTH: usize = 12;
/// The columns that families' names leave for their sparklines.
const MIN_SPARKLINE: usize = 9;

/// The columns of a row in each table, besides its names and its sparkline.
const STEP_FIXED_WIDTH: usize =
    GUTTER + FROM_FIRST.len() + FROM_PREVIOUS.len() + SPACING + BAR_WIDTH + SPACING;
const FAMILY_FIXED_WIDTH: usize = GUTTER + FROM_FIRST.len() + SPACING;

pub fn write(out: &mut dyn Write, view: &SeriesView, style: &Style) -> io::Result<()> {
    let canvas = &mut Canvas::new(out, style);
    let first = source_name(&view.series.first, None);
    canvas.line(&[dim("first  "), bold(&first)])?;
    canvas.gap();
    steps(canvas, &view.steps)?;
    canvas.gap();
    families(canvas, view, style.ranking_limit(MAX_FAMILIES))?;
    canvas.gap();
    for event in &view.events {
        canvas.signed(event.sign, &[plain(&event.text)])?;
    }
    sections::notes(canvas, &view.series.notes, style.detail())?;
    canvas.gap();
    verdict(canvas, view)
}

fn steps(canvas: &mut Canvas, rows: &[StepRow]) -> io::Result<()> {
    let label_width = max_width(rows.iter().map(|row| &row.label)).max(STEP_TITLE.len());
    let family_width = canvas.width.saturating_sub(label_width + STEP_FIXED_WIDTH);
    let largest_drift = rows.iter().filter_map(StepRow::drift).fold(0.0, f64::max);

    let step_title = align_left(STEP_TITLE, label_width);
    let titles = format!("{FROM_FIRST}{FROM_PREVIOUS}{}moved most", bar(0.0));
    canvas.signed(Sign::Blank, &[bold(&step_title), dim(&titles)])?;
    for row in rows {
        let from_first = row.drift_from_first();
        let from_previous = row.drift_from_previous();
        let family = row.step.top_family.as_deref().unwrap_or_default();
        canvas.signed(
            row.sign(),
            &[
                plain(&align_left(&row.label, label_width)),
                plain(&align_right(&from_first, FROM_FIRST.len())),
                bold(&align_right(&from_previous, FROM_PREVIOUS.len())),
                cyan(&bar(row.drift().unwrap_or(0.0) / largest_drift)),
                dim(&shorten_family(family, family_width)),
            ],
        )?;
    }
    Ok(())
}

/// The bar's cell, with its spacing, filled to `share`. It is empty for the NaN of 0 / 0.
fn bar(share: f64) -> String {
    let blocks = "█".repeat((share * BAR_WIDTH as f64).ceil() as usize);
    format!("{SPACER}{}{SPACER}", align_left(&blocks, BAR_WIDTH))
}

/// The end of a family's name says most, and a `*` for the rest keeps it a pattern.
/// If not even its last segment fits, it is left whole.
fn shorten_family(family: &str, room: usize) -> String {
    if width(family) <= room {
        return family.to_owned();
    }
    family
        .match_indices('.')
        .map(|(dot, _)| format!("*{}", &family[dot..]).replace("*.*", "*"))
        .find(|tail| width(tail) <= room)
        .unwrap_or_else(|| family.to_owned())
}

fn families(canvas: &mut Canvas, view: &SeriesView, limit: usize) -> io::Result<()> {
    if view.families.is_empty() {
        return Ok(());
    }
    let (shown, hidden) = view.families.split_at(limit.min(view.families.len()));
    let widest_name = max_width(shown.iter().map(|family| escape(&family.curve.name)));
    let room = canvas.width - FAMILY_FIXED_WIDTH - MIN_SPARKLINE;
    let name_width = widest_name.clamp(FAMILY_TITLE.len(), room);

    let family_title = align_left(FAMILY_TITLE, name_width);
    let titles = format!("{FROM_FIRST}{SPACER}by step");
    canvas.signed(Sign::Blank, &[bold(&family_title), dim(&titles)])?;
    for family in shown {
        family_row(canvas, view, family, name_width)?;
    }
    if !hidden.is_empty() {
        sections::left_out(canvas, Sign::Blank, &plural(hidden.len(), "more curve"))?;
    }
    Ok(())
}

fn family_row(
    canvas: &mut Canvas,
    view: &SeriesView,
    family: &FamilyCurve,
    name_width: usize,
) -> io::Result<()> {
    let levels = &view.levels(family);
    let never_moved = levels.iter().all(|&level| level == Level::Unchanged);
    let sign = if never_moved {
        Sign::Unchanged
    } else {
        Sign::Changed
    };
    let name = align_left(&family.curve.name, name_width);
    let total_drift = align_right(&view.total_drift(family), FROM_FIRST.len());
    let by_step = sparkline::draw(levels, canvas.width - FAMILY_FIXED_WIDTH - name_width);
    let by_step = format!("{SPACER}{by_step}");
    canvas.signed(sign, &[plain(&name), plain(&total_drift), cyan(&by_step)])
}

fn verdict(canvas: &mut Canvas, view: &SeriesView) -> io::Result<()> {
    if let Some(label) = view.first_failure() {
        canvas.signed(Sign::Blank, &[bold(&format!("violations at {label}"))])?;
    }
    sections::violations(canvas, &view.violations)?;
    sections::remarks(canvas, &view.remarks)?;
    let Some(headline) = &view.headline else {
        return canvas.line(&[dim(
            "not gated: a series passes or fails only under gate flags",
        )]);
    };
    let color = if view.passed() { GREEN } else { RED };
    canvas.line(&[inked(headline, color.bold())])
}
