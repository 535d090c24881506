//! JSON with one line for each tensor, in which no string can act on a terminal, a runner or a page.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use serde_json::value::RawValue;

use crate::text::{is_unsafe, opens_command};

/// Containers down to this depth put each member on a line.
const BROKEN_DEPTH: usize = 2;

#[derive(Default)]
struct Lines {
    depth: usize,
    has_members: bool,
}

pub(super) fn write(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    let mut out = io::BufWriter::with_capacity(1 << 16, out);
    value.serialize(&mut Serializer::with_formatter(&mut out, Lines::default()))?;
    writeln!(out)?;
    out.flush()
}

/// On one line.
pub(super) fn write_compact(out: &mut Vec<u8>, value: &impl Serialize) -> serde_json::Result<()> {
    value.serialize(&mut Serializer::with_formatter(
        out,
        Lines {
            depth: BROKEN_DEPTH + 1,
            has_members: false,
        },
    ))
}

/// A value as its text, which takes a fraction of its memory.
pub(super) fn raw(value: &serde_json::Value) -> Box<RawValue> {
    let mut text = Vec::new();
    write_compact(&mut text, value)
        .and_then(|()| serde_json::from_slice(&text))
        .expect("a value is valid JSON")
}

impl Lines {
    fn open<W: ?Sized + Write>(&mut self, out: &mut W, bracket: &[u8]) -> io::Result<()> {
        (self.depth, self.has_members) = (self.depth + 1, false);
        out.write_all(bracket)
    }

    fn member<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        let separator: &[u8] = if self.depth <= BROKEN_DEPTH {
            &b",\n    "[..2 + 2 * self.depth]
        } else {
            b","
        };
        self.has_members = true;
        out.write_all(&separator[usize::from(first)..])
    }

    fn close<W: ?Sized + Write>(&mut self, out: &mut W, bracket: &[u8]) -> io::Result<()> {
        if self.depth <= BROKEN_DEPTH && self.has_members {
            out.write_all(&b"\n  "[..2 * self.depth - 1])?;
        }
        (self.depth, self.has_members) = (self.depth - 1, true);
        out.write_all(bracket)
    }
}

impl Formatter for Lines {
    fn begin_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b"[")
    }

    fn begin_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b"{")
    }

    fn end_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b"]")
    }

    fn end_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b"}")
    }

    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.member(out, first)
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.member(out, first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(if self.depth <= BROKEN_DEPTH {
            b": "
        } else {
            b":"
        })
    }

    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        let mut from = 0;
        if text
            .bytes()
            .any(|byte| matches!(byte, b'<' | b'#' | 0x7f..))
        {
            for (at, c) in text
                .char_indices()
                .filter(|&(at, c)| c == '<' || is_unsafe(c) || opens_command(&text[at..]))
            {
                write!(out, "{}\\u{:04x}", &text[from..at], u32::from(c))?;
                from = at + c.len_utf8();
            }
        }
        out.write_all(&text.as_bytes()[from..])
    }
}
