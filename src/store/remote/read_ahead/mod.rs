//! Remote files as stores: reads are served from segments that several connections fetch ahead.
//!
//! A *segment* is a range of a file that is fetched, held and evicted as one ([`segments`]). Before
//! a pass over the tensors, the pipeline announces every range that it will read. The next read
//! turns those ranges into a *plan*: their segments ([`cuts`]), in the order of first use ([`plan`]).
//! The [`cache`] does the bookkeeping, and this file does the waiting and the fetching. Segments
//! that are evicted while they are still wanted go to a temporary file ([`spill`]).
//!
//! ```text
//! plan:  [ 0 ][ 1 ][ 2 ][ 3 ][ 4 ][ 5 ][ 6 ][ 7 ][ 8 ][ 9 ] …
//!        └─── reached ──┘└──── read-ahead ───┘└─── absent ───
//!         held, or evicted   held, or loading
//! ```
//!
//! # Who waits for whom
//!
//! *Readers* are the threads that call [`Store::read`]. *Fetchers* are up to [`CONNECTIONS`]
//! threads that start with a plan, and end when it has all been claimed or the files are closed.
//!
//! | thread | when it finds | it waits for | and is woken by |
//! |---|---|---|---|
//! | reader | its segment loading | the thread that loads it | `segment_loaded` |
//! | reader | its segment absent | the server: it loads the segment itself | |
//! | fetcher | the next segment near enough | the server | |
//! | fetcher | the next segment too far ahead | any reader | `readers_advanced` |
//!
//! So a reader waits only for a request that is under way, and a thread with a request under way
//! waits only for the server. No wait can be circular, and a read succeeds without any fetcher.
//!
//! # The lock
//!
//! One mutex guards the bookkeeping for all the files of a checkpoint. It is never held during a
//! request or a spill, nor while a reader copies bytes: the reader takes an `Arc` of the segment's
//! bytes or of its slot, which keeps them alive even if the segment is evicted meanwhile.

mod cache;
mod cuts;
mod plan;
mod segments;
mod spill;

use std::io;
use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;

use super::client::CONNECTIONS;
use super::object::Object;
use crate::error::{Error, ErrorKind, Result};
use crate::store::Store;
use cache::{Cache, Evicted};
use segments::{Content, FileId, SegmentId, Span};
use spill::{Slot, Spill};

/// The memory and the fetchers that all the files of one checkpoint share.
///
/// The fetchers hold only the [`Shared`] within. So this is dropped with the last file, and can
/// then tell them to end. It does not wait for them.
#[derive(Default)]
pub(super) struct ReadAhead {
    shared: Arc<Shared>,
}

impl ReadAhead {
    /// Makes a store of `object`, whose first bytes are `head`. That is empty if none has been
    /// fetched.
    pub fn add(self: &Arc<Self>, object: Object, head: Vec<u8>) -> Arc<dyn Store> {
        let object = Arc::new(object);
        let id = self.shared.lock().cache.add_file(object.clone(), head);
        Arc::new(RemoteFile {
            read_ahead: self.clone(),
            id,
            object,
        })
    }
}

impl Drop for ReadAhead {
    fn drop(&mut self) {
        self.shared.lock().is_closed = true;
        self.shared.readers_advanced.notify_all();
    }
}

struct RemoteFile {
    read_ahead: Arc<ReadAhead>,
    id: FileId,
    object: Arc<Object>,
}

impl RemoteFile {
    fn span(&self, range: Range<u64>) -> Span {
        Span {
            file: self.id,
            range,
        }
    }
}

impl Store for RemoteFile {
    fn name(&self) -> &str {
        &self.object.name
    }

    fn len(&self) -> u64 {
        self.object.len
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        let shared = &self.read_ahead.shared;
        let end = offset + out.len() as u64;
        let mut filled = 0;
        while filled < out.len() {
            let missing = self.span(offset + filled as u64..end);
            filled += shared.read_some(&missing, &mut out[filled..])?;
        }
        Ok(())
    }

    fn peek(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        self.object.fetch(offset, out)
    }

    fn version(&self) -> Option<String> {
        self.object.version.clone()
    }

    fn announce(&self, range: Range<u64>) {
        let mut state = self.read_ahead.shared.lock();
        state.cache.announce(self.span(range));
    }
}

/// What readers and fetchers have in common.
#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    /// Wakes readers: a segment has arrived, or has failed.
    segment_loaded: Condvar,
    /// Wakes fetchers: the readers have moved on, made a new plan, or gone.
    readers_advanced: Condvar,
    spill: Arc<Spill>,
}

/// A reader's hold on the bytes of a segment.
enum Bytes {
    InMemory(Arc<Vec<u8>>),
    Spilled(Arc<Slot>),
}

#[derive(Default)]
struct State {
    cache: Cache,
    /// How many fetchers are alive.
    fetchers: usize,
    /// Whether the files are gone, so that nothing more will be read.
    is_closed: bool,
}

