//! A store as a stream, for parsers that read a header from front to back.

use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::sync::Arc;

use super::Store;

/// How much a buffered reader asks of its store at once.
const BUFFER_LEN: usize = 64 << 10;

/// A cursor over a store.
///
/// The store's errors come wrapped in `io::Error`, and `Error::from` unwraps them again.
pub(crate) struct Reader {
    store: Arc<dyn Store>,
    position: u64,
}

impl Reader {
    pub fn new(store: &Arc<dyn Store>, position: u64) -> Self {
        Self {
            store: store.clone(),
            position,
        }
    }

    /// A reader for a parser that takes a few bytes at a time.
    pub fn buffered(store: &Arc<dyn Store>, position: u64) -> BufReader<Self> {
        BufReader::with_capacity(BUFFER_LEN, Self::new(store, position))
    }
}

impl Read for Reader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let remaining = self.store.len().saturating_sub(self.position);
        let count = remaining.min(out.len() as u64) as usize;
        if count == 0 {
            return Ok(0);
        }
        self.store
            .read(self.position, &mut out[..count])
            .map_err(io::Error::other)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Reader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(step) => self.store.len().checked_add_signed(step),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
