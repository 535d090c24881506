//! The tables of the `show` screen: the statistics, and the slices and elements that moved most.

use super::panel::{Column, Panel};
use super::pictures::bar;
use crate::render::model::numbers::{self, Unit};
use crate::render::text::span::{CYAN, DIM, PLAIN, RED, YELLOW};
use crate::result::{
    Closeup, MovedElement, MovedSlice, NonfiniteElement, Slices, Stats, TensorDiff,
};
use crate::text::{abridge, escape};

/// The columns of the bar of the slice that moved most.
const BAR_WIDTH: usize = 10;
/// A longer token is cut.
const MAX_LABEL_CHARS: usize = 24;

/// `None` if neither side's values were read.
pub fn statistics(tensor: &TensorDiff) -> Option<Panel> {
    let mut titles = Vec::new();
    let mut sides = Vec::new();
    for (title, side) in [("before", &tensor.before), ("after", &tensor.after)] {
        if let Some(stats) = side.as_ref().and_then(|side| side.stats.as_ref()) {
            titles.push(title.to_owned());
            sides.push(stats);
        }
    }
    if sides.is_empty() {
        return None;
    }
    let figures = |title, figure: fn(&Stats) -> Option<f64>| {
        Column::of_figures(
            title,
            sides.iter().map(|stats| numbers::figure(figure(stats))),
        )
    };
    let counts = |title, count: fn(&Stats) -> u64| {
        Column::of_figures(title, sides.iter().map(|stats| count(stats).to_string()))
    };
    Some(Panel::untitled().with_table(&[
        Column::of_text("", DIM, titles.into_iter()),
        figures("mean", |stats| stats.mean),
        figures("std", |stats| stats.std),
        figures("min", |stats| stats.min),
        figures("max", |stats| stats.max),
        figures("norm", |stats| stats.l2),
        counts("zeros", |stats| stats.zeros),
        counts("NaN", |stats| stats.nan),
        counts("inf", |stats| stats.inf),
    ]))
}

/// The tables that have any rows.
pub fn rankings(closeup: &Closeup) -> Vec<Panel> {
    let mut panels = Vec::new();
    let has_rows = |slices: &&Slices| !slices.top.is_empty();
    if let Some(heads) = closeup.heads.as_ref().filter(has_rows) {
        panels.push(slices("heads", heads));
    }
    if let Some(chosen) = closeup.slices.as_ref().filter(has_rows) {
        let rank = closeup.tensor.latest().map_or(0, |side| side.shape.len());
        // Each slice of a vector is an element, and those have their own table.
        if rank > 1 || chosen.width > 1 || is_labelled(chosen) {
            panels.push(slices(&noun(chosen, rank), chosen));
        }
    }
    if !closeup.largest.is_empty() {
        panels.push(largest(&closeup.largest));
    }
    if !closeup.nonfinite.is_empty() {
        panels.push(nonfinite(&closeup.nonfinite));
    }
    panels
}

fn is_labelled(slices: &Slices) -> bool {
    slices.top.iter().any(|slice| slice.label.is_some())
}

/// What the slices of a tensor with `rank` axes are called.
fn noun(slices: &Slices, rank: usize) -> String {
    let single = match (rank, slices.axis) {
        _ if is_labelled(slices) => "tokens".to_owned(),
        (1, _) => "elements".to_owned(),
        (2, 0) => "rows".to_owned(),
        (2, _) => "columns".to_owned(),
        (_, axis) => format!("slices of axis {axis}"),
    };
    match slices.width {
        1 => single,
        width => format!("groups of {width} {single}"),
    }
}

fn slices(noun: &str, slices: &Slices) -> Panel {
    let each = |text: fn(&MovedSlice) -> String| slices.top.iter().map(text);
    let peak = slices
        .top
        .iter()
        .filter_map(|slice| slice.l2)
        .fold(0.0, f64::max);
    let bars = slices
        .top
        .iter()
        .map(|slice| bar(slice.l2.unwrap_or(0.0) / peak, BAR_WIDTH));
    let remark = format!("{} of {} changed", slices.changed, slices.count);
    Panel::titled(noun, &remark).with_table(&[
        Column::of_figures("#", each(|slice| slice.index.to_string())),
        Column::of_text("", YELLOW, each(label)),
        Column::of_figures("‖Δ‖", each(|slice| numbers::figure(slice.l2))),
        Column::of_figures("rel L2", each(|slice| numbers::percent(slice.rel_l2))),
        Column::of_text("", CYAN, bars),
    ])
}

fn label(slice: &MovedSlice) -> String {
    let label = slice.label.as_deref().unwrap_or_default();
    escape(&abridge(label, MAX_LABEL_CHARS)).into_owned()
}

fn largest(elements: &[MovedElement]) -> Panel {
    let each = |text: fn(&MovedElement) -> String| elements.iter().map(text);
    Panel::titled("largest changes", "").with_table(&[
        Column::of_text(
            "index",
            PLAIN,
            each(|element| format!("{:?}", element.index)),
        ),
        Column::of_figures(
            "before",
            each(|element| value(element.before, element.after)),
        ),
        Column::of_figures(
            "after",
            each(|element| value(element.after, element.before)),
        ),
        Column::of_figures("Δ", each(|element| signed(element.delta))),
    ])
}

/// To three digits, or to as many more as tell it from the value on the `other` side.
fn value(value: f64, other: f64) -> String {
    let figure = numbers::figure(value);
    if figure == numbers::figure(other) {
        return Unit::Plain.distinct(value, other);
    }
    figure
}

fn signed(delta: Option<f64>) -> String {
    let plus = if delta > Some(0.0) { "+" } else { "" };
    format!("{plus}{}", numbers::figure(delta))
}

fn nonfinite(elements: &[NonfiniteElement]) -> Panel {
    let each = |text: fn(&NonfiniteElement) -> String| elements.iter().map(text);
    Panel::titled("NaN or infinity", "the first that changed").with_table(&[
        Column::of_text("index", RED, each(|element| format!("{:?}", element.index))),
        Column::of_figures("before", each(|element| shortened(&element.before))),
        Column::of_figures("after", each(|element| shortened(&element.after))),
    ])
}

/// A finite value to three digits, and any other as it is.
fn shortened(value: &str) -> String {
    match value.parse::<f64>() {
        Ok(number) if number.is_finite() => numbers::figure(number),
        _ => escape(value).into_owned(),
    }
}
