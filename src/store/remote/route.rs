//! The address at which a file's ranges are asked for: its own, or the one that it redirects to.
//!
//! The Hub limits how often a client may ask it, and redirects to a signed address on its storage.
//! That address is kept for later ranges. It expires, though, and one that answers a request for a
//! range may be signed for that range alone. When it is refused, another is asked for with `HEAD`
//! and no range, as the Hub's own client does.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

use url::Url;

use super::client::{Client, Request};
use super::fault::Fault;
use super::reply::Reply;
use super::retry::Attempt;

pub(super) struct Route {
    /// The file's own address.
    url: Url,
    /// Where `url` last led. `None` if it leads nowhere else, or to no address that can be kept.
    shortcut: Mutex<Option<Url>>,
}

impl Route {
    /// `first_reply` is the answer to a request for `url`.
    pub fn new(url: &Url, first_reply: &Reply) -> Self {
        let shortcut = first_reply
            .was_redirected_from(url)
            .then(|| first_reply.url.clone());
        Self {
            url: url.clone(),
            shortcut: Mutex::new(shortcut),
        }
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Asks for a range. A refusal that this gives back came by way of the file's own address.
    pub fn get(
        &self,
        client: &Client,
        range: Range<u64>,
        attempt: Attempt,
    ) -> Result<Reply, Fault> {
        let request = Request::GetRange(range);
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
        if let Some(renewed) = self.ask_for_shortcut(client, attempt)? {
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
    fn ask_for_shortcut(&self, client: &Client, attempt: Attempt) -> Result<Option<Url>, Fault> {
        let reply = client.send(&Request::Head, &self.url, attempt)?;
        if reply.is_error() {
            return Ok(None);
        }
        Ok(Some(reply.location().unwrap_or(reply.url)))
    }

    fn shortcut(&self) -> MutexGuard<'_, Option<Url>> {
        self.shortcut.lock().expect("no fetcher panics")
    }
}
