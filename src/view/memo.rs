//! Blocks that a view computes once for the threads that are reading it.
//!
//! The blocks of all views share one short list, so memory does not grow with the number of tensors.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use super::Buffer;
use crate::error::Result;

type Slot = Arc<OnceLock<Result<Arc<Buffer>>>>;

struct Entry {
    key: (u64, u64),
    slot: Slot,
    /// Units of work that are still to use the block.
    wanted: u64,
}

static RECENT: Mutex<VecDeque<Entry>> = Mutex::new(VecDeque::new());
static READERS: AtomicUsize = AtomicUsize::new(0);

/// Counts a thread among the readers for as long as it lives.
struct Reader;

impl Drop for Reader {
    fn drop(&mut self) {
        READERS.fetch_sub(1, Relaxed);
    }
}

thread_local! {
    static READER: Reader = {
        READERS.fetch_add(1, Relaxed);
        Reader
    };
}

/// One view's share of the list.
pub(crate) struct Memo(u64);

impl Memo {
    pub fn new() -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self(NEXT_ID.fetch_add(1, Relaxed))
    }

    /// Block `index`, built if need be. It is let go when calls have `used` its `uses` in all.
    pub fn get(
        &self,
        index: u64,
        used: u64,
        uses: u64,
        build: impl FnOnce() -> Result<Buffer>,
    ) -> Result<Arc<Buffer>> {
        READER.with(|_| ());
        let key = (self.0, index);
        let slot = {
            let mut recent = RECENT.lock().expect("no reader panics");
            let found = recent
                .iter()
                .position(|entry| entry.key == key)
                .and_then(|at| recent.remove(at));
            let mut entry = found.unwrap_or_else(|| Entry {
                key,
                slot: Slot::default(),
                wanted: uses,
            });
            entry.wanted = entry.wanted.saturating_sub(used);
            let slot = entry.slot.clone();
            if entry.wanted > 0 {
                recent.push_front(entry);
                // A reader may need the codes, scales and zero points of both sides at once.
                recent.truncate(6 * READERS.load(Relaxed));
            }
            slot
        };
        slot.get_or_init(|| build().map(Arc::new)).clone()
    }
}

impl Drop for Memo {
    fn drop(&mut self) {
        if let Ok(mut recent) = RECENT.lock() {
            recent.retain(|entry| entry.key.0 != self.0);
        }
    }
}
