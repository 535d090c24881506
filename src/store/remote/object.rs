//! One file on a server, fetched by range and pinned to the version that was first seen.

use std::ops::Range;

use ureq::http::StatusCode;

use super::body::Transfer;
use super::fault::Fault;
use super::reply::{ContentRange, Reply};
use super::retry::{Attempt, retry};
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

/// A file on a server that honours `Range`. Any number of threads may fetch from it at once.
pub(super) struct Object {
    /// What to call it in a message.
    pub name: String,
    pub len: u64,
    /// What [`Reply::version`] has to give for every reply.
    pub version: Option<String>,
    pub ranges: Box<dyn Ranges>,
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
        let missing = transfer.missing();
        let mut reply = self.ranges.get(missing.clone(), attempt)?;

        let ContentRange { range, .. } = self.check_reply(&reply)?;
        if range.start != missing.start || range.end > missing.end {
            return Err(wrong_range());
        }
        transfer.receive(&mut reply, range.end)
    }

    /// Fails unless the reply holds a range of the very file that was opened.
    fn check_reply(&self, reply: &Reply) -> Result<ContentRange, Fault> {
        if self.version.is_some() && reply.version() != self.version.as_deref() {
            return Err(changed());
        }
        if reply.status() == StatusCode::OK {
            return Err(wrong_range());
        }
        let content_range = reply.content_range().ok_or_else(wrong_range)?;
        if content_range.file_len != self.len {
            return Err(changed());
        }
        Ok(content_range)
    }
}

fn wrong_range() -> Fault {
    Fault::bad_ranges("the server answered with another range than the one asked for")
}

pub(super) fn changed() -> Fault {
    Fault::Permanent(Error::changed())
}
