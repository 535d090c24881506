//! One checkpoint as a table or a tree, with its totals.

use std::io;

use super::canvas::{BOLD, CYAN, Canvas, DIM, PLAIN, RED, left, right, width};
use super::{findings, notes, tree};
use crate::names::literal;
use crate::render::Style;
use crate::render::model::numbers;
use crate::result::{InspectedTensor, Inspection, Totals};
use crate::text::json;
use crate::text::{escape, plural};

pub(in crate::render) fn write(
    canvas: &mut Canvas,
    inspection: &Inspection,
    style: &Style,
) -> io::Result<()> {
    canvas.line(&[(
        &numbers::source(&inspection.source, inspection.revision.as_deref()),
        BOLD,
    )])?;
    match style.tree {
        true => tree::write(canvas, &inspection.tensors, !style.all)?,
        false => table(canvas, &inspection.tensors)?,
    }
    canvas.gap();
    if style.metadata {
        metadata(canvas, inspection)?;
    }
    canvas.gap();
    findings(canvas, &inspection.findings, style)?;
    notes(canvas, inspection.malformed.iter(), &inspection.notes)?;
    canvas.gap();
    totals(canvas, inspection)
}

fn table(canvas: &mut Canvas, tensors: &[InspectedTensor]) -> io::Result<()> {
    const TITLES: [&str; 11] = [
        "#", "name", "dtype", "shape", "bytes", "mean", "std", "min", "max", "NaN", "inf",
    ];
    let count = if tensors.iter().any(|tensor| tensor.stats.is_some()) {
        TITLES.len()
    } else {
        5
    };
    let cells = |(index, tensor): (usize, &InspectedTensor)| {
        let dtype = escape(tensor.dtype.name()).into_owned();
        let mut cells = vec![
            index.to_string(),
            literal(&tensor.name),
            dtype,
            format!("{:?}", tensor.shape),
            tensor.bytes.to_string(),
        ];
        if let Some(stats) = &tensor.stats {
            cells.extend([stats.mean, stats.std, stats.min, stats.max].map(numbers::figure));
            cells.extend([stats.nan.to_string(), stats.inf.to_string()]);
        }
        cells
    };
    let titles = TITLES[..count]
        .iter()
        .map(|title| title.to_string())
        .collect();
    let rows: Vec<Vec<String>> = std::iter::once(titles)
        .chain(tensors.iter().enumerate().map(cells))
        .collect();
    let mut widths: Vec<usize> = (0..count)
        .map(|at| {
            rows.iter()
                .filter_map(|row| row.get(at))
                .map(|cell| width(cell))
                .max()
                .unwrap_or(0)
        })
        .collect();
    let others = widths.iter().map(|width| width + 2).sum::<usize>() - widths[1] - 2;
    widths[1] = widths[1].min(canvas.width.saturating_sub(others));

    canvas.gap();
    for (at, row) in rows.iter().enumerate() {
        let (ink, accent) = if at == 0 { (DIM, DIM) } else { (PLAIN, CYAN) };
        let (mut index, mut name) = (right(&row[0], widths[0]) + "  ", left(&row[1], widths[1]));
        if width(&name) > widths[1] {
            canvas.line(&[(&index, DIM), (&name, ink)])?;
            (index, name) = (" ".repeat(index.len()), " ".repeat(widths[1]));
        }
        let (dtype, shape) = (
            format!("  {}", left(&row[2], widths[2])),
            format!("  {}", left(&row[3], widths[3])),
        );
        let figures: String = row
            .iter()
            .zip(&widths)
            .skip(4)
            .map(|(cell, width)| right(cell, width + 2))
            .collect();
        let nonfinite = at > 0
            && tensors[at - 1]
                .stats
                .as_ref()
                .is_some_and(|stats| stats.nonfinite() > 0);
        canvas.line(&[
            (&index, DIM),
            (&name, ink),
            (&dtype, accent),
            (&shape, ink),
            (&figures, if nonfinite { RED } else { ink }),
        ])?;
    }
    Ok(())
}

fn metadata(canvas: &mut Canvas, inspection: &Inspection) -> io::Result<()> {
    canvas.line(&[(
        if inspection.metadata.is_empty() {
            "no metadata"
        } else {
            "metadata"
        },
        BOLD,
    )])?;
    for (key, value) in &inspection.metadata {
        // A list of numbers reads better on its one line.
        let pretty = json::canonical(value).filter(|_| value.contains('{') || value.len() > 80);
        let mut lines = pretty.as_deref().unwrap_or(value).lines();
        canvas.line(&[
            ("  ", PLAIN),
            (key, CYAN),
            (": ", PLAIN),
            (lines.next().unwrap_or(""), PLAIN),
        ])?;
        lines.try_for_each(|line| canvas.line(&[("  ", PLAIN), (line, PLAIN)]))?;
    }
    Ok(())
}

fn totals(canvas: &mut Canvas, inspection: &Inspection) -> io::Result<()> {
    let cells = |totals: &Totals| {
        [
            plural(totals.tensors, "tensor"),
            numbers::parameters(totals.elements),
            numbers::bytes(totals.bytes),
        ]
    };
    let bits = |totals: &Totals| {
        format!(
            "{:.2} bits per weight",
            totals.bytes as f64 * 8.0 / totals.elements.max(1) as f64
        )
    };
    let names = inspection
        .dtypes
        .keys()
        .map(|dtype| width(&escape(dtype.name())))
        .max()
        .unwrap_or(0);
    for (dtype, totals) in &inspection.dtypes {
        let figures: String = cells(totals)
            .iter()
            .zip([16, 16, 11])
            .map(|(cell, columns)| right(cell, columns))
            .collect();
        let density = if dtype.bits().is_none() {
            format!("  {}", bits(totals))
        } else {
            String::new()
        };
        canvas.line(&[
            ("  ", PLAIN),
            (&left(&escape(dtype.name()), names), CYAN),
            (&figures, PLAIN),
            (&density, PLAIN),
        ])?;
    }
    let mut parts = cells(&inspection.summary).to_vec();
    parts.extend(
        inspection
            .dtypes
            .keys()
            .any(|dtype| dtype.bits().is_none())
            .then(|| bits(&inspection.summary)),
    );
    parts.extend((inspection.ignored > 0).then(|| format!("{} ignored", inspection.ignored)));
    canvas.line(&[(&parts.join(" · "), BOLD)])
}
