//! Reads the messages of an ONNX file into a [`Model`], and steps over the tensors' values.
//!
//! Protobuf lets a field that should occur once occur again. As in its libraries, the last number or
//! text counts, and graphs are merged. A tensor or its data is refused: one copy would go unread.

mod annotation;
mod attribute;
mod graph;
mod header;
mod tensor;

use std::ops::Range;
use std::sync::Arc;

use twox_hash::XxHash3_128;

use super::model::{Entry, Model};
use super::schema::entry;
use super::wire::{Field, Wire};
use crate::checkpoint::format::summary::MAX_BYTES_IN_FULL;
use crate::error::{Error, Result};
use crate::store::Store;

/// Of the parsed model, which is dropped once the file is open. It holds 200,000 usual nodes.
const MAX_KEPT_BYTES: u64 = 256 << 20;

pub(super) fn model(store: &Arc<dyn Store>) -> Result<Model> {
    let mut parser = Parser {
        wire: Wire::new(store),
        kept_bytes: 0,
        depth: 0,
        remainder: XxHash3_128::default(),
        unknown_bytes: 0,
    };
    let mut model = parser.model(0..store.len())?;
    model.file = store.name().to_owned();
    model.remainder_hash = parser.remainder.finish_128();
    model.unknown_bytes = parser.unknown_bytes;
    Ok(model)
}

/// Has a method for each message, which takes the range of its fields.
struct Parser {
    wire: Wire,
    kept_bytes: u64,
    /// How many graphs the field at hand is in.
    depth: usize,
    remainder: XxHash3_128,
    unknown_bytes: u64,
}

impl Parser {
    /// Counts memory against the limit, before it is taken.
    fn reserve(&mut self, bytes: u64) -> Result<()> {
        self.kept_bytes = self.kept_bytes.saturating_add(bytes);
        if self.kept_bytes > MAX_KEPT_BYTES {
            return Err(Error::limit(format!(
                "its nodes and names are past the limit of {} MiB",
                MAX_KEPT_BYTES >> 20
            )));
        }
        Ok(())
    }

    fn keep<T>(&mut self, items: &mut Vec<T>, item: T) -> Result<()> {
        if items.len() == items.capacity() {
            let room = items.len().max(1);
            self.reserve((room * size_of::<T>()) as u64)?;
            items.reserve_exact(room);
        }
        items.push(item);
        Ok(())
    }

    /// Text that is not UTF-8 is spelled with escapes, so that two such names stay apart.
    fn text(&mut self, field: &Field) -> Result<String> {
        /// An allocation's overhead, with the text's entry in a table of names.
        const OVERHEAD_BYTES: u64 = 64;

        let range = field.delimited()?;
        let len = range.end - range.start;
        if len > MAX_BYTES_IN_FULL as u64 {
            let mut hasher = XxHash3_128::default();
            self.wire.hash(range, &mut hasher)?;
            return Ok(format!("<{len} bytes, {:032x}>", hasher.finish_128()));
        }
        let text = match String::from_utf8(self.wire.bytes(range)?) {
            Ok(text) => text,
            Err(error) => error.as_bytes().escape_ascii().to_string(),
        };
        self.reserve(text.len() as u64 + OVERHEAD_BYTES)?;
        Ok(text)
    }

    fn entry(&mut self, mut rest: Range<u64>) -> Result<Entry> {
        let mut entry = Entry::default();
        while let Some(field) = self.wire.next_field(&mut rest)? {
            match field.number {
                entry::KEY => entry.key = self.text(&field)?,
                entry::VALUE => entry.value = self.text(&field)?,
                _ => self.unknown(&field)?,
            }
        }
        Ok(entry)
    }

    /// For a field that is compared only through the graph's hash.
    fn add_to_remainder(&mut self, field: &Field) -> Result<()> {
        self.wire.hash(field.whole(), &mut self.remainder)
    }

    fn unknown(&mut self, field: &Field) -> Result<()> {
        self.unknown_bytes += field.payload.end - field.start;
        self.add_to_remainder(field)
    }
}
