//! Remote files as stores: reads are served from segments that several connections fetch ahead.

use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;

use super::http::CONNECTIONS;
use super::object::Object;
use super::segments::{Segments, State};
use crate::error::Result;
use crate::store::Store;

#[derive(Default)]
struct Ledger {
    segments: Segments,
    fetchers: usize,
    closed: bool,
}

#[derive(Default)]
struct Shared {
    ledger: Mutex<Ledger>,
    /// Signals that a segment has arrived.
    arrived: Condvar,
    /// Signals that the readers have moved on, or gone.
    advanced: Condvar,
}

/// The memory that all the files of one checkpoint share.
#[derive(Default)]
pub(super) struct Cache(Arc<Shared>);

impl Drop for Cache {
    fn drop(&mut self) {
        self.0.lock().closed = true;
        self.0.advanced.notify_all();
    }
}

impl Cache {
    pub fn add(self: &Arc<Self>, object: Object, head: Vec<u8>) -> Arc<dyn Store> {
        let (name, len) = (object.name.clone(), object.len);
        Arc::new(RemoteFile {
            file: self.0.lock().segments.add_file(object, head),
            cache: self.clone(),
            name,
            len,
        })
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().expect("no fetcher panics")
    }

    /// Fetches a segment, without the lock.
    fn load<'a>(&'a self, mut ledger: MutexGuard<'a, Ledger>, id: usize) -> MutexGuard<'a, Ledger> {
        let segments = &mut ledger.segments;
        let (mut bytes, object, range) = (
            segments.start(id),
            segments.object(id),
            segments.all[id].range.clone(),
        );
        drop(ledger);
        bytes.resize((range.end - range.start) as usize, 0);
        let result = object.fetch(range.start, &mut bytes);
        let mut ledger = self.lock();
        match result {
            Ok(()) => ledger.segments.hold(id, bytes),
            Err(error) => ledger.segments.all[id].state = State::Failed(error),
        }
        self.arrived.notify_all();
        ledger
    }

    fn fetch_ahead(&self) {
        let mut ledger = self.lock();
        while !ledger.closed && !ledger.segments.is_plan_done() {
            ledger = match ledger.segments.next_ahead() {
                Some(id) if matches!(ledger.segments.all[id].state, State::Absent) => {
                    self.load(ledger, id)
                }
                Some(_) => ledger,
                None => self.advanced.wait(ledger).expect("no fetcher panics"),
            };
        }
        ledger.fetchers -= 1;
    }

    /// The segment that holds `offset`, and where it starts.
    fn segment(
        self: &Arc<Self>,
        file: usize,
        offset: u64,
        len: u64,
    ) -> Result<(Arc<Vec<u8>>, u64)> {
        let mut ledger = self.lock();
        if ledger.segments.make_plan() {
            self.advanced.notify_all();
            for _ in ledger.fetchers..CONNECTIONS {
                // Without fetchers, readers fetch for themselves.
                let shared = self.clone();
                ledger.fetchers += usize::from(
                    thread::Builder::new()
                        .spawn(move || shared.fetch_ahead())
                        .is_ok(),
                );
            }
        }
        let reached = ledger.segments.reached;
        let id = ledger.segments.read(file, offset, len);
        if ledger.segments.reached > reached {
            self.advanced.notify_all();
        }
        loop {
            let segment = &ledger.segments.all[id];
            ledger = match &segment.state {
                State::Held(bytes) => return Ok((bytes.clone(), segment.range.start)),
                State::Failed(error) => return Err(error.clone()),
                State::Loading => self.arrived.wait(ledger).expect("no fetcher panics"),
                State::Absent => self.load(ledger, id),
            };
        }
    }
}

struct RemoteFile {
    cache: Arc<Cache>,
    file: usize,
    name: String,
    len: u64,
}

impl Store for RemoteFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn len(&self) -> u64 {
        self.len
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        let mut done = 0;
        while done < out.len() {
            let (at, rest) = (offset + done as u64, &mut out[done..]);
            let (bytes, start) = self.cache.0.segment(self.file, at, rest.len() as u64)?;
            let held = &bytes[(at - start) as usize..];
            let count = held.len().min(rest.len());
            rest[..count].copy_from_slice(&held[..count]);
            done += count;
        }
        Ok(())
    }

    fn announce(&self, range: Range<u64>) {
        self.cache.0.lock().segments.announce(self.file, range);
    }
}
