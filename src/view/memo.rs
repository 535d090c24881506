//! Blocks that a view computes once for the threads that are reading it.
//!
//! The blocks of all views share one short cache, so memory does not grow with the number of
//! tensors. A block leaves it when it has been used up, or is the least recently used.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use super::buffer::Buffer;
use crate::error::Result;

/// A reader may need the codes, scales and zero points of both sides at once.
const BLOCKS_PER_READER: usize = 6;

/// The most recently used block comes first.
static CACHE: Mutex<VecDeque<Entry>> = Mutex::new(VecDeque::new());
/// How many living threads have asked for a block.
static READERS: AtomicUsize = AtomicUsize::new(0);

/// One view's share of the cache.
pub(crate) struct Memo {
    id: u64,
}

impl Memo {
    pub fn new() -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
        }
    }

    /// Block `index`, built if need be.
    ///
    /// The block serves `total_uses` units of work, such as elements to be read, and this call does
    /// `uses` of them. It is let go when all are done.
    pub fn get(
        &self,
        index: u64,
        uses: u64,
        total_uses: u64,
        build: impl FnOnce() -> Result<Buffer>,
    ) -> Result<Arc<Buffer>> {
        Reader::count_this_thread();
        // The cache is not locked during the build, which may itself read through a memo.
        let slot = self.claim(index, uses, total_uses);
        slot.get_or_init(|| build().map(Arc::new)).clone()
    }

    /// Finds or makes the block's slot, and keeps it in the cache if it has uses left.
    fn claim(&self, index: u64, uses: u64, total_uses: u64) -> Slot {
        let mut cache = CACHE.lock().expect("no reader panics");
        let position = cache
            .iter()
            .position(|entry| entry.memo_id == self.id && entry.index == index);
        let mut entry = match position {
            Some(position) => cache.remove(position).expect("the entry was just found"),
            None => Entry {
                memo_id: self.id,
                index,
                slot: Slot::default(),
                uses_left: total_uses,
            },
        };
        entry.uses_left = entry.uses_left.saturating_sub(uses);
        let slot = entry.slot.clone();
        if entry.uses_left > 0 {
            cache.push_front(entry);
            cache.truncate(BLOCKS_PER_READER * READERS.load(Relaxed));
        }
        slot
    }
}

impl Drop for Memo {
    fn drop(&mut self) {
        if let Ok(mut cache) = CACHE.lock() {
            cache.retain(|entry| entry.memo_id != self.id);
        }
    }
}

/// Where a block is put by the first thread that wants it. The others wait for that one.
type Slot = Arc<OnceLock<Result<Arc<Buffer>>>>;

struct Entry {
    memo_id: u64,
    index: u64,
    slot: Slot,
    /// Units of work that are still to use the block.
    uses_left: u64,
}

/// Counts a thread among the readers for as long as it lives.
struct Reader;

impl Reader {
    /// Only a thread's first call has an effect.
    fn count_this_thread() {
        thread_local! {
            static READER: Reader = {
                READERS.fetch_add(1, Relaxed);
                Reader
            };
        }
        READER.with(|_| ());
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        READERS.fetch_sub(1, Relaxed);
    }
}
