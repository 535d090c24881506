//! The files that one input of the fuzzer stands for.

use std::fs;
use std::sync::Arc;

use memchr::memmem;
use stdiff::{Adapter, Checkpoint};
use tempfile::TempDir;

/// What lies between two files. Lengths would not do: every insertion would have to mend one.
/// scripts/fuzz.sh writes the same.
const SEPARATOR: &[u8] = b"<next file>";

/// A side that starts with this is a folder. It comes before each file's name, which ends at a newline.
const FILE_IN_FOLDER: &[u8] = b"<file in folder>";

/// The largest [`expanded_size`] that is compared. Views may validly expand to gigabytes, which
/// would only slow the search.
const MAX_EXPANDED_SIZE: u64 = 1 << 20;

/// BEFORE and AFTER, and then perhaps an adapter's weights and its config.
pub struct Input<'a> {
    pub before: Side<'a>,
    pub after: Side<'a>,
    pub adapter: Option<Arc<Adapter>>,
}

pub struct Side<'a> {
    pub bytes: &'a [u8],
    pub checkpoint: Checkpoint,
    /// Keeps its files, if it is a folder.
    _folder: Option<TempDir>,
}

impl<'a> Input<'a> {
    /// `None` if either side is missing, refused or too large.
    pub fn open(bytes: &'a [u8]) -> Option<Self> {
        let files = split(bytes, SEPARATOR);
        let before = Side::open("before", files.first()?)?;
        let after = Side::open("after", files.get(1)?)?;
        let adapter = match files[2..] {
            [weights, config] => open_adapter(weights, config),
            _ => None,
        };
        Some(Self {
            before,
            after,
            adapter,
        })
    }
}

impl<'a> Side<'a> {
    fn open(name: &str, bytes: &'a [u8]) -> Option<Self> {
        let folder = match bytes.strip_prefix(FILE_IN_FOLDER) {
            Some(files) => Some(write_folder(files)?),
            None => None,
        };
        let checkpoint = match &folder {
            Some(folder) => Checkpoint::open(folder).ok()?,
            None => Checkpoint::from_bytes(name, bytes.to_vec()).ok()?,
        };
        if expanded_size(&checkpoint) > MAX_EXPANDED_SIZE {
            return None;
        }
        Some(Self {
            bytes,
            checkpoint,
            _folder: folder,
        })
    }
}

/// `None` unless every file has a plain name, which keeps it in the folder.
fn write_folder(files: &[u8]) -> Option<TempDir> {
    let folder = tempfile::tempdir().expect("a temporary folder");
    for file in split(files, FILE_IN_FOLDER) {
        let (name, rest) = file.split_at(memchr::memchr(b'\n', file)?);
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"._-".contains(byte);
        if !name.iter().all(is_plain) {
            return None;
        }
        fs::write(folder.path().join(str::from_utf8(name).ok()?), &rest[1..]).ok()?;
    }
    Some(folder)
}

fn split<'a>(bytes: &'a [u8], separator: &[u8]) -> Vec<&'a [u8]> {
    let mut files = Vec::new();
    let mut start = 0;
    for end in memmem::find_iter(bytes, separator) {
        files.push(&bytes[start..end]);
        start = end + separator.len();
    }
    files.push(&bytes[start..]);
    files
}

/// An adapter is a folder, so it goes through the disk. Each input overwrites the last.
fn open_adapter(weights: &[u8], config: &[u8]) -> Option<Arc<Adapter>> {
    thread_local! {
        static FOLDER: TempDir = tempfile::tempdir().expect("a temporary folder");
    }
    FOLDER.with(|folder| {
        let folder = folder.path();
        fs::write(folder.join("adapter_model.safetensors"), weights).expect("room for weights");
        fs::write(folder.join("adapter_config.json"), config).expect("room for a config");
        Adapter::open(folder).ok().map(Arc::new)
    })
}

/// The work of a comparison: for each tensor, its elements or its bytes, whichever are more.
fn expanded_size(checkpoint: &Checkpoint) -> u64 {
    let tensors = checkpoint.catalog().tensors().iter();
    let sizes = tensors.map(|tensor| tensor.elements().max(tensor.bytes()));
    sizes.fold(0, u64::saturating_add)
}
