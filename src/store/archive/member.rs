//! Reads one member of a ZIP archive, and inflates it if it is compressed.

use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use flate2::CrcReader;
use flate2::bufread::DeflateDecoder;

use super::directory::{Compression, Entry, Layout};
use super::spill::Spill;
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Reader, Store};

/// A member this small needs no temporary file. It is inflated for each read, which as a rule is
/// once.
const MAX_INFLATED_IN_MEMORY: u64 = 64 << 10;

/// How much compressed data is read from the archive at once.
const INPUT_CHUNK_LEN: usize = 32 << 10;

/// How much inflated data is handed on at once.
const OUTPUT_CHUNK_LEN: u64 = 256 << 10;

/// A file within a ZIP archive.
pub(crate) struct Member {
    archive: Arc<dyn Store>,
    /// Its name within the archive.
    pub path: String,
    /// The archive's name and its own, for messages.
    name: String,
    len: u64,
    layout: Layout,
    compression: Compression,
    data_start: OnceLock<Result<u64>>,
    /// Its content, if it is deflated. The first reader inflates, and others wait here.
    spill: OnceLock<Result<Spill>>,
}

impl Store for Member {
    fn name(&self) -> &str {
        &self.name
    }

    fn len(&self) -> u64 {
        self.len
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        match self.compression {
            Compression::Stored => self.archive.read(self.data_start()? + offset, out),
            Compression::Deflated { crc32 } if self.len <= MAX_INFLATED_IN_MEMORY => {
                self.read_through_memory(crc32, offset, out)
            }
            Compression::Deflated { crc32 } => self.read_through_spill(crc32, offset, out),
        }
    }

    fn announce(&self, range: Range<u64>) {
        let extent = self.layout.extent.clone();
        let is_deflated = matches!(self.compression, Compression::Deflated { .. });
        let is_most_of_it = range.end - range.start > self.len / 2;
        if is_deflated || is_most_of_it {
            self.archive.announce(extent);
            return;
        }
        // Where the data starts is not known yet, only that it is within the extent's slack.
        let earliest_start = extent.start + range.start;
        let latest_end = extent.end - (self.len - range.end);
        self.archive.announce(earliest_start..latest_end);
    }
}

impl Member {
    pub(super) fn new(archive: &Arc<dyn Store>, entry: Entry) -> Self {
        Self {
            archive: archive.clone(),
            name: format!("{}:{}", archive.name(), entry.path),
            path: entry.path,
            len: entry.len,
            layout: entry.layout,
            compression: entry.compression,
            data_start: OnceLock::new(),
            spill: OnceLock::new(),
        }
    }

    /// Its content from the front, without a temporary file. The checksum is not checked.
    pub fn stream(&self) -> Result<Box<dyn Read>> {
        let data = Reader::new(&self.archive, self.data_start()?).take(self.layout.data_len);
        match self.compression {
            Compression::Stored => Ok(Box::new(data)),
            Compression::Deflated { .. } => {
                let data = BufReader::with_capacity(INPUT_CHUNK_LEN, data);
                Ok(Box::new(DeflateDecoder::new(data)))
            }
        }
    }

    /// Where its data starts. That takes a read, so it waits until the data is wanted.
    fn data_start(&self) -> Result<u64> {
        self.data_start
            .get_or_init(|| self.layout.find_data_start(&self.archive, &self.name))
            .clone()
    }

    fn read_through_memory(&self, crc32: u32, offset: u64, out: &mut [u8]) -> Result<()> {
        let mut content = Vec::with_capacity(self.len as usize);
        self.inflate(crc32, |_, chunk| {
            content.extend_from_slice(chunk);
            Ok(())
        })?;
        let start = offset as usize;
        out.copy_from_slice(&content[start..start + out.len()]);
        Ok(())
    }

    fn read_through_spill(&self, crc32: u32, offset: u64, out: &mut [u8]) -> Result<()> {
        let inflated = self.spill.get_or_init(|| self.inflate_into_spill(crc32));
        let spill = inflated.as_ref().map_err(Error::clone)?;
        spill
            .read(offset, out)
            .map_err(|error| Error::from(error).in_file(&self.name))
    }

    fn inflate_into_spill(&self, crc32: u32) -> Result<Spill> {
        let cannot_spill = |error| self.cannot_spill(error);
        let spill = Spill::with_len(self.len).map_err(cannot_spill)?;
        self.inflate(crc32, |offset, chunk| {
            spill.write(offset, chunk).map_err(cannot_spill)
        })?;
        Ok(spill)
    }

    /// Gives `accept` the whole content in chunks, each with its offset, and checks its length and
    /// checksum.
    fn inflate(&self, crc32: u32, mut accept: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
        let mut stream = CrcReader::new(self.stream()?);
        // The spare byte shows up content past the stated length, even where that length is zero.
        let mut chunk = vec![0; (self.len + 1).min(OUTPUT_CHUNK_LEN) as usize];
        let mut offset = 0;
        loop {
            let count = stream
                .read(&mut chunk)
                .map_err(|error| self.cannot_inflate(error))?;
            if count == 0 {
                break;
            }
            if offset + count as u64 > self.len {
                let cause = format!("it inflates past its stated {} bytes", self.len);
                return Err(self.damaged(&cause));
            }
            accept(offset, &chunk[..count])?;
            offset += count as u64;
        }
        if offset != self.len || stream.crc().sum() != crc32 {
            return Err(self.damaged("its length or checksum is wrong"));
        }
        Ok(())
    }

    /// The archive's own errors pass through the decoder. Any other error is the decoder's.
    fn cannot_inflate(&self, error: io::Error) -> Error {
        match error.downcast::<Error>() {
            Ok(from_archive) => from_archive,
            Err(from_decoder) => self.damaged(&from_decoder.to_string()),
        }
    }

    fn damaged(&self, cause: &str) -> Error {
        Error::invalid(format!("damaged compressed data: {cause}")).in_file(&self.name)
    }

    fn cannot_spill(&self, error: io::Error) -> Error {
        let cause = format!("cannot inflate it into a temporary file: {error}");
        let advice = "point TMPDIR at a folder with room for the checkpoint";
        Error::new(ErrorKind::Io, cause, advice).in_file(&self.name)
    }
}
