//! A run on one screen: a row for each step, a sparkline for each family, and what happened when.

use std::io;

use super::canvas::{BOLD, CYAN, Canvas, DIM, GREEN, PLAIN, RED, left, right, width};
use super::diff::breaches;
use crate::render::Style;
use crate::render::model::{self, Level, numbers, series as story};
use crate::result::Series;
use crate::text::{escape, plural};

const MOST_FAMILIES: usize = 12;
const BAR: usize = 12;

pub(in crate::render) fn write(
    canvas: &mut Canvas,
    series: &Series,
    style: &Style,
) -> io::Result<()> {
    let labels = story::labels(series);
    canvas.line(&[
        ("first  ", DIM),
        (&numbers::source(&series.first, None), BOLD),
    ])?;
    canvas.gap();
    steps(canvas, series, &labels[1..])?;
    canvas.gap();
    families(canvas, series, style)?;
    canvas.gap();
    story::events(series, &labels)
        .iter()
        .try_for_each(|(sign, text)| canvas.signed(*sign, &[(text, PLAIN)]))?;
    canvas.gap();
    series
        .failure
        .iter()
        .try_for_each(|report| breaches(canvas, &model::breaches(report, style.all)))?;
    let ink = if series.first_failure.is_some() {
        RED
    } else {
        GREEN
    };
    story::headline(series, &labels)
        .iter()
        .try_for_each(|headline| canvas.line(&[(headline, ink.bold())]))
}

fn steps(canvas: &mut Canvas, series: &Series, labels: &[String]) -> io::Result<()> {
    let names = labels
        .iter()
        .map(|label| width(label))
        .max()
        .unwrap_or(0)
        .max(4);
    let scale = series
        .steps
        .iter()
        .filter_map(|step| step.from_previous.rel_l2)
        .fold(0.0, f64::max);
    let room = canvas.width.saturating_sub(names + BAR + 33);
    canvas.signed(
        ' ',
        &[
            (&left("step", names), BOLD),
            (
                &format!("  from first  from previous  {:BAR$}  moved most", ""),
                DIM,
            ),
        ],
    )?;
    for (step, label) in series.steps.iter().zip(labels) {
        let sign = match &step.gate {
            Some(gate) if !gate.passed => '✗',
            _ if !step.new_nonfinite.is_empty() => '!',
            _ if story::is_restructured(step) => '±',
            _ if step.from_previous.changed == 0 => '=',
            _ => '~',
        };
        let drift = step.from_previous.rel_l2;
        let bar = "█".repeat((drift.unwrap_or(0.0) / scale * BAR as f64).ceil() as usize);
        // The end of a family's name says most, and a `*` for the rest keeps it a pattern.
        let family = step.top_family.as_deref().unwrap_or_default();
        let tails = family
            .match_indices('.')
            .map(|(at, _)| format!("*{}", &family[at..]).replace("*.*", "*"));
        let family = [family.to_owned()]
            .into_iter()
            .chain(tails)
            .find(|name| width(name) <= room)
            .unwrap_or_else(|| family.to_owned());
        let figures = (
            right(&numbers::percent(step.from_first.rel_l2), 12),
            right(&numbers::percent(drift), 15),
        );
        canvas.signed(
            sign,
            &[
                (&left(label, names), PLAIN),
                (&figures.0, PLAIN),
                (&figures.1, BOLD),
                (&format!("  {}  ", left(&bar, BAR)), CYAN),
                (&family, DIM),
            ],
        )?;
    }
    Ok(())
}

fn families(canvas: &mut Canvas, series: &Series, style: &Style) -> io::Result<()> {
    let ranked = story::ranked(&series.families);
    let Some(&(_, scale)) = ranked.first() else {
        return Ok(());
    };
    let shown = &ranked[..ranked.len().min(style.top.unwrap_or(if style.all {
        usize::MAX
    } else {
        MOST_FAMILIES
    }))];
    let names = shown
        .iter()
        .map(|(curve, _)| width(&escape(&curve.name)))
        .max()
        .unwrap_or(0)
        .clamp(6, canvas.width - 25);
    canvas.signed(
        ' ',
        &[
            (&left("family", names), BOLD),
            ("  from first  by step", DIM),
        ],
    )?;
    for (curve, most) in shown {
        let level = |(drift, step): (&Option<f64>, &crate::result::Step)| match drift {
            Some(0.0) => Level::Unchanged,
            Some(drift) => Level::of(*drift, scale),
            None if step.from_previous.nonfinite > 0 => Level::Nonfinite,
            None => Level::Unknown,
        };
        let levels: Vec<_> = curve
            .from_previous
            .iter()
            .zip(&series.steps)
            .map(level)
            .collect();
        let (total, line) = (
            numbers::percent(curve.from_first.last().copied().flatten()),
            Level::sparkline(&levels, canvas.width - names - 16),
        );
        let sign = if *most == 0.0 && levels.iter().all(|level| *level == Level::Unchanged) {
            '='
        } else {
            '~'
        };
        canvas.signed(
            sign,
            &[
                (&left(&curve.name, names), PLAIN),
                (&right(&total, 12), PLAIN),
                (&format!("  {line}"), CYAN),
            ],
        )?;
    }
    if shown.len() < ranked.len() {
        canvas.signed(
            ' ',
            &[(
                &format!(
                    "… {} (--all shows them)",
                    plural(ranked.len() - shown.len(), "more curve")
                ),
                DIM,
            )],
        )?;
    }
    Ok(())
}
