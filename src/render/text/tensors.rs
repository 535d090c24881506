//! One checkpoint's tensors as a table, with a row for each.

use std::io;

use super::canvas::Canvas;
use super::columns::{SPACER, SPACING, align_left, align_right, max_width, width};
use super::span::{CYAN, DIM, Ink, PLAIN, RED, dim, inked};
use crate::names::literal;
use crate::render::model::numbers;
use crate::result::{InspectedTensor, Stats};
use crate::text::escape;

const STATS_TITLES: [&str; 6] = ["mean", "std", "min", "max", "NaN", "inf"];

const TITLE_INKS: Inks = Inks {
    text: DIM,
    dtype: DIM,
    figures: DIM,
};
const TENSOR_INKS: Inks = Inks {
    text: PLAIN,
    dtype: CYAN,
    figures: PLAIN,
};
const NONFINITE_INKS: Inks = Inks {
    figures: RED,
    ..TENSOR_INKS
};

pub fn write(canvas: &mut Canvas, tensors: &[InspectedTensor]) -> io::Result<()> {
    let mut rows = vec![Row::titles(tensors)];
    for (index, tensor) in tensors.iter().enumerate() {
        rows.push(Row::of_tensor(index, tensor));
    }
    let widths = Widths::fitted(&rows, canvas.width);
    for row in &rows {
        write_row(canvas, row, &widths)?;
    }
    Ok(())
}

fn write_row(canvas: &mut Canvas, row: &Row, widths: &Widths) -> io::Result<()> {
    let inks = row.inks;
    let mut index = align_right(&row.index, widths.index) + SPACER;
    let mut name = align_left(&row.name, widths.name);
    // A name that is too wide has a line of its own, above its figures.
    if width(&name) > widths.name {
        canvas.line(&[dim(&index), inked(&name, inks.text)])?;
        index = " ".repeat(index.len());
        name = " ".repeat(widths.name);
    }
    let dtype = format!("{SPACER}{}", align_left(&row.dtype, widths.dtype));
    let shape = format!("{SPACER}{}", align_left(&row.shape, widths.shape));
    let mut figures = String::new();
    for (figure, width) in row.figures.iter().zip(&widths.figures) {
        figures += &align_right(figure, SPACING + width);
    }
    canvas.line(&[
        dim(&index),
        inked(&name, inks.text),
        inked(&dtype, inks.dtype),
        inked(&shape, inks.text),
        inked(&figures, inks.figures),
    ])
}

struct Row {
    index: String,
    name: String,
    dtype: String,
    shape: String,
    /// The bytes, and then the statistics if there are any.
    figures: Vec<String>,
    inks: &'static Inks,
}

struct Inks {
    text: Ink,
    dtype: Ink,
    figures: Ink,
}

impl Row {
    fn titles(tensors: &[InspectedTensor]) -> Self {
        let mut figures = vec!["bytes".to_owned()];
        if tensors.iter().any(|tensor| tensor.stats.is_some()) {
            figures.extend(STATS_TITLES.map(str::to_owned));
        }
        Self {
            index: "#".into(),
            name: "name".into(),
            dtype: "dtype".into(),
            shape: "shape".into(),
            figures,
            inks: &TITLE_INKS,
        }
    }

    fn of_tensor(index: usize, tensor: &InspectedTensor) -> Self {
        let mut figures = vec![tensor.bytes.to_string()];
        if let Some(stats) = &tensor.stats {
            figures.extend(stats_cells(stats));
        }
        let inks = match &tensor.stats {
            Some(stats) if stats.nonfinite() > 0 => &NONFINITE_INKS,
            _ => &TENSOR_INKS,
        };
        Self {
            index: index.to_string(),
            name: literal(&tensor.name),
            dtype: escape(tensor.dtype.name()).into_owned(),
            shape: format!("{:?}", tensor.shape),
            figures,
            inks,
        }
    }
}

fn stats_cells(stats: &Stats) -> [String; STATS_TITLES.len()] {
    [
        numbers::figure(stats.mean),
        numbers::figure(stats.std),
        numbers::figure(stats.min),
        numbers::figure(stats.max),
        stats.nan.to_string(),
        stats.inf.to_string(),
    ]
}

/// The width of each column, without the spacing between them.
struct Widths {
    index: usize,
    name: usize,
    dtype: usize,
    shape: usize,
    figures: Vec<usize>,
}

impl Widths {
    /// Each column is as wide as its widest cell, but the names get only what the others leave.
    /// The first row has the titles.
    fn fitted(rows: &[Row], screen_width: usize) -> Self {
        let figure_width =
            |column| max_width(rows.iter().filter_map(|row| row.figures.get(column)));
        let mut widths = Self {
            index: max_width(rows.iter().map(|row| &row.index)),
            name: max_width(rows.iter().map(|row| &row.name)),
            dtype: max_width(rows.iter().map(|row| &row.dtype)),
            shape: max_width(rows.iter().map(|row| &row.shape)),
            figures: (0..rows[0].figures.len()).map(figure_width).collect(),
        };
        let room = screen_width.saturating_sub(widths.all_but_name());
        widths.name = widths.name.min(room);
        widths
    }

    fn all_but_name(&self) -> usize {
        let texts = [self.index, self.dtype, self.shape];
        let columns = texts.iter().chain(&self.figures);
        columns.map(|width| width + SPACING).sum()
    }
}
