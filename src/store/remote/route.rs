//! The address at which a file's ranges are asked for: its own, or the one that it redirects to.
//!
//! The Hub limits how often a client may ask it, and redirects to a signed address on its storage.
//! That address is kept for later ranges. It expires, though, and one that answers a request for a
//! range may be signed for that range alone. When it is refused, another is asked for with `HEAD`
//! and no range, as the Hub's own client does.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};

use ureq::http::StatusCode;
use url::Url;

use super::client::{Client, RequestKind};
use super::fault::{Cost, Fault};
use super::object::{HEAD_LEN, Head, Object, Ranges, changed};
use super::reply::Reply;
use super::retry::{Attempt, retry};
use super::whole::Allowance;
use crate::error::Result;

/// What a first request finds.
pub(super) enum Opened {
    /// The object, and its first bytes.
    Ranged { object: Object, head: Vec<u8> },
    /// All of a small file, from a server that ignores `Range`.
    Whole(Vec<u8>),
    /// Any other answer.
    Other(Reply),
}

/// Asks for the head of the file at `url`. A file that comes whole counts against `allowance`.
pub(super) fn open(
    client: &Arc<Client>,
    url: &Url,
    name: &str,
    allowance: &Allowance,
) -> Result<Opened> {
    retry(|attempt| try_open(client, url, name, allowance, attempt))
        .map_err(|error| error.in_file(name))
}

fn try_open(
    client: &Arc<Client>,
    url: &Url,
    name: &str,
    allowance: &Allowance,
    attempt: Attempt,
) -> Result<Opened, Fault> {
    let mut reply = client.send(&RequestKind::GetRange(0..HEAD_LEN), url, attempt)?;
    if reply.is_from_folder() {
        return Ok(Opened::Other(reply));
    }
    let is_refused = (StatusCode::BAD_REQUEST..=StatusCode::FORBIDDEN).contains(&reply.status());
    if is_refused && reply.url.origin() != url.origin() {
        return Err(stale_redirect(&reply));
    }
    match reply.status() {
        StatusCode::PARTIAL_CONTENT => {
            let head = Head::receive(&mut reply)?;
            let object = Object {
                name: name.to_owned(),
                len: head.file_len,
                version: head.version,
                ranges: Box::new(Route::new(client, url, &reply)),
                whole_copy: None,
            };
            Ok(Opened::Ranged {
                object,
                head: head.bytes,
            })
        }
        StatusCode::OK => Ok(Opened::Whole(allowance.receive(&mut reply)?)),
        _ if reply.is_for_empty_file() => Ok(Opened::Whole(Vec::new())),
        _ => Ok(Opened::Other(reply)),
    }
}

struct Route {
    client: Arc<Client>,
    /// The file's own address.
    url: Url,
    /// Where `url` last led. `None` if it leads nowhere else, or to no address that can be kept.
    shortcut: Mutex<Option<Url>>,
}

impl Ranges for Route {
    fn get(&self, range: Range<u64>, attempt: Attempt) -> Result<Reply, Fault> {
        let reply = self.ask(range, attempt)?;
        match reply.status() {
            StatusCode::OK | StatusCode::PARTIAL_CONTENT => Ok(reply),
            _ => Err(self.refusal(&reply)),
        }
    }
}

impl Route {
    /// `first_reply` is the answer to a request for `url`.
    fn new(client: &Arc<Client>, url: &Url, first_reply: &Reply) -> Self {
        let shortcut = first_reply
            .was_redirected_from(url)
            .then(|| first_reply.url.clone());
        Self {
            client: client.clone(),
            url: url.clone(),
            shortcut: Mutex::new(shortcut),
        }
    }

    /// Asks for a range. A refusal that this gives back came by way of the file's own address.
    fn ask(&self, range: Range<u64>, attempt: Attempt) -> Result<Reply, Fault> {
        let client = &self.client;
        let request = RequestKind::GetRange(range);
        let Some(shortcut) = self.shortcut().clone() else {
            return client.send(&request, &self.url, attempt);
        };
        // After a fault, the shortcut itself may be what failed.
        if matches!(attempt, Attempt::First) {
            let reply = client.send(&request, &shortcut, attempt)?;
            if !reply.is_error() {
                return Ok(reply);
            }
        }
        if let Some(renewed) = self.ask_for_shortcut(attempt)? {
            let reply = client.send(&request, &renewed, attempt)?;
            if !reply.is_error() {
                *self.shortcut() = Some(renewed);
                return Ok(reply);
            }
        }
        *self.shortcut() = None;
        client.send(&request, &self.url, attempt)
    }

    /// `None` if the server does not answer `HEAD`.
    fn ask_for_shortcut(&self, attempt: Attempt) -> Result<Option<Url>, Fault> {
        let reply = self.client.send(&RequestKind::Head, &self.url, attempt)?;
        if reply.is_error() {
            return Ok(None);
        }
        Ok(Some(reply.location().unwrap_or(reply.url)))
    }

    /// What it means that a file which could be opened is now refused.
    fn refusal(&self, reply: &Reply) -> Fault {
        let status = reply.status();
        let was_redirected = reply.was_redirected_from(&self.url);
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

    fn shortcut(&self) -> MutexGuard<'_, Option<Url>> {
        self.shortcut.lock().expect("no fetcher panics")
    }
}

/// A signed address may have expired; asking the first server again gives a new one.
fn stale_redirect(reply: &Reply) -> Fault {
    let status = reply.status();
    let cause = format!("the address that the server redirects to answered {status}");
    Fault::transient(cause, Cost::Low)
}
