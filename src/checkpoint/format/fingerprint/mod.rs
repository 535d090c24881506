//! Fingerprints: stdiff's own format, and the only one that it writes.
//!
//! A fingerprint opens as a checkpoint whose tensors have a [`Digest`](crate::checkpoint::Digest)
//! in the place of their values.

mod checksum;
mod document;
mod entry;
mod read;
mod write;

pub(crate) use document::KeptFile;
pub(in crate::checkpoint) use read::{is_fingerprint, read};
pub(crate) use write::{json_schema, to_text};

use crate::error::{Error, ErrorKind, Result};

/// About 120,000 tensors with sketches. Reading them takes about three times this much memory.
const MAX_BYTES: u64 = 200_000_000;
/// Each value of the JSON takes memory, however short it is. A tensor has about 15.
const MAX_VALUES: usize = 3_000_000;

/// No file is written that could not be read.
fn check_size(bytes: u64) -> Result<()> {
    if bytes > MAX_BYTES {
        return Err(too_large("200 MB"));
    }
    Ok(())
}

fn check_values(text: &str) -> Result<()> {
    if text.matches(',').count() > MAX_VALUES {
        return Err(too_large("3 million values"));
    }
    Ok(())
}

fn too_large(limit: &str) -> Error {
    Error::new(
        ErrorKind::Limit,
        format!("the fingerprint is past the limit of {limit}"),
        "make one for each part of the model, with --only",
    )
}

fn damaged(cause: impl Into<String>) -> Error {
    Error::new(ErrorKind::Invalid, cause, RESTORE)
}

const RESTORE: &str = "restore the fingerprint from version control, or make it again; \
    two cannot be merged, and one cannot be edited";

fn to_hex(hash: u128) -> String {
    format!("{hash:032x}")
}

fn from_hex(text: &str) -> Result<u128> {
    u128::from_str_radix(text, 16).map_err(|_| damaged("a hash is not 32 hexadecimal digits"))
}
