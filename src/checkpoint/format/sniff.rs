//! Knows a file by its first bytes. Hub caches link to blobs that have no extension.
//!
//! safetensors has no magic number. It starts with its header's length, which can be any bytes, and
//! most of the care here goes into telling that from the others.

use super::safetensors::LENGTH_BYTES;
use super::torch::opcode::{FRAME, PROTO};
use super::{fingerprint, gguf, numpy, onnx};
use crate::error::{Error, ErrorKind, Result};
use crate::store::Store;
use crate::text;

/// How much of a file is looked at.
const HEAD_BYTES: u64 = 512;
/// How much of a file in an unknown format its error quotes.
const QUOTED_BYTES: usize = 24;

/// A ZIP archive starts with its first member or, if it has none, with the end of its directory.
const ZIP_MEMBER: &[u8] = b"PK\x03\x04";
const ZIP_END: &[u8] = b"PK\x05\x06";
const LFS_POINTER: &str = "version https://git-lfs";
const HTML_TAGS: [&str; 4] = ["<!doctype html", "<html", "<head", "<body"];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Safetensors,
    Gguf,
    Npy,
    Onnx,
    /// PyTorch's format since 1.6, or an `.npz`.
    Zip,
    /// PyTorch's format before 1.6.
    Pickle,
    Fingerprint,
    /// The index of some shards or of a pipeline, or else a server's error message.
    Json,
}

/// The format to read a file as. If there is none, the error says what the file seems to be.
pub(crate) fn format(store: &(dyn Store + 'static)) -> Result<Format> {
    let head = store.read_header(0, store.len().min(HEAD_BYTES))?;
    identify(store.name(), &head).map_err(|error| error.in_file(store.name()))
}

fn identify(name: &str, head: &[u8]) -> Result<Format> {
    if let Some(format) = by_signature(head) {
        return Ok(format);
    }
    let text = text::decode(head).trim_start().to_lowercase();
    refuse_failed_download(head, &text)?;
    if text.starts_with('{') && head.len() > 1 && !starts_with_small_length(head) {
        if fingerprint::is_fingerprint(&text) {
            return Ok(Format::Fingerprint);
        }
        return Ok(Format::Json);
    }
    if onnx::is_model(name, head) {
        return Ok(Format::Onnx);
    }
    if may_be_damaged_safetensors(head) {
        return Ok(Format::Safetensors);
    }
    let quoted = head[..head.len().min(QUOTED_BYTES)].escape_ascii();
    Err(Error::new(
        ErrorKind::NotACheckpoint,
        format!("not a checkpoint in a known format; it starts with \"{quoted}\""),
        "give a safetensors, PyTorch, NumPy, GGUF or ONNX file, a shard index or a model folder; unpack an archive first",
    ))
}

fn by_signature(head: &[u8]) -> Option<Format> {
    // A header's length can spell any other format's magic, so the brace behind it is asked first.
    if starts_with_small_length(head) && has_brace_after_length(head) {
        Some(Format::Safetensors)
    } else if head.starts_with(gguf::MAGIC) {
        Some(Format::Gguf)
    } else if head.starts_with(numpy::MAGIC) {
        Some(Format::Npy)
    } else if head.starts_with(ZIP_MEMBER) || head.starts_with(ZIP_END) {
        Some(Format::Zip)
    } else if is_pickle(head) {
        Some(Format::Pickle)
    } else {
        None
    }
}

/// Whether the first eight bytes are a little-endian number below 2³², as a header's length is.
fn starts_with_small_length(head: &[u8]) -> bool {
    matches!(head, [_, _, _, _, 0, 0, 0, 0, ..])
}

fn has_brace_after_length(head: &[u8]) -> bool {
    head.get(LENGTH_BYTES) == Some(&b'{')
}

/// Since protocol 2, a pickle starts with its protocol's number.
fn is_pickle(head: &[u8]) -> bool {
    match head {
        // The length of a short frame has its zeros just where a header's length has them.
        [PROTO, 4 | 5, FRAME, ..] => true,
        [PROTO, 2..=5, ..] => !starts_with_small_length(head),
        _ => false,
    }
}

/// Fails on what a download leaves in a checkpoint's place. `text` is the head in lower case.
fn refuse_failed_download(head: &[u8], text: &str) -> Result<()> {
    if head.is_empty() {
        return Err(Error::new(
            ErrorKind::NotACheckpoint,
            "the file is empty",
            "the save or download did not finish; repeat it",
        ));
    }
    if text.starts_with(LFS_POINTER) {
        return Err(Error::new(
            ErrorKind::LfsPointer,
            "this is a Git LFS pointer, not the checkpoint that it stands for",
            "run `git lfs pull` in its repository",
        ));
    }
    if text.starts_with('<') && HTML_TAGS.iter().any(|tag| text.contains(tag)) {
        return Err(Error::new(
            ErrorKind::NotACheckpoint,
            "this is an HTML page, not a checkpoint",
            "the download saved a sign-in or preview page; use the file's direct address (/resolve/, not /blob/)",
        ));
    }
    if head.len() >= LENGTH_BYTES && head.iter().all(|&byte| byte == 0) {
        return Err(Error::new(
            ErrorKind::Truncated,
            "the file starts with zeros, as an unfinished download does",
            "save or download it again",
        ));
    }
    Ok(())
}

/// Whether a file is like enough to safetensors for that reader to say best what is wrong with it.
fn may_be_damaged_safetensors(head: &[u8]) -> bool {
    let Some(length) = head.get(..LENGTH_BYTES) else {
        return true;
    };
    let length_is_text = length.iter().all(|byte| (b'\t'..=b'~').contains(byte));
    starts_with_small_length(head) || (has_brace_after_length(head) && !length_is_text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_length_that_spells_a_magic_number_is_still_safetensors() {
        for length in [b"GGUF", b"PK\x03\x04", b"\x80\x02\0\0", b"{\0\0\0"] {
            let head = [&length[..], b"\0\0\0\0{"].concat();
            assert_eq!(identify("file", &head).unwrap(), Format::Safetensors);
        }
    }

    #[test]
    fn a_pickle_with_a_short_frame_is_not_taken_for_safetensors() {
        let head = b"\x80\x04\x95\x0d\0\0\0\0\0\0\0";
        assert_eq!(identify("file", head).unwrap(), Format::Pickle);
    }
}
