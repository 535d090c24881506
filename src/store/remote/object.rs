//! One file on a server, fetched by range and pinned to the version that was first seen.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

use ureq::http::StatusCode;

use super::body::Transfer;
use super::fault::Fault;
use super::reply::{ContentRange, Reply};
use super::retry::{Attempt, retry};
use super::whole::Allowance;
use crate::error::{Error, Result};

/// The first request asks for this much, which holds most headers.
pub(super) const HEAD_LEN: u64 = 64 << 10;

/// Attempts that bring this much between them are progress, and renew the retry budget.
const MIN_PROGRESS: u64 = 16 << 10;

/// The way to ask for one remote file's ranges: by its URL, or by its key in a bucket.
pub(super) trait Ranges: Send + Sync {
    /// Asks once for a range, which is not empty. Any answer but 200 or 206 is a fault.
    fn get(&self, range: Range<u64>, attempt: Attempt) -> Result<Reply, Fault>;
}

/// A file on a server. Any number of threads may fetch from it at once.
pub(super) struct Object {
    /// What to call it in a message.
    pub name: String,
    pub len: u64,
    /// What [`Reply::version`] has to give for every reply.
    pub version: Option<String>,
    pub ranges: Box<dyn Ranges>,
    /// `None` if the server has been seen to honour `Range`.
    pub whole_copy: Option<WholeCopy>,
}

/// Where a file is kept if its server turns out to ignore `Range`.
pub(super) struct WholeCopy {
    allowance: Allowance,
    bytes: Mutex<Option<Vec<u8>>>,
}

impl WholeCopy {
    #[cfg_attr(not(feature = "buckets"), expect(dead_code))]
    pub fn new(allowance: &Allowance) -> Self {
        Self {
            allowance: allowance.clone(),
            bytes: Mutex::default(),
        }
    }

    /// Keeps the body of `reply`, unless another thread has kept its own.
    fn receive(&self, reply: &mut Reply, file_len: u64) -> Result<(), Fault> {
        let mut kept = self.bytes();
        if kept.is_none() {
            let bytes = self.allowance.receive(reply)?;
            if bytes.len() as u64 != file_len {
                return Err(changed());
            }
            *kept = Some(bytes);
        }
        Ok(())
    }

    fn bytes(&self) -> MutexGuard<'_, Option<Vec<u8>>> {
        self.bytes.lock().expect("no fetcher panics")
    }
}

/// The first bytes of a file, and what their reply says of the whole.
pub(super) struct Head {
    pub bytes: Vec<u8>,
    pub file_len: u64,
    pub version: Option<String>,
}

impl Head {
    /// Takes in the 206 that answers a request for the first [`HEAD_LEN`] bytes.
    pub fn receive(reply: &mut Reply) -> Result<Self, Fault> {
        let ContentRange { range, file_len } = reply.content_range().ok_or_else(wrong_range)?;
        if range.start != 0 || range.end > HEAD_LEN {
            return Err(wrong_range());
        }
        let mut bytes = vec![0; range.end as usize];
        Transfer::new(0, &mut bytes).receive(reply, range.end)?;
        Ok(Self {
            bytes,
            file_len,
            version: reply.version().map(str::to_owned),
        })
    }
}

impl Object {
    /// Fills `out` from `offset`. After a fault it asks only for what is still missing.
    pub fn fetch(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        let mut transfer = Transfer::new(offset, out);
        while !transfer.missing().is_empty() {
            self.make_progress(&mut transfer)
                .map_err(|error| error.in_file(&self.name))?;
        }
        Ok(())
    }

    /// Spends at most one retry budget on a complete reply, or on [`MIN_PROGRESS`] bytes.
    fn make_progress(&self, transfer: &mut Transfer) -> Result<()> {
        let start = transfer.missing().start;
        retry(|attempt| {
            let outcome = self.request_missing(transfer, attempt);
            let progress = transfer.missing().start - start;
            match outcome {
                Err(Fault::Transient { .. }) if progress >= MIN_PROGRESS => Ok(()),
                outcome => outcome,
            }
        })
    }

    /// Asks once for all that is missing. The server may send only the front of it.
    fn request_missing(&self, transfer: &mut Transfer, attempt: Attempt) -> Result<(), Fault> {
        if let Some(copy) = &self.whole_copy
            && let Some(file) = &*copy.bytes()
        {
            transfer.copy_from(file);
            return Ok(());
        }
        let missing = transfer.missing();
        let mut reply = self.ranges.get(missing.clone(), attempt)?;
        if self.version.is_some() && reply.version() != self.version.as_deref() {
            return Err(changed());
        }
        if reply.status() == StatusCode::OK {
            return self.receive_whole(&mut reply, transfer);
        }

        let ContentRange { range, file_len } = reply.content_range().ok_or_else(wrong_range)?;
        if file_len != self.len {
            return Err(changed());
        }
        if range.start != missing.start || range.end > missing.end {
            return Err(wrong_range());
        }
        transfer.receive(&mut reply, range.end)
    }

    /// Takes in a reply that holds the whole file. If less was asked for, the file is kept, and the
    /// next request is served from it.
    fn receive_whole(&self, reply: &mut Reply, transfer: &mut Transfer) -> Result<(), Fault> {
        let Some(copy) = &self.whole_copy else {
            return Err(wrong_range());
        };
        let stated_len = reply.response.body().content_length();
        if stated_len.is_some_and(|len| len != self.len) {
            return Err(changed());
        }
        if transfer.missing() == (0..self.len) {
            return transfer.receive(reply, self.len);
        }
        copy.receive(reply, self.len)
    }
}

fn wrong_range() -> Fault {
    Fault::bad_ranges("the server answered with another range than the one asked for")
}

pub(super) fn changed() -> Fault {
    Fault::Permanent(Error::changed())
}
