//! The data of a series' page, which scripts/series/ draws.

use std::io::{self, Write};

use serde::Serialize;

use super::list::{Item, List};
use super::page;
use super::size::{REMARKS_BYTES, SERIES_PART_BYTES, rounded, take_within};
use crate::render::model::{SeriesView, StepRow};
use crate::render::style::Style;
use crate::render::text;
use crate::result::{Curve, Series};
use crate::text::escape;

/// How many lines the chart has, and how many rows the heatmap.
const MAX_FAMILIES: usize = 64;
const MAX_LAYERS: usize = 256;

const SCRIPTS: &[&str] = &[
    include_str!("scripts/series/chart.js"),
    include_str!("scripts/series/layers.js"),
    include_str!("scripts/series/page.js"),
];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PageData<'a> {
    /// `None` if the steps were not gated.
    headline: Option<&'a str>,
    passed: bool,
    remarks: List,
    first_label: &'a str,
    steps: Vec<StepData<'a>>,
    events: List,
    violations: List,
    families: Vec<CurveData>,
    families_left_out: usize,
    layers: Vec<CurveData>,
    layers_left_out: usize,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StepData<'a> {
    label: &'a str,
    from_previous: Option<f64>,
    from_first: Option<f64>,
    top_family: Option<&'a str>,
    /// How many tensors have NaN or infinity.
    nonfinite: usize,
    /// How many violations it has, if it was gated.
    violations: Option<usize>,
}

/// A family's or a layer's drift at each step.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CurveData {
    name: String,
    from_previous: Vec<Option<f64>>,
    from_first: Vec<Option<f64>>,
}

pub fn write(out: &mut dyn Write, series: &Series) -> io::Result<()> {
    let style = Style::default();
    let view = SeriesView::new(series, &style);
    let mut screen = Vec::new();
    text::write_series(&mut screen, &view, &style)?;
    page::write(out, &screen, &page_data(&view), SCRIPTS)
}

fn page_data<'a>(view: &'a SeriesView) -> PageData<'a> {
    let series = view.series;
    let ranked = view.families.iter().map(|family| family.curve);
    let families = curves(ranked.take(MAX_FAMILIES));
    let layers = curves(series.layers.iter().take(MAX_LAYERS));
    PageData {
        headline: view.headline.as_deref(),
        passed: view.passed(),
        remarks: List::of_sentences(REMARKS_BYTES, view.remarks_and_notes()),
        first_label: &view.first_label,
        steps: view.steps.iter().map(step).collect(),
        events: events(view),
        violations: List::of_violations(SERIES_PART_BYTES, &view.violations),
        families_left_out: series.families.len() - families.len(),
        families,
        layers_left_out: series.layers.len() - layers.len(),
        layers,
    }
}

fn step<'a>(row: &'a StepRow) -> StepData<'a> {
    let step = row.step;
    StepData {
        label: &row.label,
        from_previous: rounded(step.from_previous.drift()),
        from_first: rounded(step.from_first.drift()),
        top_family: step.top_family.as_deref(),
        nonfinite: step.from_previous.nonfinite,
        violations: step.gate.as_ref().map(|gate| gate.violations.len()),
    }
}

fn events(view: &SeriesView) -> List {
    let items = view.events.iter().map(|event| Item {
        tag: event.sign.to_string(),
        name: String::new(),
        text: event.text.clone(),
    });
    List {
        rows: items.collect(),
        more: 0,
    }
}

/// The first of `curves`, for as many as there is room for.
fn curves<'a>(curves: impl Iterator<Item = &'a Curve>) -> Vec<CurveData> {
    let data = curves.map(|curve| CurveData {
        name: escape(&curve.name).into_owned(),
        from_previous: curve.from_previous.iter().copied().map(rounded).collect(),
        from_first: curve.from_first.iter().copied().map(rounded).collect(),
    });
    take_within(SERIES_PART_BYTES, data)
}
