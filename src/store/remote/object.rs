//! One file on a server, fetched by range and pinned to the version that was first seen.

use std::sync::Arc;

use ureq::http::StatusCode;
use url::Url;

use super::body::{Transfer, receive_whole};
use super::client::{Client, Request};
use super::fault::{Cost, Fault};
use super::reply::{ContentRange, Reply};
use super::retry::{Attempt, retry};
use super::route::Route;
use crate::error::{Error, Result};

/// The first request asks for this much, which holds most headers.
pub(super) const HEAD_LEN: u64 = 64 << 10;

/// Attempts that bring this much between them are progress, and renew the retry budget.
const MIN_PROGRESS: u64 = 16 << 10;

/// A file on a server that honours `Range`. Any number of threads may fetch from it at once.
pub(super) struct Object {
    client: Arc<Client>,
    /// What to call it in a message.
    pub name: String,
    route: Route,
    pub len: u64,
    /// As [`Reply::version`] gave it for the first reply.
    version: Option<String>,
}

/// What a first request finds.
pub(super) enum Opened {
    /// The object, and its first bytes.
    Ranged { object: Object, head: Vec<u8> },
    /// All of a small file, from a server that ignores `Range`.
    Whole(Vec<u8>),
    /// Any other answer.
    Denied(Reply),
}

impl Object {
    /// Asks for the head of the file. `max_whole_len` is how much may be held of a file that comes
    /// whole.
    pub fn open(client: &Arc<Client>, url: &Url, name: &str, max_whole_len: u64) -> Result<Opened> {
        retry(|attempt| Self::try_open(client, url, name, max_whole_len, attempt))
            .map_err(|error| error.in_file(name))
    }

    fn try_open(
        client: &Arc<Client>,
        url: &Url,
        name: &str,
        max_whole_len: u64,
        attempt: Attempt,
    ) -> Result<Opened, Fault> {
        let mut reply = client.send(&Request::GetRange(0..HEAD_LEN), url, attempt)?;
        if reply.is_from_folder() {
            return Ok(Opened::Denied(reply));
        }
        let is_refused =
            (StatusCode::BAD_REQUEST..=StatusCode::FORBIDDEN).contains(&reply.status());
        if is_refused && reply.url.origin() != url.origin() {
            return Err(stale_redirect(&reply));
        }
        match reply.status() {
            StatusCode::PARTIAL_CONTENT => Self::from_head(client, url, name, reply),
            StatusCode::OK => Ok(Opened::Whole(receive_whole(&mut reply, max_whole_len)?)),
            _ if reply.is_for_empty_file() => Ok(Opened::Whole(Vec::new())),
            _ => Ok(Opened::Denied(reply)),
        }
    }

    fn from_head(
        client: &Arc<Client>,
        url: &Url,
        name: &str,
        mut reply: Reply,
    ) -> Result<Opened, Fault> {
        let ContentRange { range, file_len } = reply.content_range().ok_or_else(wrong_range)?;
        if range.start != 0 || range.end > HEAD_LEN {
            return Err(wrong_range());
        }
        let mut head = vec![0; range.end as usize];
        Transfer::new(0, &mut head).receive(&mut reply, range.end)?;
        let object = Self {
            client: client.clone(),
            name: name.to_owned(),
            route: Route::new(url, &reply),
            len: file_len,
            version: reply.version().map(str::to_owned),
        };
        Ok(Opened::Ranged { object, head })
    }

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
        let mut reply = self.route.get(&self.client, missing.clone(), attempt)?;

        let ContentRange { range, .. } = self.check_reply(&reply)?;
        if range.start != missing.start || range.end > missing.end {
            return Err(wrong_range());
        }
        transfer.receive(&mut reply, range.end)
    }

    /// Fails unless the reply holds a range of the very file that was opened.
    fn check_reply(&self, reply: &Reply) -> Result<ContentRange, Fault> {
        let status = reply.status();
        if status != StatusCode::OK && status != StatusCode::PARTIAL_CONTENT {
            return Err(self.refusal(reply));
        }
        if self.version.is_some() && reply.version() != self.version.as_deref() {
            return Err(changed());
        }
        if status == StatusCode::OK {
            return Err(wrong_range());
        }
        let content_range = reply.content_range().ok_or_else(wrong_range)?;
        if content_range.file_len != self.len {
            return Err(changed());
        }
        Ok(content_range)
    }

    /// What it means that a file which could be opened is now refused.
    fn refusal(&self, reply: &Reply) -> Fault {
        let status = reply.status();
        let was_redirected = reply.was_redirected_from(self.route.url());
        if was_redirected && (StatusCode::BAD_REQUEST..=StatusCode::GONE).contains(&status) {
            return stale_redirect(reply);
        }
        match status {
            StatusCode::NOT_FOUND | StatusCode::GONE | StatusCode::RANGE_NOT_SATISFIABLE => {
                changed()
            }
            _ => Fault::permanent(
                reply.cause(),
                "check that the address, or its signature, is still valid",
            ),
        }
    }
}

/// A signed address may have expired; asking the first server again gives a new one.
fn stale_redirect(reply: &Reply) -> Fault {
    let status = reply.status();
    let cause = format!("the address that the server redirects to answered {status}");
    Fault::transient(cause, Cost::Low)
}

fn wrong_range() -> Fault {
    Fault::bad_ranges("the server answered with another range than the one asked for")
}

fn changed() -> Fault {
    Fault::Permanent(Error::changed())
}
