//! Blocks of lines that stand side by side where the screen is wide enough.

use std::io;

use crate::render::text::canvas::{Canvas, GUTTER};
use crate::render::text::columns::{SPACER, align_left, align_right, max_width, width};
use crate::render::text::span::{BOLD, DIM, Ink, PLAIN, Span, inked, plain};

/// The columns between two panels.
const MARGIN: usize = 4;

/// Text in one ink, which is safe to print: its width is what the screen will show.
#[derive(Clone)]
pub struct Cell {
    pub text: String,
    pub ink: Ink,
}

pub fn cell(text: impl Into<String>, ink: Ink) -> Cell {
    Cell {
        text: text.into(),
        ink,
    }
}

/// One column of a table.
pub struct Column {
    pub title: &'static str,
    pub texts: Vec<String>,
    pub ink: Ink,
    pub align: fn(&str, usize) -> String,
}

impl Column {
    pub fn of_figures(title: &'static str, texts: impl Iterator<Item = String>) -> Self {
        Self {
            title,
            texts: texts.collect(),
            ink: PLAIN,
            align: align_right,
        }
    }

    pub fn of_text(title: &'static str, ink: Ink, texts: impl Iterator<Item = String>) -> Self {
        Self {
            title,
            texts: texts.collect(),
            ink,
            align: align_left,
        }
    }
}

pub struct Panel {
    lines: Vec<Vec<Cell>>,
}

impl Panel {
    pub fn untitled() -> Self {
        Self { lines: Vec::new() }
    }

    pub fn titled(title: &str, remark: &str) -> Self {
        let heading = vec![cell(title, BOLD), cell(SPACER, PLAIN), cell(remark, DIM)];
        Self {
            lines: vec![heading],
        }
    }

    pub fn with_line(mut self, line: Vec<Cell>) -> Self {
        self.lines.push(line);
        self
    }

    /// Adds a line of titles and the rows. A column that has no text in any row is left out.
    pub fn with_table(mut self, columns: &[Column]) -> Self {
        let rows = columns
            .iter()
            .map(|column| column.texts.len())
            .max()
            .unwrap_or(0);
        let mut lines = vec![Vec::new(); rows + 1];
        for column in columns {
            let widest = max_width(&column.texts);
            if widest == 0 {
                continue;
            }
            let pad = |text: &str| (column.align)(text, widest.max(width(column.title))) + SPACER;
            lines[0].push(cell(pad(column.title), DIM));
            for (line, text) in lines[1..].iter_mut().zip(&column.texts) {
                line.push(cell(pad(text), column.ink));
            }
        }
        self.lines.extend(lines);
        self
    }

    fn width(&self) -> usize {
        self.lines
            .iter()
            .map(|line| line_width(line))
            .max()
            .unwrap_or(0)
    }

    /// Puts `right` beside this panel.
    fn append(&mut self, right: Self) {
        let start = self.width() + MARGIN;
        if self.lines.len() < right.lines.len() {
            self.lines.resize(right.lines.len(), Vec::new());
        }
        for (line, continuation) in self.lines.iter_mut().zip(right.lines) {
            line.push(cell(" ".repeat(start - line_width(line)), PLAIN));
            line.extend(continuation);
        }
    }
}

fn line_width(line: &[Cell]) -> usize {
    line.iter().map(|cell| width(&cell.text)).sum()
}

/// Writes the panels from left to right, and starts a new row where the next does not fit.
pub fn write_side_by_side(
    canvas: &mut Canvas,
    panels: impl IntoIterator<Item = Panel>,
) -> io::Result<()> {
    let mut rows: Vec<Panel> = Vec::new();
    for panel in panels {
        match rows.last_mut() {
            Some(row) if GUTTER + row.width() + MARGIN + panel.width() <= canvas.width => {
                row.append(panel)
            }
            _ => rows.push(panel),
        }
    }
    let gutter = " ".repeat(GUTTER);
    for row in rows {
        canvas.gap();
        for line in row.lines {
            let mut spans: Vec<Span> = vec![plain(&gutter)];
            spans.extend(line.iter().map(|cell| inked(&cell.text, cell.ink)));
            canvas.line(&spans)?;
        }
    }
    Ok(())
}
