//! Receives a reply's body: one range of a file, or all of it.

use std::io::Read;
use std::ops::Range;

use super::fault::{Cost, Fault};
use super::reply::Reply;

/// The values of `Content-Encoding` that leave the bytes as they are. A bucket repeats what an upload
/// said, and tools say `aws-chunked` of the upload's own framing, or mistake the header for a charset.
const PLAIN_ENCODINGS: [&str; 5] = ["", "identity", "aws-chunked", "utf-8", "utf8"];

/// A buffer that is filled with one range of a file, from the front, by one reply or by several.
pub(super) struct Transfer<'a> {
    /// The offset in the file at which `buffer` starts.
    start: u64,
    buffer: &'a mut [u8],
    received: usize,
}

impl<'a> Transfer<'a> {
    pub fn new(start: u64, buffer: &'a mut [u8]) -> Self {
        Self {
            start,
            buffer,
            received: 0,
        }
    }

    /// The range of the file that has yet to arrive.
    pub fn missing(&self) -> Range<u64> {
        self.start + self.received as u64..self.start + self.buffer.len() as u64
    }

    /// Takes all that is missing from a copy of the whole file.
    pub fn copy_from(&mut self, file: &[u8]) {
        let missing = self.missing();
        let bytes = &file[missing.start as usize..missing.end as usize];
        self.buffer[self.received..].copy_from_slice(bytes);
        self.received = self.buffer.len();
    }

    /// Takes in a reply that holds what is missing up to the offset `end`. What arrives before a
    /// fault is kept.
    pub fn receive(&mut self, reply: &mut Reply, end: u64) -> Result<(), Fault> {
        check_encoding(reply)?;
        let mut body = reply.response.body_mut().as_reader();
        let goal = (end - self.start) as usize;
        while self.received < goal {
            let room = &mut self.buffer[self.received..goal];
            let count = body.read(room).map_err(ureq::Error::from)?;
            if count == 0 {
                return Err(Fault::transient("the connection closed early", Cost::Low));
            }
            self.received += count;
        }
        // Reading the end is what lets the connection be used again.
        let has_more = body.read(&mut [0]).is_ok_and(|count| count > 0);
        if has_more {
            let cause = "the server sent more than the range that it named";
            return Err(Fault::bad_ranges(cause));
        }
        Ok(())
    }
}

/// All of a file, from a server that ignores `Range`. Fails if it is longer than `max_len`.
pub(super) fn receive_whole(reply: &mut Reply, max_len: u64) -> Result<Vec<u8>, Fault> {
    const TOO_LARGE: &str = "the server ignores Range requests, and the file is too large to hold";

    check_encoding(reply)?;
    let body = reply.response.body_mut();
    if body.content_length().is_some_and(|len| len > max_len) {
        return Err(Fault::bad_ranges(TOO_LARGE));
    }
    // A reply need not state its length, so one byte past the limit is read to find out.
    let mut bytes = Vec::new();
    let mut reader = body.as_reader().take(max_len + 1);
    reader.read_to_end(&mut bytes).map_err(ureq::Error::from)?;
    if bytes.len() as u64 > max_len {
        return Err(Fault::bad_ranges(TOO_LARGE));
    }
    Ok(bytes)
}

/// Whether a value of `Content-Encoding`, which may be a list, leaves the bytes as they are.
pub(super) fn is_plain(encodings: &str) -> bool {
    let encodings = encodings.to_lowercase();
    let mut names = encodings.split(',').map(str::trim);
    names.all(|name| PLAIN_ENCODINGS.contains(&name))
}

fn check_encoding(reply: &Reply) -> Result<(), Fault> {
    if reply.header("content-encoding").is_none_or(is_plain) {
        return Ok(());
    }
    Err(Fault::bad_ranges(
        "the server compresses its replies, though it was asked not to",
    ))
}
