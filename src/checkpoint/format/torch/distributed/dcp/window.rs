//! A range of a store as a store of its own, for an archive that lies within a larger file.

use std::ops::Range;
use std::sync::{Arc, RwLock};

use crate::error::Result;
use crate::store::Store;

/// The end of an archive that is smaller than this is fetched about when its start is.
const LARGE_BYTES: u64 = 8 << 20;
/// Holds the directory of one tensor's archive, and all that a search for it reads.
const TAIL_BYTES: u64 = 72 << 10;

#[derive(Clone)]
pub(super) struct Window {
    file: Arc<dyn Store>,
    range: Range<u64>,
}

impl Window {
    /// `range` must lie within `file`.
    pub fn new(file: Arc<dyn Store>, range: Range<u64>) -> Self {
        Self { file, range }
    }

    /// Gives `read_archive` the window as a store.
    ///
    /// An archive is opened from its end. A remote file would take that for a jump past all the data,
    /// and read none of it ahead. So the end of a large one is fetched apart.
    pub fn open<T>(&self, read_archive: impl FnOnce(&Arc<dyn Store>) -> Result<T>) -> Result<T> {
        if self.len() < LARGE_BYTES {
            return read_archive(&(Arc::new(self.clone()) as Arc<dyn Store>));
        }
        let mut tail = vec![0; TAIL_BYTES as usize];
        self.file.peek(self.range.end - TAIL_BYTES, &mut tail)?;
        let with_tail = Arc::new(WithTail {
            window: self.clone(),
            tail: RwLock::new(Some(tail)),
        });
        let opened = read_archive(&(with_tail.clone() as Arc<dyn Store>));
        // The store lives as long as the checkpoint, which may have thousands.
        *with_tail.tail.write().expect("no reader panics") = None;
        opened
    }
}

impl Store for Window {
    fn name(&self) -> &str {
        self.file.name()
    }

    fn len(&self) -> u64 {
        self.range.end - self.range.start
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        self.file.read(self.range.start + offset, out)
    }

    fn announce(&self, range: Range<u64>) {
        let start = self.range.start;
        self.file.announce(start + range.start..start + range.end);
    }

    fn verify(&self) -> Result<()> {
        self.file.verify()
    }
}

/// A window that has a copy of its last [`TAIL_BYTES`] for a while.
struct WithTail {
    window: Window,
    tail: RwLock<Option<Vec<u8>>>,
}

impl Store for WithTail {
    fn name(&self) -> &str {
        self.window.name()
    }

    fn len(&self) -> u64 {
        self.window.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        if let Some(skipped) = offset.checked_sub(self.len() - TAIL_BYTES)
            && let Some(tail) = &*self.tail.read().expect("no reader panics")
        {
            out.copy_from_slice(&tail[skipped as usize..][..out.len()]);
            return Ok(());
        }
        self.window.read(offset, out)
    }

    fn announce(&self, range: Range<u64>) {
        self.window.announce(range);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

    use super::*;

    /// Each byte is the lowest of its offset. It keeps the furthest offset that was read in turn.
    #[derive(Default)]
    struct Counting(AtomicU64);

    impl Store for Counting {
        fn name(&self) -> &str {
            "counting"
        }

        fn len(&self) -> u64 {
            u64::MAX
        }

        fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
            self.0.fetch_max(offset, Relaxed);
            self.peek(offset, out)
        }

        fn peek(&self, offset: u64, out: &mut [u8]) -> Result<()> {
            for (position, byte) in (offset..).zip(out) {
                *byte = position as u8;
            }
            Ok(())
        }
    }

    #[test]
    fn the_end_of_a_large_window_is_read_out_of_turn_only_while_it_is_opened() {
        let file = Arc::new(Counting::default());
        let window = Window::new(file.clone(), 5..5 + LARGE_BYTES);
        let last_byte = |store: &Arc<dyn Store>| store.read_header(LARGE_BYTES - 1, 1).unwrap();

        let store = window.open(|store| {
            assert_eq!(last_byte(store), [4]);
            Ok(store.clone())
        });

        assert_eq!(file.0.load(Relaxed), 0);
        assert_eq!(last_byte(&store.unwrap()), [4]);
        assert_eq!(file.0.load(Relaxed), 4 + LARGE_BYTES);
    }
}
