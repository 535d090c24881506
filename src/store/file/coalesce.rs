//! Joins small reads that follow each other, as those of many tiny tensors do, into few system
//! calls.
//!
//! A read that starts where the previous one ended fills a whole buffer, which then serves those
//! that follow. Scattered reads go straight to the file. Each thread has its own buffers, so no
//! lock is needed.

use std::cell::RefCell;

use super::{FileId, LocalFile};
use crate::error::Result;
use crate::store::Store;

/// The largest read that is worth joining to others. Larger reads gain nothing.
pub(super) const MAX_READ: usize = 8 << 10;

/// How much one system call reads. It must be at least [`MAX_READ`].
const BUFFER_LEN: u64 = 64 << 10;

/// A thread reads two checkpoints in turn, and perhaps an adapter.
const BUFFERS_PER_THREAD: usize = 3;

thread_local! {
    /// One for each file that this thread reads, the most recently made first.
    static BUFFERS: RefCell<Vec<Buffer>> = const { RefCell::new(Vec::new()) };
}

/// Fills `out`, which is at most [`MAX_READ`] bytes long, from `offset` of the file.
pub(super) fn read(file: &LocalFile, offset: u64, out: &mut [u8]) -> Result<()> {
    BUFFERS.with_borrow_mut(|buffers| buffer_for(file.id, buffers).read(file, offset, out))
}

/// The file's buffer. A new one displaces the oldest.
fn buffer_for(file: FileId, buffers: &mut Vec<Buffer>) -> &mut Buffer {
    if let Some(index) = buffers.iter().position(|buffer| buffer.file == file) {
        return &mut buffers[index];
    }
    buffers.truncate(BUFFERS_PER_THREAD - 1);
    buffers.insert(0, Buffer::new(file));
    &mut buffers[0]
}

/// A copy of one stretch of a file.
struct Buffer {
    file: FileId,
    /// The offset of `bytes` in the file.
    start: u64,
    bytes: Vec<u8>,
    /// Where the last read ended, whether or not the buffer served it.
    previous_end: Option<u64>,
}

impl Buffer {
    fn new(file: FileId) -> Self {
        Self {
            file,
            start: 0,
            bytes: Vec::new(),
            previous_end: None,
        }
    }

    fn read(&mut self, file: &LocalFile, offset: u64, out: &mut [u8]) -> Result<()> {
        let end = offset + out.len() as u64;
        let is_sequential = self.previous_end == Some(offset);
        self.previous_end = Some(end);

        let is_buffered = self.start <= offset && end <= self.start + self.bytes.len() as u64;
        if !is_buffered {
            if !is_sequential {
                return file.read_directly(offset, out);
            }
            self.fill(file, offset)?;
        }
        let skipped = (offset - self.start) as usize;
        out.copy_from_slice(&self.bytes[skipped..skipped + out.len()]);
        Ok(())
    }

    fn fill(&mut self, file: &LocalFile, offset: u64) -> Result<()> {
        let len = BUFFER_LEN.min(file.len() - offset);
        self.start = offset;
        self.bytes.resize(len as usize, 0);
        let outcome = file.read_directly(offset, &mut self.bytes);
        if outcome.is_err() {
            // What a failed read leaves behind must not serve a later one.
            self.bytes.clear();
        }
        outcome
    }
}
