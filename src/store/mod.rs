//! Bytes by range, from a file, from memory or from a server. The only input I/O.
//!
//! [`locate`] turns a path or an address into a [`Place`]. A place has a [`Folder`], which opens
//! files by name, and each open file is a [`Store`]. The code above this module does not know which
//! kind of store it reads.

mod archive;
mod bucket_options;
mod file;
mod hub_options;
mod local;
mod memory;
mod positional;
mod reader;
#[cfg(feature = "remote")]
mod remote;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

pub(crate) use archive::{Member, list_archive};
pub use bucket_options::BucketOptions;
pub use hub_options::HubOptions;
pub(crate) use memory::Memory;
pub(crate) use reader::Reader;

use crate::error::{Error, Result};
use crate::text;

/// The largest header, index or config that is read.
pub(crate) const MAX_HEADER_LEN: u64 = 100_000_000;

/// A source that starts with one of these is an address. Any other is a local path.
const REMOTE_SCHEMES: [&str; 3] = ["hf", "http", "https"];
const BUCKET_SCHEMES: [&str; 3] = ["s3", "gs", "az"];

/// One file's bytes. Any number of threads may read them at once.
pub(crate) trait Store: Send + Sync {
    /// What to call it in a message.
    fn name(&self) -> &str;

    /// Its length when it was opened.
    fn len(&self) -> u64;

    /// Fills `out` from `offset`. The caller has checked the range against [`Self::len`].
    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()>;

    /// As [`Self::read`], for a few bytes far ahead of the others. It does not move the read-ahead there.
    fn peek(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        self.read(offset, out)
    }

    /// Says that `range` will be read, after those announced before it.
    ///
    /// This is a hint that lets a remote store read ahead. Any range may be read without it.
    fn announce(&self, _range: Range<u64>) {}

    /// What a write to it would change besides its length, as any machine sees that.
    fn version(&self) -> Option<String> {
        None
    }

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

    /// Reads a header-sized range. The range is checked, so it may come from an untrusted file.
    pub fn read_header(&self, offset: u64, len: u64) -> Result<Vec<u8>> {
        if len > MAX_HEADER_LEN {
            let cause = format!("a header or index of {len} bytes is past the limit of 100 MB");
            return Err(Error::limit(cause).in_file(self.name()));
        }
        self.require(offset.saturating_add(len))?;
        let mut bytes = vec![0; len as usize];
        self.read(offset, &mut bytes)?;
        Ok(bytes)
    }

    /// The whole store as text.
    pub fn text(&self) -> Result<String> {
        let bytes = self.read_header(0, self.len())?;
        Ok(text::decode(&bytes).into_owned())
    }
}

/// Files that belong together. Their names are relative, with `/` between folders.
pub(crate) trait Folder: Send + Sync {
    /// What to call a file of this folder in a message.
    fn label(&self, file: &str) -> String;

    /// `None` if there is no such file.
    fn open(&self, file: &str) -> Result<Option<Arc<dyn Store>>>;

    /// The names of the files directly under `prefix`, which is empty or ends in `/`.
    /// `None` if the folder cannot be listed. In a bucket, an object whose key is `prefix` itself has
    /// the empty name, unless it only marks the folder.
    fn list(&self, prefix: &str) -> Result<Option<Vec<String>>>;

    /// The bare names of the folders directly under `prefix`, which is as for [`Self::list`].
    fn subfolders(&self, prefix: &str) -> Result<Vec<String>>;

    /// The server's refusal, if [`Self::open`] took `file` for absent though it may be withheld.
    fn denial(&self, _file: &str) -> Option<String> {
        None
    }

    /// What a report should say of how its files were found so far, if that leaves a doubt.
    fn caveat(&self) -> Option<String> {
        None
    }

    /// How many files are worth opening at once.
    fn concurrency(&self) -> usize {
        1
    }
}

/// What a path or an address points at.
#[derive(Clone)]
pub(crate) struct Place {
    /// The folder that it is or is in. On the Hub or in a bucket, that is the whole of it.
    pub folder: Arc<dyn Folder>,
    /// The folder within `folder`: empty, or ending in `/`.
    pub prefix: String,
    /// `None` if the place is a folder.
    pub file: Option<NamedFile>,
    /// What to call the place in a report.
    pub label: String,
    /// The commit that it was pinned to.
    pub revision: Option<String>,
}

/// An open file of a [`Place`].
#[derive(Clone)]
pub(crate) struct NamedFile {
    /// Its name within its folder.
    pub name: String,
    pub store: Arc<dyn Store>,
}

/// Whether a path is named like a file. The caller says, since it knows the formats.
pub(crate) type IsFileName = fn(&str) -> bool;

/// The place that a path or an address names. `label` stands for a local path in messages.
pub(crate) fn locate(
    source: &Path,
    label: Option<&str>,
    hub: &HubOptions,
    buckets: &BucketOptions,
    is_file_name: IsFileName,
) -> Result<Place> {
    match source.to_str() {
        Some(text) if has_scheme(text, &REMOTE_SCHEMES) => locate_remote(text, hub, is_file_name),
        Some(text) if has_scheme(text, &BUCKET_SCHEMES) => locate_in_bucket(text, buckets),
        _ => local::locate(source, label),
    }
}

fn has_scheme(text: &str, schemes: &[&str]) -> bool {
    let Some((scheme, _)) = text.split_once("://") else {
        return false;
    };
    schemes.contains(&scheme.to_lowercase().as_str())
}

#[cfg(feature = "remote")]
fn locate_remote(address: &str, hub: &HubOptions, is_file_name: IsFileName) -> Result<Place> {
    remote::locate(address, hub, is_file_name)
}

#[cfg(not(feature = "remote"))]
fn locate_remote(_address: &str, _hub: &HubOptions, _is_file_name: IsFileName) -> Result<Place> {
    Err(Error::usage(
        "this build cannot read addresses",
        "build stdiff with its `remote` feature, or download the checkpoint",
    ))
}

#[cfg(feature = "buckets")]
fn locate_in_bucket(address: &str, options: &BucketOptions) -> Result<Place> {
    remote::bucket::locate(address, options)
}

#[cfg(not(feature = "buckets"))]
fn locate_in_bucket(_address: &str, _options: &BucketOptions) -> Result<Place> {
    Err(Error::usage(
        "this build cannot read buckets",
        "build stdiff with `--features buckets`, or download the checkpoint",
    ))
}
