//! The members of a ZIP archive, each as a store.
//!
//! A stored member is a range of the archive. A deflated one cannot be read by position, so it is
//! inflated once, when first read, into a temporary file that has no name.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use flate2::CrcReader;
use flate2::bufread::DeflateDecoder;
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use super::file::read_at;
use super::{Reader, Store};
use crate::error::{Error, ErrorKind, Result};

const LOCAL_HEADER: u64 = 30;
/// Past both of these an archive is taken for a bomb: this many inflated bytes, and this ratio.
const MAX_INFLATED: (u64, u64) = (1 << 30, 100);
/// A member this small is inflated for each read, which as a rule is once.
const SMALL: u64 = 64 << 10;

/// One temporary file for all of an archive's members.
type Spill = Arc<Mutex<Option<Arc<File>>>>;

pub(crate) struct Member {
    archive: Arc<dyn Store>,
    /// Its name within the archive.
    pub path: String,
    name: String,
    len: u64,
    /// From its local header to the next one.
    extent: Range<u64>,
    packed_len: u64,
    /// The checksum of a deflated member.
    deflated: Option<u32>,
    start: OnceLock<Result<u64>>,
    spill: Spill,
    spill_offset: u64,
    inflated: OnceLock<Result<Arc<File>>>,
}

/// The files of an archive, in the order of their data. Only its directory is read.
pub(crate) fn members(archive: &Arc<dyn Store>) -> Result<Vec<Arc<Member>>> {
    let fault = |error| match error {
        ZipError::Io(error) if error.kind() != io::ErrorKind::UnexpectedEof => Error::from(error),
        other => Error::cut_short(format!(
            "truncated or damaged ZIP archive of {} bytes: {other}",
            archive.len()
        )),
    };
    let zip = ZipArchive::new(Reader::buffered(archive, 0)).map_err(fault)?;
    if zip.has_duplicate_names() {
        return Err(Error::invalid("a member's name is repeated in the archive"));
    }
    let mut entries = (0..zip.len())
        .map(|index| zip.by_index_data(index))
        .collect::<Result<Vec<_>, _>>()
        .map_err(fault)?;
    entries.sort_by_key(|entry| entry.header_start());
    let (spill, mut inflated, mut members) = (Spill::default(), 0u64, Vec::new());
    for (index, entry) in entries.iter().enumerate() {
        let path = entry.name().map_err(fault)?.into_owned();
        let end = entries
            .get(index + 1)
            .map_or(zip.central_directory_start(), |next| next.header_start())
            .min(archive.len());
        let deflated = match entry.compression() {
            CompressionMethod::STORE if !entry.encrypted() => None,
            CompressionMethod::DEFLATE if !entry.encrypted() => Some(entry.crc32()),
            _ => {
                let cause = format!(
                    "member {path} is encrypted, or compressed with something other than deflate"
                );
                return Err(Error::new(
                    ErrorKind::Unsupported,
                    cause,
                    "load it and save it again with its own library",
                ));
            }
        };
        let fits = entry
            .header_start()
            .saturating_add(LOCAL_HEADER)
            .saturating_add(entry.compressed_size())
            <= end;
        if !fits || (deflated.is_none() && entry.size() != entry.compressed_size()) {
            return Err(Error::invalid(format!(
                "member {path} claims {} bytes, and overlaps what follows it",
                entry.size()
            )));
        }
        members.push(Arc::new(Member {
            archive: archive.clone(),
            name: format!("{}:{path}", archive.name()),
            path,
            len: entry.size(),
            extent: entry.header_start()..end,
            packed_len: entry.compressed_size(),
            deflated,
            start: OnceLock::new(),
            spill: spill.clone(),
            spill_offset: inflated,
            inflated: OnceLock::new(),
        }));
        inflated = inflated.saturating_add(deflated.map_or(0, |_| entry.size()));
    }
    if inflated
        > MAX_INFLATED
            .0
            .max(archive.len().saturating_mul(MAX_INFLATED.1))
    {
        return Err(Error::limit(format!(
            "it inflates to {inflated} bytes, past the limit of 1 GiB or 100 times its size"
        )));
    }
    members.retain(|member| !member.path.ends_with('/'));
    Ok(members)
}

