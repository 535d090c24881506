//! The records at the end of a ZIP archive, which say where its central directory is.
//!
//! They say it more than once, and readers go by different fields. Python's `zipfile` reads as many
//! bytes as the directory's size, back from the record. torch reads as many entries as their count, from
//! the offset. So an archive is read only if all the fields agree.

use std::ops::Range;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::store::Store;

const SIGNATURE: &[u8] = b"PK\x05\x06";
const RECORD_LEN: usize = 22;
/// A comment may follow the record.
const MAX_COMMENT_LEN: usize = u16::MAX as usize;

/// A ZIP64 record and its locator may come before it, with wider fields.
const ZIP64_SIGNATURE: &[u8] = b"PK\x06\x06";
const ZIP64_RECORD_LEN: usize = 56;
const LOCATOR_SIGNATURE: &[u8] = b"PK\x06\x07";
const LOCATOR_LEN: usize = 20;
/// Where the locator states the offset of the ZIP64 record.
const LOCATOR_TARGET: Range<usize> = 8..16;

/// Where each of the two records has a number.
struct Field {
    narrow: Range<usize>,
    wide: Range<usize>,
}

const COUNT_ON_THIS_DISK: Field = Field {
    narrow: 8..10,
    wide: 24..32,
};
const COUNT: Field = Field {
    narrow: 10..12,
    wide: 32..40,
};
const DIRECTORY_LEN: Field = Field {
    narrow: 12..16,
    wide: 40..48,
};
const DIRECTORY_OFFSET: Field = Field {
    narrow: 16..20,
    wide: 48..56,
};

/// What the records agree on.
pub(super) struct End {
    pub member_count: u64,
    pub directory: Range<u64>,
}

impl End {
    /// Reads the last end record, which is the one that loaders take.
    pub fn read(archive: &Arc<dyn Store>) -> Result<Self> {
        let longest_tail = ZIP64_RECORD_LEN + LOCATOR_LEN + RECORD_LEN + MAX_COMMENT_LEN;
        let tail_start = archive.len().saturating_sub(longest_tail as u64);
        let tail = archive.read_header(tail_start, archive.len() - tail_start)?;
        let records = Records::find(&tail, tail_start)?.ok_or_else(|| {
            Error::cut_short(format!(
                "truncated or damaged ZIP archive of {} bytes: it has no end record",
                archive.len()
            ))
        })?;

        let member_count = records.number(COUNT)?;
        if records.number(COUNT_ON_THIS_DISK)? != member_count {
            return Err(ambiguous("it states two numbers of members"));
        }
        let offset = records.number(DIRECTORY_OFFSET)?;
        if offset.checked_add(records.number(DIRECTORY_LEN)?) != Some(records.start) {
            return Err(ambiguous("its directory is not where its end record says"));
        }
        Ok(Self {
            member_count,
            directory: offset..records.start,
        })
    }
}

struct Records<'a> {
    /// The offset of the first of them in the archive.
    start: u64,
    narrow: &'a [u8],
    wide: Option<&'a [u8]>,
}

impl<'a> Records<'a> {
    /// `tail` is the archive from the offset `tail_start` on.
    fn find(tail: &'a [u8], tail_start: u64) -> Result<Option<Self>> {
        let mut candidates = tail.windows(RECORD_LEN);
        let Some(position) = candidates.rposition(|bytes| bytes.starts_with(SIGNATURE)) else {
            return Ok(None);
        };
        let (rest, narrow) = tail.split_at(position);
        let mut records = Self {
            start: tail_start + position as u64,
            narrow,
            wide: None,
        };
        if let Some((rest, locator)) = rest.split_last_chunk::<LOCATOR_LEN>()
            && locator.starts_with(LOCATOR_SIGNATURE)
        {
            let misplaced = || ambiguous("its ZIP64 record is not where its locator says");
            let wide = rest
                .last_chunk::<ZIP64_RECORD_LEN>()
                .ok_or_else(misplaced)?;
            records.start -= (ZIP64_RECORD_LEN + LOCATOR_LEN) as u64;
            records.wide = Some(wide);
            if !wide.starts_with(ZIP64_SIGNATURE)
                || little_endian(&locator[LOCATOR_TARGET]) != records.start
            {
                return Err(misplaced());
            }
        }
        Ok(Some(records))
    }

    fn number(&self, field: Field) -> Result<u64> {
        let narrow = &self.narrow[field.narrow];
        let Some(wide) = self.wide else {
            return Ok(little_endian(narrow));
        };
        let number = little_endian(&wide[field.wide]);
        let defers_to_wide = narrow.iter().all(|&byte| byte == u8::MAX);
        if !defers_to_wide && little_endian(narrow) != number {
            return Err(ambiguous("its two end records differ"));
        }
        Ok(number)
    }
}

/// The error for an archive in which one reader would find other members than another.
pub(super) fn ambiguous(cause: &str) -> Error {
    Error::invalid(format!(
        "a damaged ZIP archive, on whose members readers would disagree: {cause}"
    ))
}

fn little_endian(bytes: &[u8]) -> u64 {
    let mut padded = [0; size_of::<u64>()];
    padded[..bytes.len()].copy_from_slice(bytes);
    u64::from_le_bytes(padded)
}
