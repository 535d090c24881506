//! The inspect screen: one checkpoint as a table or a tree, with its metadata and totals.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::canvas::Canvas;
use super::columns::{SPACER, align_left, align_right, max_width};
use super::span::{bold, cyan, plain};
use super::{sections, tensors, tree};
use crate::catalog::Dtype;
use crate::render::model::{Tree, finding_rows, numbers, source_name};
use crate::render::style::{Detail, Style};
use crate::result::{Inspection, Totals};
use crate::text::{escape, json, plural};

/// A JSON list of up to this many bytes stays on one line.
const MAX_INLINE_LIST_BYTES: usize = 80;

/// The columns of a dtype's totals, each with the spacing before it.
const TENSORS_WIDTH: usize = 16;
const PARAMETERS_WIDTH: usize = 16;
const BYTES_WIDTH: usize = 11;

pub fn write(out: &mut dyn Write, inspection: &Inspection, style: &Style) -> io::Result<()> {
    let canvas = &mut Canvas::new(out, style);
    let source = source_name(&inspection.source, inspection.revision.as_deref());
    canvas.line(&[bold(&source)])?;
    if style.tree {
        tree::write(canvas, &Tree::new(&inspection.tensors, style.detail()))?;
    } else {
        canvas.gap();
        tensors::write(canvas, &inspection.tensors)?;
    }
    canvas.gap();
    if style.metadata {
        metadata(canvas, &inspection.metadata)?;
    }
    canvas.gap();
    sections::findings(canvas, &finding_rows(&inspection.findings, style.detail()))?;
    canvas.gap();
    sections::malformed(canvas, &inspection.malformed)?;
    // `inspect` has no `--all` that would show the rest.
    sections::notes(canvas, &inspection.notes, Detail::All)?;
    canvas.gap();
    totals_by_dtype(canvas, &inspection.dtypes)?;
    grand_total(canvas, inspection)
}

fn metadata(canvas: &mut Canvas, metadata: &BTreeMap<String, String>) -> io::Result<()> {
    if metadata.is_empty() {
        return canvas.line(&[bold("no metadata")]);
    }
    canvas.line(&[bold("metadata")])?;
    for (key, value) in metadata {
        let pretty = pretty_json(value);
        let mut lines = pretty.as_deref().unwrap_or(value).lines();
        let first_line = lines.next().unwrap_or_default();
        canvas.line(&[plain(SPACER), cyan(key), plain(": "), plain(first_line)])?;
        for line in lines {
            canvas.line(&[plain(SPACER), plain(line)])?;
        }
    }
    Ok(())
}

/// A value that holds JSON, over several lines.
fn pretty_json(value: &str) -> Option<String> {
    // A list of numbers reads better on its one line.
    if !value.contains('{') && value.len() <= MAX_INLINE_LIST_BYTES {
        return None;
    }
    json::canonical(value)
}

fn totals_by_dtype(canvas: &mut Canvas, dtypes: &BTreeMap<Dtype, Totals>) -> io::Result<()> {
    let name_width = max_width(dtypes.keys().map(|dtype| escape(dtype.name())));
    for (dtype, totals) in dtypes {
        let name = align_left(&escape(dtype.name()), name_width);
        let mut figures = align_right(&plural(totals.tensors, "tensor"), TENSORS_WIDTH);
        figures += &align_right(&numbers::parameters(totals.elements), PARAMETERS_WIDTH);
        figures += &align_right(&numbers::bytes(totals.bytes), BYTES_WIDTH);
        if dtype.bits().is_none() {
            figures += SPACER;
            figures += &bits_per_weight(totals);
        }
        canvas.line(&[plain(SPACER), cyan(&name), plain(&figures)])?;
    }
    Ok(())
}

fn grand_total(canvas: &mut Canvas, inspection: &Inspection) -> io::Result<()> {
    let totals = &inspection.summary;
    let mut parts = vec![
        plural(totals.tensors, "tensor"),
        numbers::parameters(totals.elements),
        numbers::bytes(totals.bytes),
    ];
    if inspection.dtypes.keys().any(|dtype| dtype.bits().is_none()) {
        parts.push(bits_per_weight(totals));
    }
    if inspection.ignored > 0 {
        parts.push(format!("{} ignored", inspection.ignored));
    }
    canvas.line(&[bold(&parts.join(" · "))])
}

/// Worth saying where a dtype has no fixed number of bits, as a quantized one has not.
fn bits_per_weight(totals: &Totals) -> String {
    let bits = totals.bytes as f64 * f64::from(u8::BITS);
    format!(
        "{:.2} bits per weight",
        bits / totals.elements.max(1) as f64
    )
}
