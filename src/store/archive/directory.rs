//! Where each member lies in a ZIP archive.
//!
//! The central directory, at the archive's end, gives each member's sizes and the offset of its
//! local header. The data follows that header, whose length varies.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use zip::read::ZipFileEntry;
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use super::end::{End, ambiguous};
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

/// The fixed part of an entry in the central directory. A name, an extra field and a comment follow it.
const ENTRY_LEN: usize = 46;
/// Where an entry states the lengths of those three.
const ENTRY_NAME_LEN_OFFSET: usize = 28;
const ENTRY_EXTRA_FIELD_LEN_OFFSET: usize = 30;
const ENTRY_COMMENT_LEN_OFFSET: usize = 32;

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
    /// Its name in the directory, which the local header has to repeat.
    raw_name: Box<[u8]>,
}

#[derive(Clone, Copy)]
pub(super) enum Compression {
    Stored,
    Deflated { crc32: u32 },
}

/// The archive's entries in the order of their data. No two of them overlap.
pub(super) fn read(archive: &Arc<dyn Store>) -> Result<Vec<Entry>> {
    let unreadable = |error| unreadable(error, archive.len());
    let end = End::read(archive)?;
    // The crate sets memory aside for every member at once.
    check_member_count(end.member_count)?;
    let zip = ZipArchive::new(Reader::buffered(archive, 0)).map_err(unreadable)?;
    if zip.has_duplicate_names() {
        return Err(Error::invalid("a member's name is repeated in the archive"));
    }
    let mut records = Vec::with_capacity(zip.len());
    for index in 0..zip.len() {
        records.push(zip.by_index_data(index).map_err(unreadable)?);
    }
    if zip.central_directory_start() != end.directory.start || zip.offset() != 0 {
        return Err(ambiguous("it has more than one directory"));
    }
    check_listing(archive, &end, &records)?;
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

/// Checks that the directory holds `records` under their very names, and nothing else.
fn check_listing(archive: &Arc<dyn Store>, end: &End, records: &[ZipFileEntry]) -> Result<()> {
    let miscounted = || ambiguous("its directory does not hold the stated number of members");
    if records.len() as u64 != end.member_count {
        return Err(miscounted());
    }
    let mut reader = Reader::buffered(archive, end.directory.start);
    let mut position = end.directory.start;
    for record in records {
        let mut fixed = [0; ENTRY_LEN];
        reader.read_exact(&mut fixed)?;
        let name_len = length_field(&fixed, ENTRY_NAME_LEN_OFFSET);
        let rest_len = name_len
            + length_field(&fixed, ENTRY_EXTRA_FIELD_LEN_OFFSET)
            + length_field(&fixed, ENTRY_COMMENT_LEN_OFFSET);
        position += ENTRY_LEN as u64 + rest_len;
        if position > end.directory.end {
            return Err(miscounted());
        }
        let mut rest = vec![0; rest_len as usize];
        reader.read_exact(&mut rest)?;

        // Only some readers take a second name from the extra field, or end a name at a NUL.
        let name = &rest[..name_len as usize];
        if name != record.name_raw() || name.contains(&0) {
            return Err(ambiguous("a member's name can be read in two ways"));
        }
    }
    if position != end.directory.end {
        return Err(miscounted());
    }
    Ok(())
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
        if path.ends_with('/') && len > 0 {
            return Err(ambiguous(&format!("the folder {path} has data of its own")));
        }
        Ok(Self {
            path,
            layout: Layout {
                extent: record.header_start()..end,
                data_len,
                raw_name: record.name_raw().into(),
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
        let stated_name_len = self.raw_name.len() as u64;
        let header = archive.read_header(self.extent.start, LOCAL_HEADER_LEN + stated_name_len)?;
        let name_len = length_field(&header, NAME_LEN_OFFSET);
        let extra_field_len = length_field(&header, EXTRA_FIELD_LEN_OFFSET);
        let start = self.extent.start + LOCAL_HEADER_LEN + name_len + extra_field_len;
        if !header.starts_with(LOCAL_HEADER_SIGNATURE) || start + self.data_len > self.extent.end {
            return Err(Error::invalid("the member's header is damaged").in_file(name));
        }
        if name_len != stated_name_len || !header.ends_with(&self.raw_name) {
            return Err(ambiguous("the member's header gives it another name").in_file(name));
        }
        Ok(start)
    }
}

fn length_field(header: &[u8], offset: usize) -> u64 {
    u16::from_le_bytes([header[offset], header[offset + 1]]).into()
}
