//! Where each member lies in a ZIP archive.
//!
//! The central directory, at the archive's end, gives each member's sizes and the offset of its
//! local header. The data follows that header, whose length varies.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use zip::read::ZipFileEntry;
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use crate::error::{Error, ErrorKind, Result};
use crate::store::{Reader, Store};

/// The fixed part of a local header. The member's name and an "extra field" follow it.
const LOCAL_HEADER_LEN: u64 = 30;
const LOCAL_HEADER_SIGNATURE: &[u8] = b"PK\x03\x04";
/// Where a local header states the lengths of those two, each as a little-endian `u16`.
const NAME_LEN_OFFSET: usize = 26;
const EXTRA_FIELD_LEN_OFFSET: usize = 28;

/// A member takes about a kilobyte of memory. A file has fewer tensors than this, by its own limit.
const MAX_MEMBERS: u64 = 210_000;
/// The least that a member takes in the central directory.
const MIN_DIRECTORY_ENTRY_LEN: u64 = 46;
/// An archive of more than 65,535 members ends in a ZIP64 record, its locator, and the old record.
const ZIP64_RECORD_SIGNATURE: &[u8] = b"PK\x06\x06";
const ZIP64_RECORD_LEN: u64 = 56;
const ZIP64_LOCATOR_LEN: u64 = 20;
const END_RECORD_LEN: u64 = 22;
/// Where the ZIP64 record states the number of members, as a little-endian `u64`.
const MEMBER_COUNT_RANGE: Range<usize> = 32..40;

/// What the central directory says of one member.
pub(super) struct Entry {
    pub path: String,
    pub layout: Layout,
    pub compression: Compression,
    /// The length of its content, once inflated.
    pub len: u64,
}

/// The part of the archive that one member has to itself.
pub(super) struct Layout {
    /// From its local header to the next one.
    pub extent: Range<u64>,
    /// The length of its data as the archive holds it.
    pub data_len: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Compression {
    Stored,
    Deflated { crc32: u32 },
}

/// The archive's entries in the order of their data. No two of them overlap.
pub(super) fn read(archive: &Arc<dyn Store>) -> Result<Vec<Entry>> {
    let unreadable = |error| unreadable(error, archive.len());
    // The crate sets memory aside for every member at once.
    if let Some(count) = stated_member_count(archive)? {
        check_member_count(count)?;
    }
    let zip = ZipArchive::new(Reader::buffered(archive, 0)).map_err(unreadable)?;
    check_member_count(zip.len() as u64)?;
    if zip.has_duplicate_names() {
        return Err(Error::invalid("a member's name is repeated in the archive"));
    }
    let mut records = Vec::with_capacity(zip.len());
    for index in 0..zip.len() {
        records.push(zip.by_index_data(index).map_err(unreadable)?);
    }
    records.sort_by_key(|record| record.header_start());

    let mut entries = Vec::with_capacity(records.len());
    for (index, record) in records.iter().enumerate() {
        let path = record.name().map_err(unreadable)?.into_owned();
        let next_start = match records.get(index + 1) {
            Some(next) => next.header_start(),
            None => zip.central_directory_start(),
        };
        entries.push(Entry::new(record, path, next_start.min(archive.len()))?);
    }
    Ok(entries)
}

/// The number of members in the ZIP64 record, if the archive is large enough to have too many, and has
/// that record where writers put it.
fn stated_member_count(archive: &Arc<dyn Store>) -> Result<Option<u64>> {
    if archive.len() < MAX_MEMBERS * MIN_DIRECTORY_ENTRY_LEN {
        return Ok(None);
    }
    let start = archive.len() - END_RECORD_LEN - ZIP64_LOCATOR_LEN - ZIP64_RECORD_LEN;
    let record = archive.read_header(start, ZIP64_RECORD_LEN)?;
    if !record.starts_with(ZIP64_RECORD_SIGNATURE) {
        return Ok(None);
    }
    Ok(Some(bytemuck::pod_read_unaligned(
        &record[MEMBER_COUNT_RANGE],
    )))
}

fn check_member_count(count: u64) -> Result<()> {
    if count > MAX_MEMBERS {
        return Err(Error::limit(format!(
            "an archive of {count} members is past the limit of {MAX_MEMBERS}"
        )));
    }
    Ok(())
}

fn unreadable(error: ZipError, archive_len: u64) -> Error {
    match error {
        ZipError::Io(error) if error.kind() != io::ErrorKind::UnexpectedEof => Error::from(error),
        other => Error::cut_short(format!(
            "truncated or damaged ZIP archive of {archive_len} bytes: {other}"
        )),
    }
}

impl Entry {
    /// Checks that the member can be read, and that it ends by the offset `end`.
    fn new(record: &ZipFileEntry, path: String, end: u64) -> Result<Self> {
        let Some(compression) = Compression::of(record) else {
            return Err(Error::new(
                ErrorKind::Unsupported,
                format!(
                    "member {path} is encrypted, or compressed with something other than deflate"
                ),
                "load it and save it again with its own library",
            ));
        };
        let len = record.size();
        let data_len = record.compressed_size();
        let earliest_end = record
            .header_start()
            .saturating_add(LOCAL_HEADER_LEN)
            .saturating_add(data_len);
        let lengths_disagree = matches!(compression, Compression::Stored) && len != data_len;
        if earliest_end > end || lengths_disagree {
            return Err(Error::invalid(format!(
                "member {path} claims {len} bytes, and overlaps what follows it"
            )));
        }
        Ok(Self {
            path,
            layout: Layout {
                extent: record.header_start()..end,
                data_len,
            },
            compression,
            len,
        })
    }

    pub fn is_deflated(&self) -> bool {
        matches!(self.compression, Compression::Deflated { .. })
    }

    pub fn is_folder(&self) -> bool {
        self.path.ends_with('/')
    }
}

impl Compression {
    /// `None` if the member is encrypted, or compressed in another way.
    fn of(record: &ZipFileEntry) -> Option<Self> {
        if record.encrypted() {
            return None;
        }
        match record.compression() {
            CompressionMethod::STORE => Some(Self::Stored),
            CompressionMethod::DEFLATE => Some(Self::Deflated {
                crc32: record.crc32(),
            }),
            _ => None,
        }
    }
}

impl Layout {
    /// Reads the local header to learn where the data starts. `name` is the member's, for messages.
    pub fn find_data_start(&self, archive: &Arc<dyn Store>, name: &str) -> Result<u64> {
        let header = archive.read_header(self.extent.start, LOCAL_HEADER_LEN)?;
        let name_len = length_field(&header, NAME_LEN_OFFSET);
        let extra_field_len = length_field(&header, EXTRA_FIELD_LEN_OFFSET);
        let start = self.extent.start + LOCAL_HEADER_LEN + name_len + extra_field_len;
        if !header.starts_with(LOCAL_HEADER_SIGNATURE) || start + self.data_len > self.extent.end {
            return Err(Error::invalid("the member's header is damaged").in_file(name));
        }
        Ok(start)
    }
}

fn length_field(header: &[u8], offset: usize) -> u64 {
    u16::from_le_bytes([header[offset], header[offset + 1]]).into()
}
