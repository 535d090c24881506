//! Lines of styled text that never pass the width, and never say anything to the terminal.

use std::io::{self, Write};

use owo_colors::{OwoColorize, Style as Ink};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::render::Style;
use crate::text::escape;

pub const PLAIN: Ink = Ink::new();
pub const DIM: Ink = Ink::new().dimmed();
pub const BOLD: Ink = Ink::new().bold();
pub const RED: Ink = Ink::new().red();
pub const GREEN: Ink = Ink::new().green();
pub const YELLOW: Ink = Ink::new().yellow();
pub const CYAN: Ink = Ink::new().cyan();
pub const MAGENTA: Ink = Ink::new().magenta();

/// The colour that goes with a sign in the gutter.
pub fn ink(sign: char) -> Ink {
    match sign {
        '+' => GREEN,
        '-' | '!' | '✗' => RED,
        '~' => YELLOW,
        '→' => CYAN,
        '±' | '?' => MAGENTA,
        _ => DIM,
    }
}

pub fn width(text: &str) -> usize {
    if text.is_ascii() {
        text.len()
    } else {
        text.width()
    }
}

pub fn left(text: &str, columns: usize) -> String {
    text.to_owned() + &" ".repeat(columns.saturating_sub(width(text)))
}

pub fn right(text: &str, columns: usize) -> String {
    " ".repeat(columns.saturating_sub(width(text))) + text
}

pub struct Canvas<'a> {
    out: &'a mut dyn Write,
    pub width: usize,
    color: bool,
    /// Whether a blank line is owed before the next one; `None` before the first.
    gap: Option<bool>,
}

impl<'a> Canvas<'a> {
    pub fn new(out: &'a mut dyn Write, style: &Style) -> Self {
        Self {
            out,
            width: style.width.clamp(40, 1000),
            color: style.color,
            gap: None,
        }
    }

    /// Separates what follows, if anything does, from what came before.
    pub fn gap(&mut self) {
        self.gap = self.gap.map(|_| true);
    }

    /// A line behind a sign.
    pub fn signed(&mut self, sign: char, spans: &[(&str, Ink)]) -> io::Result<()> {
        self.line(&[&[(&*format!("{sign} "), ink(sign))], spans].concat())
    }

    /// Writes one line, wrapped at spaces where it can be. Continuations are indented.
    pub fn line(&mut self, spans: &[(&str, Ink)]) -> io::Result<()> {
        if self.gap.replace(false) == Some(true) {
            writeln!(self.out)?;
        }
        let escaped: Vec<_> = spans.iter().map(|(text, _)| escape(text)).collect();
        let whole = escaped.concat();
        let (whole, mut from, mut indent) = (whole.trim_end(), 0, "");
        loop {
            // A CI runner takes a line that starts with `::` as a command, however it is indented.
            let lead = if whole[from..].trim_start().starts_with("::") {
                "   ↪"
            } else {
                indent
            };
            let to = from + cut(&whole[from..], self.width - width(lead));
            let (end, mut at) = (from + whole[from..to].trim_end().len(), 0);
            write!(self.out, "{lead}")?;
            for (text, (_, ink)) in escaped.iter().zip(spans) {
                let part = &text
                    [from.clamp(at, at + text.len()) - at..end.clamp(at, at + text.len()) - at];
                match self.color && !part.is_empty() {
                    true => write!(self.out, "{}", part.style(*ink))?,
                    false => self.out.write_all(part.as_bytes())?,
                }
                at += text.len();
            }
            writeln!(self.out)?;
            (from, indent) = (whole.len() - whole[to..].trim_start().len(), "    ");
            if from == whole.len() {
                return Ok(());
            }
        }
    }
}

/// How many bytes of `text` go on a line of `room` columns.
fn cut(text: &str, room: usize) -> usize {
    if text.len() <= room {
        return text.len();
    }
    let mut used = 0;
    let overflow = text.char_indices().find(|(_, c)| {
        // The selector that makes the character before it an emoji also makes it wide.
        used += if *c == '\u{fe0f}' {
            1
        } else {
            c.width().unwrap_or(0)
        };
        used > room
    });
    let Some((limit, next)) = overflow else {
        return text.len();
    };
    let space = if next == ' ' {
        Some(limit)
    } else {
        text[..limit].rfind(' ')
    };
    space
        .filter(|&at| text[..at].trim().len() > 4)
        .unwrap_or(limit)
}
