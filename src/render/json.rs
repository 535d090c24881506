//! JSON with one line for each tensor, in which no string can act on a terminal, a runner or a page.

use std::io::{self, BufWriter, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};
use serde_json::value::RawValue;

use crate::text::{is_unsafe, opens_command};

/// Containers down to this depth put each member on a line: the report, and its list of tensors.
const MULTILINE_DEPTH: usize = 2;
const INDENT: &[u8] = b"  ";

/// The most bytes between two members of a container: a comma, a newline and the indentation.
pub(super) const MAX_SEPARATOR_BYTES: usize = ",\n".len() + MULTILINE_DEPTH * INDENT.len();

/// serde_json writes a token at a time, which is slow through a `dyn Write`.
const BUFFER_BYTES: usize = 64 * 1024;

pub(super) fn write(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
    let mut serializer = Serializer::with_formatter(&mut out, Layout::at_depth(0));
    value.serialize(&mut serializer)?;
    writeln!(out)?;
    out.flush()
}

/// A value on one line, as it stands deep within a report.
pub(super) fn to_line(value: &impl Serialize) -> Vec<u8> {
    let mut line = Vec::new();
    let layout = Layout::at_depth(MULTILINE_DEPTH);
    let mut serializer = Serializer::with_formatter(&mut line, layout);
    value
        .serialize(&mut serializer)
        .expect("a report's values serialize");
    line
}

/// A value as its text, which takes a fraction of its memory.
pub(super) fn to_raw(value: &impl Serialize) -> Box<RawValue> {
    serde_json::from_slice(&to_line(value)).expect("a value is valid JSON")
}

/// Breaks the outer containers into lines, and escapes more than JSON demands.
struct Layout {
    /// How many containers are open.
    depth: usize,
    /// Whether the innermost of them has a member yet. An empty one closes on the same line.
    has_members: bool,
}

impl Layout {
    fn at_depth(depth: usize) -> Self {
        Self {
            depth,
            has_members: false,
        }
    }

    fn is_multiline(&self) -> bool {
        self.depth <= MULTILINE_DEPTH
    }

    fn open<W: ?Sized + Write>(&mut self, out: &mut W, bracket: &[u8]) -> io::Result<()> {
        self.depth += 1;
        self.has_members = false;
        out.write_all(bracket)
    }

    fn close<W: ?Sized + Write>(&mut self, out: &mut W, bracket: &[u8]) -> io::Result<()> {
        if self.is_multiline() && self.has_members {
            new_line(out, self.depth - 1)?;
        }
        self.depth -= 1;
        // What was just closed is itself a member of the container around it.
        self.has_members = true;
        out.write_all(bracket)
    }
}

fn new_line<W: ?Sized + Write>(out: &mut W, depth: usize) -> io::Result<()> {
    out.write_all(b"\n")?;
    for _ in 0..depth {
        out.write_all(INDENT)?;
    }
    Ok(())
}

impl Formatter for Layout {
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
        self.has_members = true;
        if !first {
            out.write_all(b",")?;
        }
        if self.is_multiline() {
            new_line(out, self.depth)?;
        }
        Ok(())
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.begin_array_value(out, first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        if self.is_multiline() {
            out.write_all(b": ")
        } else {
            out.write_all(b":")
        }
    }

    /// serde_json has already taken out quotes, backslashes and the controls below the space.
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        // Most strings are plain ASCII, and need not be decoded.
        let may_need_escape = |byte| matches!(byte, b'<' | b'#' | 0x7f..);
        if !text.bytes().any(may_need_escape) {
            return out.write_all(text.as_bytes());
        }
        let mut written = 0;
        for (offset, c) in text.char_indices() {
            // A `<` could close the script element that holds a page's data.
            if c == '<' || is_unsafe(c) || opens_command(&text[offset..]) {
                write!(out, "{}\\u{:04x}", &text[written..offset], u32::from(c))?;
                written = offset + c.len_utf8();
            }
        }
        out.write_all(&text.as_bytes()[written..])
    }
}
