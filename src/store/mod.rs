//! Bytes by range, from a file, from memory or from a server. The only input I/O.

mod archive;
mod file;
mod joined;
mod local;
mod reader;
#[cfg(feature = "remote")]
mod remote;
mod settings;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

pub(crate) use archive::{Member, members};

pub(crate) use reader::Reader;
pub use settings::HubOptions;

use crate::error::{Error, Result};

/// The largest header, index or config that is read.
pub(crate) const MAX_HEADER: u64 = 100_000_000;

/// One file's bytes.
pub(crate) trait Store: Send + Sync {
    /// What to call it in a message.
    fn name(&self) -> &str;

    fn len(&self) -> u64;

    /// Fills `out` from `offset`. The caller has checked the range against [`Self::len`].
    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()>;

    /// Says that `range` will be read, after those announced before it.
    fn announce(&self, _range: Range<u64>) {}

    /// Fails if the bytes may have changed since the store was opened.
    fn verify(&self) -> Result<()> {
        Ok(())
    }
}

impl dyn Store {
    /// Fails unless the store is at least `end` bytes long.
    pub fn require(&self, end: u64) -> Result<()> {
        if end > self.len() {
            return Err(Error::truncated(end, self.len()).in_file(self.name()));
        }
        Ok(())
    }

    /// Reads a header-sized range.
    pub fn fetch(&self, offset: u64, len: u64) -> Result<Vec<u8>> {
        if len > MAX_HEADER {
            return Err(Error::limit(format!(
                "a header or index of {len} bytes is past the limit of 100 MB"
            ))
            .in_file(self.name()));
        }
        self.require(offset.saturating_add(len))?;
        let mut bytes = vec![0; len as usize];
        self.read(offset, &mut bytes)?;
        Ok(bytes)
    }

    /// The whole store as text.
    pub fn text(&self) -> Result<String> {
        Ok(crate::text::decode(&self.fetch(0, self.len())?).into_owned())
    }
}

/// Files that belong together. Their names are relative, with `/` between folders.
pub(crate) trait Folder: Send + Sync {
    /// What to call a file of this folder in a message.
    fn label(&self, file: &str) -> String;

    /// `None` if there is no such file.
    fn open(&self, file: &str) -> Result<Option<Arc<dyn Store>>>;

    /// The names of the files directly under `prefix`, which is empty or ends in `/`.
    /// `None` if the folder cannot be listed.
    fn list(&self, prefix: &str) -> Result<Option<Vec<String>>>;

    /// How many files are worth opening at once.
    fn concurrency(&self) -> usize {
        1
    }
}

/// What a path or an address points at.
pub(crate) struct Place {
    pub folder: Arc<dyn Folder>,
    /// The folder within `folder`: empty, or ending in `/`.
    pub prefix: String,
    /// The file's name and content, unless the place is a folder.
    pub file: Option<(String, Arc<dyn Store>)>,
    /// What to call the place in a report.
    pub label: String,
    /// The commit that it was pinned to.
    pub revision: Option<String>,
}

/// The place that a path or an address names. `label` stands for a local path in messages.
pub(crate) fn locate(source: &Path, label: Option<&str>, hub: &HubOptions) -> Result<Place> {
    let is_address = |text: &&str| {
        text.split_once("://")
            .is_some_and(|(scheme, _)| ["hf", "http", "https"].contains(&&*scheme.to_lowercase()))
    };
    match source.to_str().filter(is_address) {
        None => local::locate(source, label),
        #[cfg(feature = "remote")]
        Some(address) => remote::locate(address, hub),
        #[cfg(not(feature = "remote"))]
        Some(_) => {
            let _ = hub;
            Err(Error::usage(
                "this build cannot read addresses",
                "build stdiff with its `remote` feature, or download the checkpoint",
            ))
        }
    }
}

/// Bytes that are already in memory.
pub(crate) struct Memory {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Store for Memory {
    fn name(&self) -> &str {
        &self.name
    }

    fn len(&self) -> u64 {
        self.bytes.len() as u64
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        out.copy_from_slice(&self.bytes[offset as usize..][..out.len()]);
        Ok(())
    }
}
