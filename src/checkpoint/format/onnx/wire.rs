//! Protobuf's wire format, read from a store: the fields of a message, without their contents.

use std::ops::Range;
use std::sync::Arc;

use twox_hash::XxHash3_128;

use crate::error::{Error, Result};
use crate::store::Store;

/// What follows a tensor's header is values, so little is read ahead. Stores join reads in sequence.
const BUFFER_BYTES: u64 = 4 << 10;

/// A varint has seven bits in each byte. The eighth says that another byte follows.
const VARINT_BITS: usize = 7;
const VARINT_CONTINUES: u8 = 0x80;
pub(super) const MAX_VARINT_BYTES: u64 = 10;

/// A tag is the field's number, and then this many bits for its kind.
const KIND_BITS: u32 = 3;

/// How a field's contents are written: its "wire type".
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Varint,
    Fixed32,
    Fixed64,
    /// A length, and then text, a message, or packed numbers.
    Delimited,
}

pub(super) struct Tag {
    pub number: u64,
    pub kind: Kind,
}

pub(super) struct Field {
    pub number: u64,
    pub kind: Kind,
    /// Where its tag is.
    pub start: u64,
    /// What follows the tag and any length.
    pub payload: Range<u64>,
}

impl Field {
    /// Its payload, if it is text or a message.
    pub fn delimited(&self) -> Result<Range<u64>> {
        self.expect(Kind::Delimited)
    }

    /// Its payload. A loader would skip a field of another kind, and any weights in it.
    pub fn expect(&self, kind: Kind) -> Result<Range<u64>> {
        if self.kind != kind {
            let fault = format!("field {} has the wrong wire type", self.number);
            return Err(damaged(&fault, self.start));
        }
        Ok(self.payload.clone())
    }

    /// All of it, with its tag.
    pub fn whole(&self) -> Range<u64> {
        self.start..self.payload.end
    }
}

/// Reads from the front of a range, `rest`, which lies within the store, and shortens that.
pub(super) struct Wire {
    store: Arc<dyn Store>,
    buffer: Vec<u8>,
    buffer_start: u64,
}

impl Wire {
    pub fn new(store: &Arc<dyn Store>) -> Self {
        Self {
            store: store.clone(),
            buffer: Vec::new(),
            buffer_start: 0,
        }
    }

    /// `None` at the end of the message.
    pub fn next_field(&mut self, rest: &mut Range<u64>) -> Result<Option<Field>> {
        if rest.is_empty() {
            return Ok(None);
        }
        let start = rest.start;
        let Tag { number, kind } = self.tag(rest)?;
        let payload = match kind {
            Kind::Varint => {
                let first = rest.start;
                self.varint(rest)?;
                first..rest.start
            }
            Kind::Fixed32 => self.take(rest, size_of::<u32>() as u64)?,
            Kind::Fixed64 => self.take(rest, size_of::<u64>() as u64)?,
            Kind::Delimited => {
                let len = self.varint(rest)?;
                self.take(rest, len)?
            }
        };
        Ok(Some(Field {
            number,
            kind,
            start,
            payload,
        }))
    }

    pub fn tag(&mut self, rest: &mut Range<u64>) -> Result<Tag> {
        let start = rest.start;
        let tag = self.varint(rest)?;
        let number = tag >> KIND_BITS;
        // 3 and 4 mark groups, which ONNX has never had.
        let kind = match tag % (1 << KIND_BITS) {
            0 => Some(Kind::Varint),
            1 => Some(Kind::Fixed64),
            2 => Some(Kind::Delimited),
            5 => Some(Kind::Fixed32),
            _ => None,
        };
        match kind {
            Some(kind) if number > 0 => Ok(Tag { number, kind }),
            _ => Err(damaged("no field starts like this", start)),
        }
    }

    pub fn varint(&mut self, rest: &mut Range<u64>) -> Result<u64> {
        let start = rest.start;
        let mut value = 0;
        for shift in (0..u64::BITS).step_by(VARINT_BITS) {
            let byte = self.byte(rest)?;
            value |= u64::from(byte & !VARINT_CONTINUES) << shift;
            if byte & VARINT_CONTINUES == 0 {
                return Ok(value);
            }
        }
        Err(damaged("a number does not end", start))
    }

    /// A little-endian number of at most eight bytes.
    pub fn fixed(&mut self, rest: &mut Range<u64>, bytes: usize) -> Result<u64> {
        let mut value = [0; size_of::<u64>()];
        for byte in &mut value[..bytes] {
            *byte = self.byte(rest)?;
        }
        Ok(u64::from_le_bytes(value))
    }

    /// The value of a field that is one varint.
    pub fn number(&mut self, field: &Field) -> Result<u64> {
        self.varint(&mut field.expect(Kind::Varint)?)
    }

    /// The caller has checked that `range` is short enough to hold.
    pub fn bytes(&mut self, range: Range<u64>) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity((range.end - range.start) as usize);
        self.for_each_piece(range, |piece| bytes.extend_from_slice(piece))?;
        Ok(bytes)
    }

    /// Adds the length of `range` to the hash, and then its bytes.
    pub fn hash(&mut self, range: Range<u64>, hasher: &mut XxHash3_128) -> Result<()> {
        hasher.write(&(range.end - range.start).to_le_bytes());
        self.for_each_piece(range, |piece| hasher.write(piece))
    }

    fn for_each_piece(&mut self, mut rest: Range<u64>, mut take: impl FnMut(&[u8])) -> Result<()> {
        while !rest.is_empty() {
            let held = self.buffered_from(rest.start)?;
            let len = (held.len() as u64).min(rest.end - rest.start);
            take(&held[..len as usize]);
            rest.start += len;
        }
        Ok(())
    }

    #[inline]
    fn byte(&mut self, rest: &mut Range<u64>) -> Result<u8> {
        let position = self.take(rest, 1)?.start;
        Ok(self.buffered_from(position)?[0])
    }

    #[inline]
    fn take(&self, rest: &mut Range<u64>, len: u64) -> Result<Range<u64>> {
        let taken = rest.start..rest.start.saturating_add(len);
        if taken.end > rest.end {
            return Err(self.overrun(&taken, rest));
        }
        rest.start = taken.end;
        Ok(taken)
    }

    #[cold]
    fn overrun(&self, wanted: &Range<u64>, rest: &Range<u64>) -> Error {
        if rest.end == self.store.len() {
            return Error::truncated(wanted.end, rest.end);
        }
        damaged("a field runs past the end of its message", wanted.start)
    }

    /// At least one byte.
    #[inline]
    fn buffered_from(&mut self, position: u64) -> Result<&[u8]> {
        let held = self.buffer_start..self.buffer_start + self.buffer.len() as u64;
        if !held.contains(&position) {
            let len = BUFFER_BYTES.min(self.store.len() - position);
            self.buffer = self.store.read_header(position, len)?;
            self.buffer_start = position;
        }
        Ok(&self.buffer[(position - self.buffer_start) as usize..])
    }
}

pub(super) fn damaged(fault: &str, position: u64) -> Error {
    Error::invalid(format!("not valid ONNX at byte {position}: {fault}"))
}
