//! The values of a repeated field, such as `int32_data`.
//!
//! Each may have a tag of its own, or runs of them be packed behind one, in any mixture and with other
//! fields between. Varints differ in length too. So a value is found only by reading up to it.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::wire::{Field, Kind, MAX_VARINT_BYTES, Wire, damaged};
use crate::error::{Error, Result};
use crate::store::Store;

/// A read decodes fewer than this many values that it does not need. The bookmarks then take under
/// 1% of the size of the list.
const VALUES_PER_BOOKMARK: u64 = 4096;

/// Where a repeated field's values are.
#[derive(Clone)]
pub(super) struct List {
    pub number: u64,
    /// How one value is written. [`Kind::Delimited`] is text.
    pub kind: Kind,
    /// From its first tag to the end of its last value.
    pub span: Range<u64>,
    /// How often its tag occurs.
    fields: u64,
    /// Without tags and lengths.
    payload_bytes: u64,
}

impl List {
    pub fn new(number: u64, kind: Kind) -> Self {
        Self {
            number,
            kind,
            span: 0..0,
            fields: 0,
            payload_bytes: 0,
        }
    }

    /// Takes in the next field that has its number.
    pub fn add(&mut self, field: &Field) -> Result<()> {
        let payload = match field.kind {
            Kind::Delimited => field.payload.clone(),
            _ => field.expect(self.kind)?,
        };
        let bytes = payload.end - payload.start;
        if let Some(width) = self.fixed_width()
            && !bytes.is_multiple_of(width)
        {
            return Err(damaged("a list ends within a number", field.start));
        }
        if self.fields == 0 {
            self.span.start = field.start;
        }
        self.span.end = payload.end;
        self.fields += 1;
        self.payload_bytes += bytes;
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.known_len() == Some(0) || (self.kind == Kind::Varint && self.payload_bytes == 0)
    }

    /// How many values it has. Varints are read to count them.
    pub fn len(&self, wire: &mut Wire) -> Result<u64> {
        if let Some(len) = self.known_len() {
            return Ok(len);
        }
        let mut cursor = self.cursor();
        let mut len = 0;
        while self.next(&mut cursor, wire)?.is_some() {
            len += 1;
        }
        Ok(len)
    }

    /// Fails if its size alone shows that it does not have `len` values.
    pub fn check_len(&self, len: u64) -> Result<()> {
        let may_fit = match self.known_len() {
            Some(known) => known == len,
            None => (len..=len.saturating_mul(MAX_VARINT_BYTES)).contains(&self.payload_bytes),
        };
        if !may_fit {
            return Err(misfit(len));
        }
        Ok(())
    }

    /// Where its values are, if they are one run of little-endian numbers.
    pub fn as_raw(&self) -> Option<Range<u64>> {
        let is_raw = self.fixed_width().is_some() && self.fields <= 1;
        is_raw.then(|| self.span.end - self.payload_bytes..self.span.end)
    }

    /// Before its first value.
    pub fn cursor(&self) -> Cursor {
        Cursor {
            run: self.span.start..self.span.start,
        }
    }

    /// The bits of the next value, in a list of numbers.
    pub fn next(&self, cursor: &mut Cursor, wire: &mut Wire) -> Result<Option<u64>> {
        while cursor.run.is_empty() {
            let mut rest = cursor.run.end..self.span.end;
            let Some(field) = wire.next_field(&mut rest)? else {
                return Ok(None);
            };
            cursor.run = field.payload;
            if field.number != self.number {
                cursor.run.start = cursor.run.end;
            }
        }
        let value = match self.fixed_width() {
            Some(width) => wire.fixed(&mut cursor.run, width as usize)?,
            None => wire.varint(&mut cursor.run)?,
        };
        Ok(Some(value))
    }

    fn known_len(&self) -> Option<u64> {
        match self.kind {
            Kind::Delimited => Some(self.fields),
            _ => Some(self.payload_bytes / self.fixed_width()?),
        }
    }

    fn fixed_width(&self) -> Option<u64> {
        match self.kind {
            Kind::Fixed32 => Some(size_of::<u32>() as u64),
            Kind::Fixed64 => Some(size_of::<u64>() as u64),
            Kind::Varint | Kind::Delimited => None,
        }
    }
}

fn misfit(len: u64) -> Error {
    Error::invalid(format!(
        "its size does not fit its shape: it does not have the {len} values that this takes"
    ))
}

/// A place between two values of a list.
#[derive(Clone)]
pub(super) struct Cursor {
    /// What is left of the field that it is in.
    run: Range<u64>,
}

/// A list of numbers as the raw bytes that would stand in its place. It is read in whole values.
pub(super) struct AsRaw {
    file: Arc<dyn Store>,
    /// For messages.
    tensor: String,
    list: List,
    len: u64,
    /// How many of a value's low bytes count. Loaders drop the rest, such as an `I8`'s sign extension.
    width: usize,
    /// One for every [`VALUES_PER_BOOKMARK`] values. The first read makes them.
    bookmarks: OnceLock<Result<Vec<Cursor>>>,
}

impl AsRaw {
    pub fn new(file: &Arc<dyn Store>, tensor: &str, list: &List, len: u64, width: usize) -> Self {
        Self {
            file: file.clone(),
            tensor: tensor.to_owned(),
            list: list.clone(),
            len,
            width,
            bookmarks: OnceLock::new(),
        }
    }

    /// Goes through the whole list, and so also finds whether it has too few values or too many.
    fn make_bookmarks(&self) -> Result<Vec<Cursor>> {
        let mut wire = Wire::new(&self.file);
        let mut cursor = self.list.cursor();
        let mut bookmarks = Vec::new();
        for index in 0..self.len {
            if index.is_multiple_of(VALUES_PER_BOOKMARK) {
                bookmarks.push(cursor.clone());
            }
            self.next(&mut cursor, &mut wire)?;
        }
        if self.list.next(&mut cursor, &mut wire)?.is_some() {
            return Err(misfit(self.len));
        }
        Ok(bookmarks)
    }

    fn next(&self, cursor: &mut Cursor, wire: &mut Wire) -> Result<u64> {
        let value = self.list.next(cursor, wire)?;
        value.ok_or_else(|| misfit(self.len))
    }

    fn read_values(&self, first: u64, out: &mut [u8]) -> Result<()> {
        let bookmarks = self.bookmarks.get_or_init(|| self.make_bookmarks());
        let bookmarks = bookmarks.as_ref().map_err(Error::clone)?;
        let mut cursor = bookmarks[(first / VALUES_PER_BOOKMARK) as usize].clone();
        let mut wire = Wire::new(&self.file);
        for _ in 0..first % VALUES_PER_BOOKMARK {
            self.next(&mut cursor, &mut wire)?;
        }
        for bytes in out.chunks_exact_mut(self.width) {
            let value = self.next(&mut cursor, &mut wire)?;
            bytes.copy_from_slice(&value.to_le_bytes()[..self.width]);
        }
        Ok(())
    }
}

impl Store for AsRaw {
    fn name(&self) -> &str {
        self.file.name()
    }

    fn len(&self) -> u64 {
        self.len * self.width as u64
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        if out.is_empty() {
            return Ok(());
        }
        let outcome = self.read_values(offset / self.width as u64, out);
        outcome.map_err(|error| error.of_tensor(&self.tensor).in_file(self.name()))
    }

    fn announce(&self, _range: Range<u64>) {
        self.file.announce(self.list.span.clone());
    }
}
