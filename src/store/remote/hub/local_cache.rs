//! The cache that `huggingface_hub` keeps on this machine. It is only ever read.
//!
//! ```text
//! models--OWNER--NAME/refs/REVISION         holds the commit that the revision last stood for
//! models--OWNER--NAME/snapshots/COMMIT/…    those of its files that have been downloaded
//! ```

use std::fs;
use std::path::PathBuf;

use super::address::{Address, is_commit};
use crate::store::HubOptions;

/// One repository's folder in the cache. It need not exist.
pub(super) struct LocalCache {
    folder: PathBuf,
}

impl LocalCache {
    /// `None` if the options name no cache.
    pub fn of(address: &Address, options: &HubOptions) -> Option<Self> {
        let root = options.cache.as_ref()?;
        let repo_type = address.repo_type.plural();
        let repo = address.repo.replace('/', "--");
        Some(Self {
            folder: root.join(format!("{repo_type}--{repo}")),
        })
    }

    pub fn snapshot(&self, commit: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit)
    }

    /// The commit that the address's revision stands for, if its snapshot has the address's path.
    pub fn commit_holding(&self, address: &Address) -> Option<String> {
        let revision = address.revision_or_default();
        let commit = match fs::read_to_string(self.folder.join("refs").join(revision)) {
            Ok(content) => content.trim().to_owned(),
            // The revision may be a commit itself.
            Err(_) => revision.to_owned(),
        };
        if !is_commit(&commit) || !self.snapshot(&commit).join(&address.path).exists() {
            return None;
        }
        Some(commit)
    }
}