/// The held lock. A function that takes it and gives it back releases it in between, so whatever
/// its caller saw before may have changed.
type Locked<'a> = MutexGuard<'a, State>;

impl Shared {
    fn lock(&self) -> Locked<'_> {
        self.state.lock().expect("no fetcher panics")
    }

    /// Copies the front of `span` into `out`, as far as one segment goes. Gives the count.
    fn read_some(self: &Arc<Self>, span: &Span, out: &mut [u8]) -> Result<usize> {
        let mut state = self.lock();
        let id = self.begin_read(&mut state, span);
        let segment = state.cache.segment(id);
        let skipped = span.range.start - segment.span.range.start;
        let count = segment.overlap(span) as usize;
        let out = &mut out[..count];
        match self.wait_for(state, id)? {
            Bytes::InMemory(bytes) => out.copy_from_slice(&bytes[skipped as usize..][..count]),
            Bytes::Spilled(slot) => slot.read(skipped, out).map_err(cannot_read_spill)?,
        }
        Ok(count)
    }

    /// Finds the segment in which `span` starts, and lets the fetchers know how far that is.
    fn begin_read(self: &Arc<Self>, state: &mut State, span: &Span) -> SegmentId {
        if state.cache.has_announcements() {
            state.cache.make_plan();
            self.readers_advanced.notify_all();
            self.start_fetchers(state);
        }

        let id = state.cache.segment_for(span);
        let reached_before = state.cache.plan().reached();
        state.cache.record_read(id, span);
        if state.cache.plan().reached() > reached_before {
            self.readers_advanced.notify_all();
        }
        id
    }

    /// The bytes of a segment, once they are there. Releases the lock.
    fn wait_for<'a>(&'a self, mut state: Locked<'a>, id: SegmentId) -> Result<Bytes> {
        // A segment that arrives may be evicted before this thread wakes, so it always looks again.
        loop {
            state = match &state.cache.segment(id).content {
                Content::Held(bytes) => return Ok(Bytes::InMemory(bytes.clone())),
                Content::Spilled(slot) => return Ok(Bytes::Spilled(slot.clone())),
                Content::Failed(error) => return Err(error.clone()),
                Content::Loading => wait(&self.segment_loaded, state),
                Content::Absent => self.load(state, id),
            };
        }
    }

    fn start_fetchers(self: &Arc<Self>, state: &mut State) {
        for _ in state.fetchers..CONNECTIONS {
            let shared = self.clone();
            let spawned = thread::Builder::new().spawn(move || shared.run_fetcher());
            // Without fetchers, readers fetch for themselves.
            if spawned.is_ok() {
                state.fetchers += 1;
            }
        }
    }

    /// The whole life of a fetcher.
    fn run_fetcher(&self) {
        let mut state = self.lock();
        while !state.is_closed && !state.cache.plan().is_all_claimed() {
            let Some(id) = state.cache.claim_next() else {
                state = wait(&self.readers_advanced, state);
                continue;
            };
            if matches!(state.cache.segment(id).content, Content::Absent) {
                state = self.load(state, id);
            }
        }
        state.fetchers -= 1;
    }

    /// Fetches an absent segment, without the lock. A failure is kept for whoever reads it.
    fn load<'a>(&'a self, mut state: Locked<'a>, id: SegmentId) -> Locked<'a> {
        let mut bytes = state.cache.start_loading(id);
        let span = state.cache.segment(id).span.clone();
        let object = state.cache.object(span.file).clone();
        drop(state);

        bytes.resize(span.len() as usize, 0);
        let outcome = object.fetch(span.range.start, &mut bytes);

        let mut state = self.lock();
        match outcome {
            Ok(()) => state.cache.hold(id, bytes),
            Err(error) => state.cache.fail(id, error),
        }
        self.segment_loaded.notify_all();
        self.spill_evicted(state)
    }

    /// Writes the segments that wait for it to the temporary file, without the lock.
    fn spill_evicted<'a>(&'a self, mut state: Locked<'a>) -> Locked<'a> {
        while let Some(Evicted { id, bytes }) = state.cache.next_to_spill() {
            drop(state);
            // Without room on the disk, the run is slower and still right.
            let slot = self.spill.write(&bytes).ok();
            // The cache can use the buffer again only if it has the last hold on it.
            drop(bytes);
            state = self.lock();
            state.cache.finish_spilling(id, slot);
        }
        state
    }
}

fn cannot_read_spill(error: io::Error) -> Error {
    let cause = format!("cannot read fetched data back from a temporary file: {error}");
    Error::new(ErrorKind::Io, cause, "point TMPDIR at a sound disk")
}

fn wait<'a>(signal: &Condvar, state: Locked<'a>) -> Locked<'a> {
    signal.wait(state).expect("no fetcher panics")
}
