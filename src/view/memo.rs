//! Blocks that a view computes once for the threads that are reading it.
//!
//! The blocks of all views share one short cache, so memory does not grow with the number of
//! tensors. A block leaves it when it has been used up, or is the least recently used.

use std::any::Any;
use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use crate::error::Result;

/// A reader may need the codes, scales and zero points of both sides at once.
const BLOCKS_PER_READER: usize = 6;

/// The most recently used block comes first.
///
/// No block is dropped under this lock: it may own a view with a memo, whose drop takes the lock too.
static CACHE: Mutex<VecDeque<Entry>> = Mutex::new(VecDeque::new());
/// How many living threads have asked for a block.
static READERS: AtomicUsize = AtomicUsize::new(0);

/// One view's share of the cache.
pub(crate) struct Memo<Block> {
    id: u64,
    block: PhantomData<Block>,
}

/// How many elements of a view are computed from a block.
///
/// The count only hastens eviction. A miscount, as when elements are read twice, costs a rebuild or
/// a longer stay, and never a wrong value.
#[derive(Clone, Copy)]
pub(crate) struct Served {
    /// By this read.
    pub now: u64,
    pub in_all: u64,
}

impl<Block: Any + Send + Sync> Memo<Block> {
    pub fn new() -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            block: PhantomData,
        }
    }

    /// The block that the view knows by `key`, built if need be. It is let go when reads have
    /// served all the elements that depend on it.
    pub fn get(
        &self,
        key: u64,
        served: Served,
        build: impl FnOnce() -> Result<Block>,
    ) -> Result<Arc<Block>> {
        Reader::count_this_thread();
        // The cache is not locked during the build, which may itself read through a memo.
        let slot = self.claim(key, served);
        let block = slot.get_or_init(|| Ok(Arc::new(build()?))).clone()?;
        Ok(block.downcast().expect("a memo has blocks of one type"))
    }

    /// Finds or makes the block's slot, and keeps it in the cache if it has elements left.
    fn claim(&self, key: u64, served: Served) -> Slot {
        let mut cache = CACHE.lock().expect("no reader panics");
        let position = cache
            .iter()
            .position(|entry| entry.memo_id == self.id && entry.key == key);
        let mut entry = match position {
            Some(position) => cache.remove(position).expect("the entry was just found"),
            None => Entry {
                memo_id: self.id,
                key,
                slot: Slot::default(),
                elements_left: served.in_all,
            },
        };
        entry.elements_left = entry.elements_left.saturating_sub(served.now);
        let slot = entry.slot.clone();
        if entry.elements_left > 0 {
            cache.push_front(entry);
            let kept = cache.len().min(BLOCKS_PER_READER * READERS.load(Relaxed));
            let evicted = cache.split_off(kept);
            drop(cache);
            drop(evicted);
        }
        slot
    }
}

impl<Block> Drop for Memo<Block> {
    fn drop(&mut self) {
        let Ok(mut cache) = CACHE.lock() else {
            return;
        };
        let (own, others) = cache.drain(..).partition(|entry| entry.memo_id == self.id);
        *cache = others;
        drop(cache);
        drop(own);
    }
}

/// Where a block is put by the first thread that wants it. The others wait for that one.
type Slot = Arc<OnceLock<Result<Arc<dyn Any + Send + Sync>>>>;

struct Entry {
    memo_id: u64,
    key: u64,
    slot: Slot,
    /// Elements of the view that are still to be read from the block.
    elements_left: u64,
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
