//! Lines of styled text that never pass the width, and never say anything to the terminal.

use std::borrow::Cow;
use std::io::{self, Write};
use std::ops::Range;

use owo_colors::OwoColorize;
use unicode_width::UnicodeWidthChar;

use super::columns::width;
use super::span::{Ink, Span, bold, inked, sign_ink};
use crate::render::model::Sign;
use crate::render::style::Style;
use crate::text::escape;

/// The columns that a sign and the space after it take.
pub const GUTTER: usize = 2;
/// Starts a line that continues the one above.
pub const INDENT: &str = "    ";
/// Takes the place of [`INDENT`] where blanks alone would not be safe.
const VISIBLE_INDENT: &str = "   ↪";

/// The widths that text is laid out for. Layouts count on the least to hold their fixed columns.
const MIN_WIDTH: usize = 40;
const MAX_WIDTH: usize = 1000;

/// A break at a space leaves at least this many bytes on the line, and so more than a sign.
const MIN_WRAPPED_BYTES: usize = 5;

/// The selector that makes the character before it an emoji also makes it wide.
const EMOJI_SELECTOR: char = '\u{fe0f}';

pub struct Canvas<'a> {
    out: &'a mut dyn Write,
    pub width: usize,
    color: bool,
    has_lines: bool,
    /// Whether a blank line comes before the next one.
    owes_gap: bool,
}

/// A span whose text is safe to print.
struct InertSpan<'a> {
    text: Cow<'a, str>,
    ink: Ink,
}

impl<'a> Canvas<'a> {
    pub fn new(out: &'a mut dyn Write, style: &Style) -> Self {
        Self {
            out,
            width: style.width.clamp(MIN_WIDTH, MAX_WIDTH),
            color: style.color,
            has_lines: false,
            owes_gap: false,
        }
    }

    /// Separates what follows, if anything does, from what came before.
    pub fn gap(&mut self) {
        self.owes_gap = self.has_lines;
    }

    /// A section's title, behind an empty gutter.
    pub fn heading(&mut self, title: &str) -> io::Result<()> {
        self.signed(Sign::Blank, &[bold(title)])
    }

    /// A line behind a sign.
    pub fn signed(&mut self, sign: Sign, spans: &[Span]) -> io::Result<()> {
        let gutter = format!("{sign} ");
        self.line(&[&[inked(&gutter, sign_ink(sign))], spans].concat())
    }

    /// Writes one line, wrapped at spaces where it can be. Continuations are indented.
    pub fn line(&mut self, spans: &[Span]) -> io::Result<()> {
        if self.owes_gap {
            writeln!(self.out)?;
        }
        self.owes_gap = false;
        self.has_lines = true;

        let spans: Vec<InertSpan> = spans.iter().map(InertSpan::new).collect();
        let text: String = spans.iter().map(|span| &*span.text).collect();
        let text = text.trim_end();
        let mut rest = text;
        let mut indent = "";
        loop {
            // A CI runner takes a line that starts with `::` as a command, however it is indented.
            if rest.trim_start().starts_with("::") {
                indent = VISIBLE_INDENT;
            }
            let start = text.len() - rest.len();
            let (fitting, overflow) = rest.split_at(break_offset(rest, self.width - width(indent)));
            self.write_part(indent, &spans, start..start + fitting.trim_end().len())?;
            rest = overflow.trim_start();
            if rest.is_empty() {
                return Ok(());
            }
            indent = INDENT;
        }
    }

    /// Writes a line of the bytes in `range`, which counts through the spans' texts end to end.
    fn write_part(
        &mut self,
        indent: &str,
        spans: &[InertSpan],
        range: Range<usize>,
    ) -> io::Result<()> {
        self.out.write_all(indent.as_bytes())?;
        let mut offset = 0;
        for span in spans {
            let start = range.start.saturating_sub(offset);
            let end = range.end.saturating_sub(offset).min(span.text.len());
            if start < end {
                self.write_inked(&span.text[start..end], span.ink)?;
            }
            offset += span.text.len();
        }
        writeln!(self.out)
    }

    fn write_inked(&mut self, text: &str, ink: Ink) -> io::Result<()> {
        if self.color {
            write!(self.out, "{}", text.style(ink))
        } else {
            self.out.write_all(text.as_bytes())
        }
    }
}

impl<'a> InertSpan<'a> {
    fn new(span: &Span<'a>) -> Self {
        Self {
            text: escape(span.text),
            ink: span.ink,
        }
    }
}

/// How many bytes of `text` go on a line of `room` columns.
fn break_offset(text: &str, room: usize) -> usize {
    let Some(overflow) = overflow_offset(text, room) else {
        return text.len();
    };
    if text[overflow..].starts_with(' ') {
        return overflow;
    }
    match text[..overflow].rfind(' ') {
        Some(space) if text[..space].trim().len() >= MIN_WRAPPED_BYTES => space,
        _ => overflow,
    }
}

/// The offset of the first character that does not fit in `room` columns.
fn overflow_offset(text: &str, room: usize) -> Option<usize> {
    // No character has more columns than bytes.
    if text.len() <= room {
        return None;
    }
    let mut used = 0;
    for (offset, c) in text.char_indices() {
        used += match c {
            EMOJI_SELECTOR => 1,
            _ => c.width().unwrap_or(0),
        };
        if used > room {
            return Some(offset);
        }
    }
    None
}
