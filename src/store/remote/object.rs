//! One file on a server, fetched by range and pinned to the version that was first seen.

use std::io::Read;
use std::sync::{Arc, Mutex};

use ureq::http::Method;
use url::Url;

use super::http::{Client, Fault, Reply, refused, retry};
use crate::error::{Error, Result};

/// The first request asks for this much, which holds most headers.
pub(super) const HEAD: u64 = 64 << 10;
/// An attempt that brings this much is progress, and costs no patience.
const PROGRESS: usize = 16 << 10;

pub(super) struct Object {
    client: Arc<Client>,
    pub name: String,
    url: Url,
    /// Where `url` last led. On the Hub that is a signed address, which expires.
    target: Mutex<Url>,
    pub len: u64,
    version: Option<String>,
}

/// What a first request finds.
pub(super) enum Opened {
    /// The object, and its first bytes.
    Ranged(Object, Vec<u8>),
    /// All of a small file, from a server that ignores `Range`.
    Whole(Vec<u8>),
    /// Any other answer.
    Denied(Reply),
}

/// The first byte, the end, and the whole length.
fn content_range(reply: &Reply) -> Option<(u64, u64, u64)> {
    let (range, total) = reply
        .header("content-range")?
        .strip_prefix("bytes ")?
        .split_once('/')?;
    let (first, last) = range.split_once('-')?;
    let (first, last, total): (u64, u64, u64) = (
        first.trim().parse().ok()?,
        last.parse().ok()?,
        total.parse().ok()?,
    );
    (first <= last && last < total).then(|| (first, last + 1, total))
}

fn version(reply: &Reply) -> Option<String> {
    reply
        .header("etag")
        .or(reply.header("last-modified"))
        .map(|tag| tag.trim_start_matches("W/").to_owned())
}

fn no_ranges(cause: &str) -> Fault {
    refused(
        cause,
        "use a server that honours Range requests, or download the file first",
    )
    .into()
}

/// A signed address may have expired; asking the first server again gives a new one.
fn redirected_in_vain(reply: &Reply) -> Fault {
    Fault::passing(
        format!(
            "the address that the server redirects to answered {}",
            reply.response.status()
        ),
        1,
    )
}

fn check_encoding(reply: &Reply) -> Result<(), Fault> {
    match reply.header("content-encoding") {
        None | Some("identity" | "") => Ok(()),
        Some(_) => Err(no_ranges(
            "the server compresses its replies, though it was asked not to",
        )),
    }
}

/// Reads into `out` as far as the reply goes, and counts what came in `done`.
fn receive(reply: &mut Reply, out: &mut [u8], done: &mut usize) -> Result<(), Fault> {
    let mut body = reply.response.body_mut().as_reader();
    let mut filled = 0;
    while filled < out.len() {
        match body.read(&mut out[filled..]).map_err(ureq::Error::from)? {
            0 => return Err(Fault::passing("the connection closed early", 1)),
            count => (filled, *done) = (filled + count, *done + count),
        }
    }
    // Reading the end is what lets the connection be used again.
    match body.read(&mut [0]) {
        Ok(1..) => Err(no_ranges(
            "the server sent more than the range that it named",
        )),
        _ => Ok(()),
    }
}

impl Object {
    /// `room` is how much may be held of a file that comes whole.
    pub fn open(client: &Arc<Client>, url: &Url, name: &str, room: u64) -> Result<Opened> {
        let attempt = |repeat| {
            let mut reply = client.send(&Method::GET, url, Some((0, HEAD)), repeat)?;
            match (reply.status(), content_range(&reply)) {
                _ if reply.url.path().ends_with('/') => Ok(Opened::Denied(reply)),
                (206, Some((0, end, len))) if end <= HEAD => {
                    let mut head = vec![0; end as usize];
                    check_encoding(&reply).and_then(|()| receive(&mut reply, &mut head, &mut 0))?;
                    let (version, target) = (version(&reply), Mutex::new(reply.url));
                    Ok(Opened::Ranged(
                        Self {
                            client: client.clone(),
                            name: name.to_owned(),
                            url: url.clone(),
                            target,
                            len,
                            version,
                        },
                        head,
                    ))
                }
                (206, _) => Err(no_ranges(
                    "the server answered with another range than the one asked for",
                )),
                (200, _) => whole(reply, room).map(Opened::Whole),
                (416, _) => Ok(Opened::Whole(Vec::new())),
                (400..=403, _) if reply.url.origin() != url.origin() => {
                    Err(redirected_in_vain(&reply))
                }
                _ => Ok(Opened::Denied(reply)),
            }
        };
        retry(attempt).map_err(|error| error.in_file(name))
    }

    /// Fills `out` from `offset`. After a fault it asks only for what is still missing.
    pub fn fetch(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        let mut done = 0;
        while done < out.len() {
            let from = done;
            let attempt = |repeat| match self.attempt(
                offset + done as u64,
                &mut out[done..],
                &mut done,
                repeat,
            ) {
                Err(Fault::Passing { .. }) if done >= from + PROGRESS => Ok(()),
                other => other,
            };
            retry(attempt).map_err(|error| error.in_file(&self.name))?;
        }
        Ok(())
    }

    fn attempt(
        &self,
        start: u64,
        out: &mut [u8],
        done: &mut usize,
        repeat: bool,
    ) -> Result<(), Fault> {
        let target = || self.target.lock().expect("no fetcher panics");
        let (url, wanted) = (
            if repeat {
                self.url.clone()
            } else {
                target().clone()
            },
            start + out.len() as u64,
        );
        let mut reply = self
            .client
            .send(&Method::GET, &url, Some((start, wanted)), repeat)?;
        let is_same = self.version.is_none() || version(&reply) == self.version;
        match (reply.status(), content_range(&reply)) {
            (200 | 206, _) if !is_same => Err(Error::changed().into()),
            (206, Some((.., len))) if len != self.len => Err(Error::changed().into()),
            (206, Some((first, end, _))) if first == start && end <= wanted => {
                *target() = reply.url.clone();
                check_encoding(&reply)
                    .and_then(|()| receive(&mut reply, &mut out[..(end - start) as usize], done))
            }
            (200 | 206, _) => Err(no_ranges(
                "the server answered with another range than the one asked for",
            )),
            (400..=410, _)
                if reply.url.path() != self.url.path()
                    || reply.url.origin() != self.url.origin() =>
            {
                Err(redirected_in_vain(&reply))
            }
            (404 | 410 | 416, _) => Err(Error::changed().into()),
            _ => Err(refused(
                format!("the server answered {}", reply.response.status()),
                "check that the address, or its signature, is still valid",
            )
            .into()),
        }
    }
}

fn whole(mut reply: Reply, room: u64) -> Result<Vec<u8>, Fault> {
    let too_large =
        || no_ranges("the server ignores Range requests, and the file is too large to hold");
    check_encoding(&reply)?;
    if reply
        .response
        .body()
        .content_length()
        .is_some_and(|len| len > room)
    {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    reply
        .response
        .body_mut()
        .as_reader()
        .take(room + 1)
        .read_to_end(&mut bytes)
        .map_err(ureq::Error::from)?;
    if bytes.len() as u64 > room {
        Err(too_large())
    } else {
        Ok(bytes)
    }
}
