//! Knows a file by its first bytes. Hub caches link to blobs that have no extension.

use crate::error::{Error, ErrorKind, Result};
use crate::store::Store;
use crate::text;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Safetensors,
    Gguf,
    Npy,
    Zip,
    Pickle,
    Index,
}

pub(crate) fn format(store: &(dyn Store + 'static)) -> Result<Format> {
    let head = store.fetch(0, store.len().min(512))?;
    let refuse = |kind, cause: &str, advice: &str| {
        Err(Error::new(kind, cause, advice).in_file(store.name()))
    };
    // A header's length can spell any other format's magic, so the brace behind it is asked first.
    let small_length = head.get(4..8) == Some(&[0; 4]);
    let text = text::decode(&head).trim_start().to_lowercase();
    match &head[..] {
        [] => refuse(
            ErrorKind::NotACheckpoint,
            "the file is empty",
            "the save or download did not finish; repeat it",
        ),
        [_, _, _, _, _, _, _, _, b'{', ..] if small_length => Ok(Format::Safetensors),
        _ if head.starts_with(super::gguf::MAGIC) => Ok(Format::Gguf),
        _ if head.starts_with(super::numpy::MAGIC) => Ok(Format::Npy),
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Ok(Format::Zip),
        [0x80, 4 | 5, 0x95, ..] => Ok(Format::Pickle),
        [0x80, 2..=5, ..] if !small_length => Ok(Format::Pickle),
        _ if text.starts_with("version https://git-lfs") => refuse(
            ErrorKind::LfsPointer,
            "this is a Git LFS pointer, not the checkpoint that it stands for",
            "run `git lfs pull` in its repository",
        ),
        _ if text.starts_with('<')
            && ["<!doctype html", "<html", "<head", "<body"]
                .iter()
                .any(|tag| text.contains(tag)) =>
        {
            refuse(
                ErrorKind::NotACheckpoint,
                "this is an HTML page, not a checkpoint",
                "the download saved a sign-in or preview page; use the file's direct address (/resolve/, not /blob/)",
            )
        }
        _ if head.iter().all(|&byte| byte == 0) && head.len() >= 8 => refuse(
            ErrorKind::Truncated,
            "the file starts with zeros, as an unfinished download does",
            "save or download it again",
        ),
        _ if !small_length && text.starts_with('{') && head.len() > 1 => Ok(Format::Index),
        _ if small_length
            || head.len() < 8
            || (head.get(8) == Some(&b'{')
                && !head[..8].iter().all(|byte| (9..127).contains(byte))) =>
        {
            Ok(Format::Safetensors)
        }
        _ => refuse(
            ErrorKind::NotACheckpoint,
            &format!(
                "not a checkpoint in a known format; it starts with \"{}\"",
                head[..head.len().min(24)].escape_ascii()
            ),
            "give a safetensors, PyTorch, NumPy or GGUF file, a shard index or a model folder; unpack an archive first",
        ),
    }
}

pub(crate) fn unexpected_json() -> Error {
    Error::new(
        ErrorKind::NotACheckpoint,
        "this is JSON text, not a file of tensors",
        "if it is a server's error message, download the file again",
    )
}
