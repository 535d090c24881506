//! Reports: one view model, then a small file for each output. They decide nothing.
//!
//! `model` chooses, orders and words what people are shown, and `text`, `markdown` and `html` lay
//! that out. `json` and `junit` are for programs, so they list the result itself, unfolded.

mod group;
mod html;
mod json;
mod junit;
mod markdown;
mod model;
mod style;
mod text;

use std::io::{self, Write};

use model::{DiffView, SeriesView};
pub use style::{Format, Sort, Style};

use crate::result::{Closeup, Inspection, Report, Series};

impl Report {
    /// Writes the report.
    ///
    /// # Errors
    /// If `out` fails.
    pub fn write(&self, format: Format, style: &Style, mut out: impl Write) -> io::Result<()> {
        match format {
            Format::Text => text::write_diff(&mut out, &DiffView::new(self, style), style),
            Format::Json => json::write(&mut out, self),
            Format::Markdown => markdown::write(&mut out, &DiffView::new(self, style)),
            Format::Junit => junit::write(&mut out, self),
            Format::Html => html::write_diff(&mut out, self, &style.show_command),
        }
    }
}

impl Inspection {
    /// Writes the inspection as text or JSON.
    ///
    /// # Errors
    /// If `out` fails, or the format is another.
    pub fn write(&self, format: Format, style: &Style, mut out: impl Write) -> io::Result<()> {
        match format {
            Format::Text => text::write_inspection(&mut out, self, style),
            Format::Json => json::write(&mut out, self),
            _ => Err(unsupported("an inspection", format)),
        }
    }
}

impl Closeup {
    /// Writes the close-up as text or JSON. Only the text has the pictures.
    ///
    /// # Errors
    /// If `out` fails, or the format is another.
    pub fn write(&self, format: Format, style: &Style, mut out: impl Write) -> io::Result<()> {
        match format {
            Format::Text => text::write_closeup(&mut out, self, style),
            Format::Json => json::write(&mut out, self),
            _ => Err(unsupported("a close-up", format)),
        }
    }
}

impl Series {
    /// Writes the series as text, JSON or HTML.
    ///
    /// # Errors
    /// If `out` fails, or the format is another.
    pub fn write(&self, format: Format, style: &Style, mut out: impl Write) -> io::Result<()> {
        match format {
            Format::Text => text::write_series(&mut out, &SeriesView::new(self, style), style),
            Format::Json => json::write(&mut out, self),
            Format::Html => html::write_series(&mut out, self),
            _ => Err(unsupported("a series", format)),
        }
    }
}

fn unsupported(what: &str, format: Format) -> io::Error {
    let message = format!("{what} has no {format:?} form");
    io::Error::new(io::ErrorKind::Unsupported, message)
}
