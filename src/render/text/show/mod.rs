//! The `show` screen: one tensor's figures, what moved most in it, and two pictures.

mod lists;
mod panel;
mod pictures;

use std::io::{self, Write};

use super::canvas::Canvas;
use super::columns::SPACER;
use super::span::{bold, cyan, dim, plain};
use super::{inputs, sections};
use crate::names::literal;
use crate::render::model::{InputRow, Sign, numbers};
use crate::render::style::Style;
use crate::result::{Closeup, ComparedAs, Delta, Side, Status, TensorDiff};
use panel::write_side_by_side;

pub fn write(out: &mut dyn Write, closeup: &Closeup, style: &Style) -> io::Result<()> {
    let canvas = &mut Canvas::new(out, style);
    let tensor = &closeup.tensor;
    inputs::write(
        canvas,
        &InputRow::new(&closeup.before),
        &InputRow::new(&closeup.after),
    )?;
    canvas.gap();
    title(canvas, tensor)?;
    canvas.signed(Sign::Blank, &[plain(&outcome(tensor))])?;
    write_side_by_side(canvas, lists::statistics(tensor))?;
    write_side_by_side(canvas, lists::rankings(closeup))?;
    if let Some(profile) = &tensor.profile {
        let mut panels = vec![pictures::map(profile)];
        panels.extend(pictures::spread(profile));
        write_side_by_side(canvas, panels)?;
    }
    canvas.gap();
    sections::malformed(canvas, &closeup.before.malformed)?;
    if closeup.after.malformed != closeup.before.malformed {
        sections::malformed(canvas, &closeup.after.malformed)?;
    }
    sections::notes(canvas, &closeup.notes, style.detail())
}

/// "~ lm_head.weight  F32 [8, 4] → BF16 [9, 4]  was output.weight".
fn title(canvas: &mut Canvas, tensor: &TensorDiff) -> io::Result<()> {
    let sides = tensor.before.iter().chain(&tensor.after);
    let mut types: Vec<String> = sides
        .map(|Side { dtype, shape, .. }| format!("{dtype} {shape:?}"))
        .collect();
    types.dedup();
    let origin = match tensor.sides() {
        _ if !tensor.mapped_from.is_empty() => "through a map".to_owned(),
        Some((before, _)) if tensor.is_renamed() => format!("was {}", literal(&before.name)),
        _ => String::new(),
    };
    let name = literal(&tensor.name);
    let types = types.join(" → ");
    canvas.signed(
        sign(tensor),
        &[
            bold(&name),
            plain(SPACER),
            cyan(&types),
            plain(SPACER),
            dim(&origin),
        ],
    )
}

fn sign(tensor: &TensorDiff) -> Sign {
    match tensor.status {
        _ if tensor.has_new_nonfinite() => Sign::Alarm,
        Status::Unchanged => Sign::Unchanged,
        Status::Changed => Sign::Changed,
        Status::Added => Sign::Added,
        Status::Removed => Sign::Removed,
        Status::Reshaped => Sign::Restructured,
        Status::NotCompared | Status::Unknown => Sign::NotCompared,
    }
}

/// What became of the values, or why that is not known.
fn outcome(tensor: &TensorDiff) -> String {
    if let Some(delta) = &tensor.delta {
        let arrangement = match tensor.compared_as {
            Some(ComparedAs::Overlap) => "in the part that both have, ",
            Some(ComparedAs::Transposed) => "with BEFORE transposed, ",
            Some(ComparedAs::Permuted) => "with BEFORE's axes permuted, ",
            Some(ComparedAs::Flat) => "in row-major order, ",
            Some(ComparedAs::Unknown) | None => "",
        };
        return format!("{arrangement}{}", figures(delta));
    }
    let outcome = match tensor.status {
        Status::Added => "only in AFTER",
        Status::Removed => "only in BEFORE",
        Status::Unchanged => "not decoded, and its bytes are equal",
        Status::Changed => "not decoded, and its bytes differ",
        _ => "not compared",
    };
    match &tensor.reason {
        Some(reason) => format!("{outcome}: {reason}"),
        None => outcome.to_owned(),
    }
}

fn figures(delta: &Delta) -> String {
    if delta.changed == 0 {
        return format!("all {} values are equal", delta.compared);
    }
    let mut figures = vec![
        format!("{} of {} values differ", delta.changed, delta.compared),
        format!("rel L2 {}", numbers::percent(delta.rel_l2)),
        format!("cosine {}", cosine(delta.cosine)),
        format!("max |Δ| {}", numbers::figure(delta.max_abs)),
        format!("RMS Δ {}", numbers::figure(delta.rmse)),
    ];
    if delta.applied.is_some() {
        figures.push(format!("applied {}", numbers::figure(delta.applied)));
    }
    figures.join(" · ")
}

/// With the digits that it takes to tell it from 1.
fn cosine(cosine: Option<f64>) -> String {
    match cosine {
        Some(cosine) => numbers::Unit::Plain.distinct(cosine, 1.0),
        None => numbers::figure(None),
    }
}
