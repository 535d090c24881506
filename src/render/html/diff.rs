//! The data of a comparison's page. What does not fit its size is counted; the least notable goes first.

use std::io::{self, Write};

use foldhash::HashSet;
use serde_json::{Value, json};

use super::{brief, heatmap, page, within};
use crate::names::literal;
use crate::render::model::{self, Overview, numbers};
use crate::render::{Style, text};
use crate::result::{Input, Report, Side, Status, TensorDiff};
use crate::text::{abridge, escape, plural};

/// Bytes for each part. Together with the heatmap and the text they keep the page under 15 MB.
const TENSORS: usize = 6_500_000;
const PICTURES: usize = 3_000_000;
const FAMILIES: usize = 1_000_000;
const LIST: usize = 250_000;

pub(super) fn state(tensor: &TensorDiff) -> &'static str {
    match tensor.status {
        _ if tensor.has_new_nonfinite() => "nonfinite",
        Status::Unchanged => "unchanged",
        Status::Changed => "changed",
        Status::Added => "added",
        Status::Removed => "removed",
        Status::Reshaped => "reshaped",
        Status::NotCompared => "not compared",
    }
}

/// Drift is squeezed into 0..1, so that the states that are worse than any drift can lie above it.
pub(super) fn severity(tensor: &TensorDiff) -> f64 {
    match state(tensor) {
        "nonfinite" => 3.0,
        "unchanged" => -1.0,
        "changed" => tensor.drift().map_or(0.0, |delta| {
            delta.rel_l2.map_or(1.0, |drift| drift / (1.0 + drift))
        }),
        _ => 2.0,
    }
}

fn side(side: &Option<Side>) -> Value {
    let Some(side) = side else { return Value::Null };
    let stats = side.stats.as_ref().map(|s| {
        json!([
            brief(s.mean),
            brief(s.std),
            brief(s.min),
            brief(s.max),
            s.nan,
            s.inf,
            s.zeros
        ])
    });
    json!([escape(&abridge(side.dtype.name(), 60)), side.shape, stats])
}

/// The order of the fields is that of `unpack` in diff.js.
fn row(tensor: &TensorDiff, family: usize, failed: bool) -> Box<serde_json::value::RawValue> {
    let delta = tensor.delta.as_ref().map(|d| {
        json!([
            brief(d.rel_l2),
            brief(d.max_abs),
            brief(d.rmse),
            d.cosine,
            d.changed,
            d.compared,
            d.max_abs_index,
            brief(d.applied)
        ])
    });
    let was = tensor
        .names()
        .before
        .filter(|_| tensor.is_renamed())
        .map(|name| format!("was {}", literal(name)));
    let note = was.or(tensor
        .reason
        .as_deref()
        .map(|reason| escape(reason).into_owned()));
    let fields = json!([
        literal(&abridge(&tensor.name, 500)),
        family,
        state(tensor),
        u8::from(failed),
        side(&tensor.before),
        side(&tensor.after),
        delta,
        note.as_deref().map(|note| abridge(note, 500))
    ]);
    crate::render::json::raw(&fields)
}

fn input(input: &Input) -> [String; 2] {
    let size = format!(
        "{}, {}, {}",
        plural(input.totals.tensors, "tensor"),
        numbers::parameters(input.totals.elements),
        numbers::dtypes(&input.dtypes)
    );
    [
        numbers::source(&input.source, input.revision.as_deref()),
        size,
    ]
}

/// Rows of text, and how many more there are.
fn list(rows: Vec<Value>, hidden: usize) -> Value {
    let total = rows.len();
    let rows = within(LIST, rows.into_iter());
    json!({"more": hidden + total - rows.len(), "rows": rows})
}

