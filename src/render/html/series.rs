//! The data of a series' page.

use std::io::{self, Write};

use serde_json::json;

use super::{brief, page, within};
use crate::render::model::{self, series as story};
use crate::render::{Style, text};
use crate::result::{Curve, Series};
use crate::text::escape;

const CURVES: usize = 3_000_000;
const MOST_FAMILIES: usize = 64;
const MOST_LAYERS: usize = 256;

pub(in crate::render) fn write(out: &mut dyn Write, series: &Series) -> io::Result<()> {
    let (labels, style) = (story::labels(series), Style::default());
    let curve = |curve: &Curve| {
        json!([
            escape(&curve.name),
            Vec::from_iter(curve.from_previous.iter().copied().map(brief)),
            Vec::from_iter(curve.from_first.iter().copied().map(brief))
        ])
    };
    let families = within(
        CURVES,
        story::ranked(&series.families)
            .into_iter()
            .take(MOST_FAMILIES)
            .map(|(family, _)| curve(family)),
    );
    let layers = within(CURVES, series.layers.iter().take(MOST_LAYERS).map(curve));
    let steps = series.steps.iter().zip(&labels[1..]).map(|(step, label)| {
        json!({
            "label": label,
            "drift": [brief(step.from_previous.rel_l2), brief(step.from_first.rel_l2)],
            "family": step.top_family,
            "nonfinite": step.from_previous.nonfinite,
            "violations": step.gate.as_ref().map(|gate| gate.violations.len()),
        })
    });
    let breaches = series
        .failure
        .as_ref()
        .map_or(Vec::new(), |report| model::breaches(report, false));
    let violations = within(
        CURVES,
        breaches
            .iter()
            .map(|breach| json!([breach.rule, breach.name, breach.text])),
    );
    let events: Vec<_> = story::events(series, &labels)
        .into_iter()
        .map(|(sign, text)| json!([sign, "", text]))
        .collect();
    let data = json!({
        "headline": story::headline(series, &labels),
        "passed": series.first_failure.is_none(),
        "first": labels[0],
        "steps": Vec::from_iter(steps),
        "events": {"rows": events, "more": 0},
        "violations": {"more": breaches.len() - violations.len(), "rows": violations},
        "leftOut": [series.families.len() - families.len(), series.layers.len() - layers.len()],
        "families": families,
        "layers": layers,
    });
    let mut screen = Vec::new();
    text::series::write(&mut text::Canvas::new(&mut screen, &style), series, &style)?;
    page(out, &screen, &data, include_str!("series.js"))
}
