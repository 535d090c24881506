//! Which files a folder holds, whether or not it can be listed.

use std::sync::Arc;

use super::dir::Dir;
use super::file_names;
use crate::error::Result;
use crate::store::Store;
use crate::workers;

/// A folder, with its files if it can be listed.
pub(super) struct Listing<'a> {
    pub dir: Dir<'a>,
    /// Sorted, and without the hidden ones.
    files: Option<Vec<String>>,
}

impl<'a> Listing<'a> {
    pub fn of(dir: Dir<'a>) -> Result<Self> {
        let mut files = dir.folder.list(dir.prefix)?;
        if let Some(files) = &mut files {
            files.retain(|file| !file_names::is_hidden(file));
            files.sort();
        }
        Ok(Self { dir, files })
    }

    /// How many files it holds. One that does not exist holds none. `None` if it cannot be listed.
    pub fn len(&self) -> Option<usize> {
        self.files.as_ref().map(Vec::len)
    }

    /// Whether a file exists. A folder that cannot be listed is asked for it.
    pub fn has(&self, file: &str) -> Result<bool> {
        match &self.files {
            Some(files) => Ok(files
                .binary_search_by(|listed| listed.as_str().cmp(file))
                .is_ok()),
            None => Ok(self.dir.open(file)?.is_some()),
        }
    }

    /// Those of `candidates` that exist.
    pub fn existing(&self, candidates: &[String]) -> Result<Vec<String>> {
        let threads = self.dir.folder.concurrency();
        let answers = workers::map(threads, candidates, |file| self.has(file))?;
        let mut existing = Vec::new();
        for (file, exists) in candidates.iter().zip(answers) {
            if exists {
                existing.push(file.clone());
            }
        }
        Ok(existing)
    }

    /// Opens a file that was found to exist.
    pub fn open(&self, file: &str) -> Result<Arc<dyn Store>> {
        self.dir.require(file, "the folder lists it")
    }

    /// Opens files that were found to exist, side by side.
    pub fn open_all(&self, files: &[String]) -> Result<Vec<Arc<dyn Store>>> {
        workers::map(self.dir.folder.concurrency(), files, |file| self.open(file))
    }

    /// The files that pass a test, in order; none if the folder cannot be listed.
    pub fn matching(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
        let files = self.files.iter().flatten();
        files.filter(|file| is_wanted(file)).cloned().collect()
    }

    /// The files that may hold weights.
    pub fn weight_files(&self) -> Vec<String> {
        self.matching(file_names::may_hold_weights)
    }
}