impl Member {
    /// Where its data starts. That takes a read, so it waits until the data is wanted.
    fn start(&self) -> Result<u64> {
        let find = || {
            let header = self.archive.fetch(self.extent.start, LOCAL_HEADER)?;
            let length = |at: usize| u64::from(u16::from_le_bytes([header[at], header[at + 1]]));
            let start = self.extent.start + LOCAL_HEADER + length(26) + length(28);
            let fits =
                header.starts_with(b"PK\x03\x04") && start + self.packed_len <= self.extent.end;
            if fits {
                Ok(start)
            } else {
                Err(Error::invalid("the member's header is damaged").in_file(&self.name))
            }
        };
        self.start.get_or_init(find).clone()
    }

    /// Its content from the front, without a temporary file.
    pub fn stream(&self) -> Result<Box<dyn Read>> {
        let packed = Reader::new(&self.archive, self.start()?).take(self.packed_len);
        Ok(match self.deflated {
            Some(_) => Box::new(DeflateDecoder::new(BufReader::with_capacity(
                32 << 10,
                packed,
            ))),
            None => Box::new(packed),
        })
    }

    /// Hands over the whole content in parts, and checks its length and checksum.
    fn inflate(&self, mut take: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
        let damaged = |cause: &str| {
            Error::invalid(format!("damaged compressed data: {cause}")).in_file(&self.name)
        };
        let (mut stream, mut part, mut done) = (
            CrcReader::new(self.stream()?),
            vec![0; (self.len + 1).min(256 << 10) as usize],
            0,
        );
        loop {
            let count = stream.read(&mut part).map_err(|error| {
                error
                    .downcast()
                    .unwrap_or_else(|error| damaged(&error.to_string()))
            })?;
            if done + count as u64 > self.len {
                return Err(damaged(&format!(
                    "it inflates past its stated {} bytes",
                    self.len
                )));
            }
            if count == 0 {
                let intact = done == self.len && Some(stream.crc().sum()) == self.deflated;
                return if intact {
                    Ok(())
                } else {
                    Err(damaged("its length or checksum is wrong"))
                };
            }
            take(done, &part[..count])?;
            done += count as u64;
        }
    }

    fn spill(&self) -> Result<Arc<File>> {
        let no_room = |error: io::Error| {
            let cause = format!("cannot inflate it into a temporary file: {error}");
            Error::new(
                ErrorKind::Io,
                cause,
                "point TMPDIR at a folder with room for the checkpoint",
            )
            .in_file(&self.name)
        };
        let file = {
            let mut spill = self.spill.lock().expect("no reader panics");
            match &*spill {
                Some(file) => file.clone(),
                None => spill
                    .insert(Arc::new(tempfile::tempfile().map_err(no_room)?))
                    .clone(),
            }
        };
        self.inflate(|offset, part| {
            let _position = self.spill.lock();
            (&*file)
                .seek(SeekFrom::Start(self.spill_offset + offset))
                .and_then(|_| (&*file).write_all(part))
                .map_err(no_room)
        })?;
        Ok(file)
    }
}

impl Store for Member {
    fn name(&self) -> &str {
        &self.name
    }

    fn len(&self) -> u64 {
        self.len
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        if self.deflated.is_none() {
            return self.archive.read(self.start()? + offset, out);
        }
        if self.len <= SMALL {
            let mut whole = Vec::with_capacity(self.len as usize);
            self.inflate(|_, part| Ok(whole.write_all(part)?))?;
            out.copy_from_slice(&whole[offset as usize..][..out.len()]);
            return Ok(());
        }
        let file = self.inflated.get_or_init(|| self.spill()).clone()?;
        // On Windows a read by position moves the cursor that the writers use.
        let _position = cfg!(windows).then(|| self.spill.lock());
        read_at(&file, self.spill_offset + offset, out)
            .map_err(|error| Error::from(error).in_file(&self.name))
    }

    fn announce(&self, range: Range<u64>) {
        let Range { start, end } = self.extent;
        if self.deflated.is_some() || range.end - range.start > self.len / 2 {
            return self.archive.announce(start..end);
        }
        // Where the data starts is not known yet, only that it is within the extent's slack.
        self.archive
            .announce(start + range.start..end - (self.len - range.end));
    }
}
