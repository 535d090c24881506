//! The data of a series' page, which scripts/series/ draws.

use std::io::{self, Write};

use serde::Serialize;

use super::list::{Item, List};
use super::page;
use super::size::{REMARKS_BYTES, SERIES_PART_BYTES, rounded_share, take_within};
use crate::render::model::{FamilyCurve, SeriesView, StepRow, shorten_hub_paths};
use crate::render::style::Style;
use crate::render::text;
use crate::result::{Curve, Series};
use crate::text::escape;

/// How many lines the chart has, and how many rows the heatmap.
const MAX_FAMILIES: usize = 64;
const MAX_LAYERS: usize = 256;

const SCRIPTS: &[&str] = &[
    include_str!("scripts/series/steps.js"),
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
    warnings: List,
    folder: &'a str,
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
    from_previous: String,
    from_first: String,
    top_family: Option<&'a str>,
    /// How many tensors have NaN or infinity.
    nonfinite: usize,
    is_broken: bool,
    touches_break: bool,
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
    is_background: bool,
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
    let families = view.families.iter().take(MAX_FAMILIES).map(family_data);
    let families = take_within(SERIES_PART_BYTES, families);
    let layers = series.layers.iter().take(MAX_LAYERS).map(curve_data);
    let layers = take_within(SERIES_PART_BYTES, layers);
    PageData {
        headline: view.headline.as_deref(),
        passed: view.passed(),
        remarks: List::of_sentences(REMARKS_BYTES, view.remarks_and_notes()),
        warnings: warnings(series),
        folder: &view.folder,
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
        from_previous: row.drift_from_previous(),
        from_first: row.drift_from_first(),
        top_family: step.top_family.as_deref(),
        nonfinite: step.from_previous.nonfinite,
        is_broken: row.is_broken,
        touches_break: row.touches_break(),
        violations: step.gate.as_ref().map(|gate| gate.violations.len()),
    }
}

fn warnings(series: &Series) -> List {
    let warnings = series.warnings.iter();
    let sentences = warnings.map(|warning| escape(&shorten_hub_paths(warning)).into_owned());
    List::of_sentences(REMARKS_BYTES, sentences)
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

fn curve_data(curve: &Curve) -> CurveData {
    let shown = |drifts: &[Option<f64>]| drifts.iter().copied().map(rounded_share).collect();
    CurveData {
        name: escape(&curve.name).into_owned(),
        from_previous: shown(&curve.from_previous),
        from_first: shown(&curve.from_first),
        is_background: false,
    }
}

fn family_data(family: &FamilyCurve) -> CurveData {
    CurveData {
        is_background: family.is_background,
        ..curve_data(family.curve)
    }
}