pub(in crate::render) fn write(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let (diff, style) = (&report.diff, Style::default());
    let failed: HashSet<&str> = report
        .gate
        .violations
        .iter()
        .filter(|_| report.gate.custom)
        .filter_map(|violation| violation.tensor.as_deref())
        .collect();
    let rank: Vec<f64> = diff
        .tensors
        .iter()
        .map(|tensor| {
            severity(tensor)
                + if failed.contains(&*tensor.name) {
                    5.0
                } else {
                    0.0
                }
        })
        .collect();

    let mut families = model::families(diff, 0..diff.tensors.len(), false);
    families
        .iter_mut()
        .for_each(|family| family.members.sort_by(|&a, &b| rank[b].total_cmp(&rank[a])));
    families.sort_by(|a, b| rank[b.members[0]].total_cmp(&rank[a.members[0]]));
    let names = within(
        FAMILIES,
        families.iter().map(|family| {
            (
                abridge(&family.pattern(), 500).into_owned(),
                family.members.len(),
            )
        }),
    );
    // Each family's worst member goes first, so that no family is lost to the size of another.
    let mut order: Vec<(bool, usize, usize)> = Vec::new();
    for (number, family) in families.iter().enumerate().take(names.len()) {
        order.extend(
            family
                .members
                .iter()
                .enumerate()
                .map(|(place, &at)| (place > 0, at, number)),
        );
    }
    order.sort_by(|a, b| a.0.cmp(&b.0).then(rank[b.1].total_cmp(&rank[a.1])));
    let tensors = within(
        TENSORS,
        order.iter().map(|&(_, at, family)| {
            row(
                &diff.tensors[at],
                family,
                failed.contains(&*diff.tensors[at].name),
            )
        }),
    );
    let pictures = within(
        PICTURES,
        order[..tensors.len()]
            .iter()
            .map(|&(_, at, _)| diff.tensors[at].profile.as_deref()),
    );
    let mut places = vec![None; diff.tensors.len()];
    order[..tensors.len()]
        .iter()
        .enumerate()
        .for_each(|(place, &(_, at, _))| places[at] = Some(place));
    let (grids, unmapped) = heatmap::grids(&diff.tensors, |at| places[at]);

    let breaches = model::breaches(report, false)
        .into_iter()
        .filter(|breach| report.gate.custom || breach.name.is_empty());
    let (findings, overview, metadata) = (
        model::findings(&diff.findings, false),
        Overview::new(report, &style),
        model::key_changes(&diff.metadata, true),
    );
    let structure = overview
        .structure
        .iter()
        .flat_map(|(_, section)| &section.rows);
    let notes = report
        .gate
        .warnings
        .iter()
        .chain(&diff.notes)
        .map(|note| escape(&numbers::shortened(note)).into_owned());
    let story = json!({
        "passed": report.gate.passed,
        "gated": report.gate.custom,
        "headline": model::headline(report),
        "tally": model::tally(&diff.summary, diff.structure_only),
        "inputs": [input(&diff.before), input(&diff.after)],
        "violations": list(breaches.map(|breach| json!([breach.rule, breach.name, breach.text])).collect(), 0),
        "findings": list(findings.rows.iter().map(|row| json!([row.id, format!("{} {}", row.families.join(", "), row.count.as_deref().unwrap_or("")), row.message])).collect(), findings.hidden),
        "structure": list(structure.map(|row| json!([row.sign, row.name, row.note])).collect(), overview.structure.iter().map(|(_, section)| section.hidden).sum()),
        "metadata": list(metadata.rows.iter().map(|row| json!([row.sign, row.key, row.lines.iter().fold(row.summary.clone(), |text, (sign, line)| format!("{text}{sign} {line}\n"))])).collect(), 0),
        "notes": list(notes.chain(model::pattern_counts(&report.gate)).map(|note| json!(["", "", note])).collect(), 0),
        "total": diff.tensors.len(),
        "unmapped": unmapped,
    });

    let mut screen = Vec::new();
    text::diff::write(&mut text::Canvas::new(&mut screen, &style), report, &style)?;
    page(
        out,
        &screen,
        &(story, grids, names, tensors, pictures),
        include_str!("diff.js"),
    )
}
