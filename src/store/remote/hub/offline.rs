//! What the local cache alone can tell of a commit, whose snapshot may be partial.

use std::io;
use std::path::PathBuf;

use super::address::Address;
use super::local_cache::LocalCache;
use super::tree::Tree;
use crate::error::{Error, ErrorKind, Result};
use crate::store::HubOptions;

/// One commit of a repository, as the cache has it.
pub(super) struct Offline {
    pub commit: String,
    pub snapshot: PathBuf,
    tree: Option<Tree>,
}

impl Offline {
    /// Asks the cache which commit the address stands for.
    pub fn find(address: &Address, options: &HubOptions) -> Result<Self> {
        let cache = LocalCache::of(address, options).ok_or_else(not_cached)?;
        let commit = cache.commit_holding(address).ok_or_else(not_cached)?;
        Ok(Self {
            snapshot: cache.snapshot(&commit),
            tree: cache.tree(&commit),
            commit,
        })
    }

    /// For a file that is not in the snapshot. Fails if the commit is known to have it.
    pub fn check_absent(&self, file: &str) -> Result<()> {
        let is_listed = self.tree.as_ref().is_some_and(|tree| tree.contains(file));
        let has_lost_its_blob = self.snapshot.join(file).is_symlink();
        if is_listed || has_lost_its_blob {
            return Err(not_cached());
        }
        Ok(())
    }

    /// The names of the commit's files directly under `prefix`, whether or not they are cached.
    ///
    /// The snapshot's own files are never given, since they may be only a part of the model.
    pub fn files(&self, prefix: &str) -> Option<Vec<String>> {
        if let Some(tree) = &self.tree {
            return Some(tree.files(prefix));
        }
        // Whoever needs a folder of which nothing is cached is to find it missing.
        if !self.snapshot.join(prefix).is_dir() {
            return Some(Vec::new());
        }
        None
    }

    /// The names of the folders directly under `prefix`. Without a listing, those that are cached.
    pub fn subfolders(&self, prefix: &str) -> io::Result<Vec<String>> {
        if let Some(tree) = &self.tree {
            return Ok(tree.subfolders(prefix));
        }
        let folder = self.snapshot.join(prefix);
        if !folder.is_dir() {
            return Ok(Vec::new());
        }
        let mut names = Vec::new();
        for entry in folder.read_dir()? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                names.push(entry.file_name().to_string_lossy().into_owned());
            }
        }
        Ok(names)
    }
}

fn not_cached() -> Error {
    Error::new(
        ErrorKind::NotFound,
        "not in the local Hub cache, and HF_HUB_OFFLINE is set",
        "unset HF_HUB_OFFLINE, or download it first",
    )
}
