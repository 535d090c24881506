//! Every file in and below the folder that a checkpoint was opened from.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashSet;

use super::dir::Dir;
use super::file_names::{self, Loader};
use super::search::{Scope, Search};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Folder, Place, Store};

/// The folder that a checkpoint was opened from.
pub(crate) struct Root {
    folder: Arc<dyn Folder>,
    prefix: String,
    /// The labels of the checkpoint's own weight files and shard indexes.
    own_files: HashSet<String>,
}

/// All the files of a [`Root`], by their paths from it.
pub(crate) struct Inventory<'a> {
    root: &'a Root,
    files: BTreeSet<String>,
    /// The paths that are left out: what git and the Hub's client record of this copy.
    pub records: Vec<String>,
}

/// A folder in which a library finds weights.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct EntryPoint<'a> {
    folder: &'a str,
    loader: Loader<'a>,
}

impl Root {
    pub fn new(place: &Place, own_files: &[String]) -> Self {
        Self {
            folder: place.folder.clone(),
            prefix: place.prefix.clone(),
            own_files: own_files.iter().cloned().collect(),
        }
    }

    /// Fails unless every file can be found and named.
    pub fn inventory(&self) -> Result<Inventory<'_>> {
        let search = Search::run(self.dir(), Scope::Everything);
        if let Some(folders) = search.gaps() {
            let cause = format!("--whole needs every file, and could not search {folders}");
            let advice = "compare a local copy that is readable and smaller, or drop --whole";
            return Err(Error::usage(cause, advice));
        }
        for file in &search.files {
            if file.is_empty() || file.ends_with('/') {
                let cause = "an object whose key ends in / holds data, which no file can stand for";
                let advice = "rename or delete that object, or drop --whole";
                let error = Error::new(ErrorKind::Unsupported, cause, advice);
                return Err(error.in_file(self.dir().label(file)));
            }
            // Two such names could be taken for one.
            if file.contains(char::REPLACEMENT_CHARACTER) {
                let advice = "rename it, or drop --whole";
                let error = Error::new(ErrorKind::Unsupported, "its name is not UTF-8", advice);
                return Err(error.in_file(self.dir().label(file)));
            }
        }
        Ok(Inventory {
            root: self,
            files: search.files.into_iter().collect(),
            records: search.records,
        })
    }

    fn dir(&self) -> Dir<'_> {
        Dir {
            folder: self.folder.as_ref(),
            prefix: &self.prefix,
        }
    }
}

impl Inventory<'_> {
    /// The files that are not the checkpoint's own weights or shard indexes.
    pub fn others(&self) -> impl Iterator<Item = &str> {
        let files = self.files.iter().map(String::as_str);
        files.filter(|file| !self.is_own(file))
    }

    /// The paths of the files and indexes by whose names loaders find the weights.
    pub fn entry_points(&self) -> BTreeMap<EntryPoint<'_>, &str> {
        let mut entry_points = BTreeMap::new();
        for path in &self.files {
            let (folder, file) = path.rsplit_once('/').unwrap_or(("", path));
            if let Some(loader) = file_names::loader_of(file)
                && self.is_own(path)
            {
                entry_points.insert(EntryPoint { folder, loader }, path.as_str());
            }
        }
        entry_points
    }

    fn is_own(&self, file: &str) -> bool {
        self.root.own_files.contains(&self.root.dir().label(file))
    }

    pub fn has(&self, file: &str) -> bool {
        self.files.contains(file)
    }

    /// Opens a file that it has. A link that leads nowhere is an error.
    pub fn open(&self, file: &str) -> Result<Arc<dyn Store>> {
        self.root.dir().require(file, "the folder lists it")
    }
}
