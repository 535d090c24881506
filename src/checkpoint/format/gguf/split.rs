//! A GGUF model that is split over several files.

use std::collections::BTreeMap;

use crate::checkpoint::contents::{Contents, Split};
use crate::error::{Error, ErrorKind, Result};

impl Split {
    /// Removes the `split.*` keys. How tensors are spread over files is no difference, so these keys
    /// are not metadata.
    pub(super) fn take_from(metadata: &mut BTreeMap<String, String>) -> Self {
        metadata.remove("split.no");
        let mut take_number = |key: &str| metadata.remove(key)?.parse().ok();
        Self {
            files: take_number("split.count").unwrap_or(1),
            tensors: take_number("split.tensors.count"),
        }
    }
}

/// Fails if `contents` is GGUF and lacks some of its split files.
pub(crate) fn check_gguf_parts(contents: &Contents, label: &str) -> Result<()> {
    let Some(Split { files, tensors }) = contents.gguf else {
        return Ok(());
    };
    if files <= 1 {
        return Ok(());
    }
    let found = contents.tensors.len() as u64;
    let is_whole = match tensors {
        Some(expected) => found == expected,
        None => contents.stores.len() > 1,
    };
    if is_whole {
        return Ok(());
    }
    let error = Error::new(
        ErrorKind::NotFound,
        format!(
            "this GGUF is split over {files} files, and only {found} of its tensors were found"
        ),
        "keep all the parts in one folder, named NAME-00001-of-0000N.gguf",
    );
    Err(error.in_file(label))
}
