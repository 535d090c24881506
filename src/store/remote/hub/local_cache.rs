//! The cache that `huggingface_hub` keeps on this machine. It is only ever read.
//!
//! ```text
//! models--OWNER--NAME/refs/REVISION         holds the commit that the revision last stood for
//! models--OWNER--NAME/snapshots/COMMIT/…    those of its files that have been downloaded
//! models--OWNER--NAME/trees/COMMIT.json     lists all of its files, if `snapshot_download` has run
//! ```

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::address::{Address, is_commit};
use super::tree::Tree;
use crate::store::HubOptions;

/// The one version of `trees/COMMIT.json` that is known.
const TREE_FORMAT_VERSION: u64 = 1;

#[derive(Deserialize)]
struct TreeFile {
    format_version: u64,
    /// By path.
    files: BTreeMap<String, IgnoredAny>,
}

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

    /// `None` if the cache has no list of the commit's files that can be read.
    pub fn tree(&self, commit: &str) -> Option<Tree> {
        let path = self.folder.join("trees").join(format!("{commit}.json"));
        let file: TreeFile = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
        if file.format_version != TREE_FORMAT_VERSION {
            return None;
        }
        let mut tree = Tree::default();
        for path in file.files.into_keys() {
            tree.insert(path).ok()?;
        }
        Some(tree)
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
