//! Reports: one view model, then a small file for each output. They decide nothing.

mod html;
mod json;
mod junit;
mod markdown;
mod model;
mod style;
mod text;

use std::io::{self, Write};

pub use style::{Format, Sort, Style};
use text::Canvas;

use crate::result::{Inspection, Report, Series};

fn unsupported(what: &str, format: Format) -> io::Result<()> {
    Err(io::Error::new(
        io::ErrorKind::Unsupported,
        format!("{what} has no {format:?} form"),
    ))
}

impl Report {
    /// Writes the report.
    ///
    /// # Errors
    /// If `out` fails.
    pub fn write(&self, format: Format, style: &Style, mut out: impl Write) -> io::Result<()> {
        match format {
            Format::Text => text::diff::write(&mut Canvas::new(&mut out, style), self, style),
            Format::Json => json::write(&mut out, self),
            Format::Markdown => markdown::write(&mut out, self, style),
            Format::Junit => junit::write(&mut out, self),
            Format::Html => html::write_diff(&mut out, self),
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
            Format::Text => text::inspect::write(&mut Canvas::new(&mut out, style), self, style),
            Format::Json => json::write(&mut out, self),
            _ => unsupported("an inspection", format),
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
            Format::Text => text::series::write(&mut Canvas::new(&mut out, style), self, style),
            Format::Json => json::write(&mut out, self),
            Format::Html => html::write_series(&mut out, self),
            _ => unsupported("a series", format),
        }
    }
}
