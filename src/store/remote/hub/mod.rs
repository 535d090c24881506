//! A repository on the Hugging Face Hub, at one commit. Files in the local cache are read in place.

mod address;
mod denial;
mod listing;
mod local_cache;
mod offline;
mod online;
mod tree;

use std::path::PathBuf;
use std::sync::Arc;

use url::Url;

pub(super) use address::Address;

use super::client::OPENED_AT_ONCE;
use crate::error::{Error, ErrorKind, Result};
use crate::store::file::LocalFile;
use crate::store::{Folder, HubOptions, IsFileName, NamedFile, Place, Store};
use local_cache::LocalCache;
use offline::Offline;
use online::Online;

/// The repository, or the folder or file in it, that `address` names.
pub(super) fn locate(
    address: Address,
    endpoint: &Url,
    options: &HubOptions,
    is_file_name: IsFileName,
) -> Result<Place> {
    let path = address.path.clone();
    let label = address.label(&path);
    let repository = if options.offline {
        Repository::offline(address, options)
    } else {
        Repository::online(address, endpoint, options)
    };
    let repository = repository.map_err(|error| error.in_file(&label))?;
    let root = Place {
        revision: Some(repository.commit.clone()),
        folder: Arc::new(repository),
        prefix: String::new(),
        file: None,
        label,
    };
    if path.is_empty() {
        return Ok(root);
    }
    descend(root, &path, is_file_name)
}

/// Narrows the place of a whole repository to the file or folder at `path`.
fn descend(mut place: Place, path: &str, is_file_name: IsFileName) -> Result<Place> {
    if let Some(store) = place.folder.open(path)? {
        let name_start = path.rfind('/').map_or(0, |slash| slash + 1);
        let (prefix, name) = path.split_at(name_start);
        place.prefix = prefix.to_owned();
        place.file = Some(NamedFile {
            name: name.to_owned(),
            store,
        });
        return Ok(place);
    }
    place.prefix = format!("{path}/");
    // A path that is no file is taken for a folder. One that is named like a file is meant as one,
    // unless the listing shows otherwise.
    if is_file_name(path) && !lists_files(&place)? {
        let error = Error::new(
            ErrorKind::NotFound,
            "no such file in the repository",
            "check the path and the revision",
        );
        return Err(error.in_file(place.label));
    }
    Ok(place)
}

fn lists_files(place: &Place) -> Result<bool> {
    let files = place.folder.list(&place.prefix)?;
    Ok(files.is_some_and(|files| !files.is_empty()))
}

/// The files of one commit.
struct Repository {
    address: Address,
    commit: String,
    /// The commit's folder in the local cache, which may be partial or missing.
    snapshot: Option<PathBuf>,
    mode: Mode,
}

/// Who answers for what the snapshot does not hold.
enum Mode {
    Online(Box<Online>),
    Offline(Offline),
}

impl Repository {
    /// Asks the Hub which commit the address stands for.
    fn online(address: Address, endpoint: &Url, options: &HubOptions) -> Result<Self> {
        let online = Online::connect(&address, endpoint, options)?;
        let commit = online.commit.clone();
        let cache = LocalCache::of(&address, options);
        Ok(Self {
            snapshot: cache.map(|cache| cache.snapshot(&commit)),
            address,
            commit,
            mode: Mode::Online(Box::new(online)),
        })
    }

    /// Asks the local cache which commit the address stands for.
    fn offline(address: Address, options: &HubOptions) -> Result<Self> {
        let offline = Offline::find(&address, options)?;
        Ok(Self {
            address,
            commit: offline.commit.clone(),
            snapshot: Some(offline.snapshot.clone()),
            mode: Mode::Offline(offline),
        })
    }
}

impl Folder for Repository {
    fn label(&self, file: &str) -> String {
        self.address.label(file)
    }

    fn open(&self, file: &str) -> Result<Option<Arc<dyn Store>>> {
        if let Some(snapshot) = &self.snapshot {
            let path = snapshot.join(file);
            if path.is_file() {
                return Ok(Some(Arc::new(LocalFile::open(&path, self.label(file))?)));
            }
        }
        match &self.mode {
            Mode::Online(online) => online.open(&self.address, file),
            Mode::Offline(offline) => match offline.check_absent(file) {
                Ok(()) => Ok(None),
                Err(error) => Err(error.in_file(self.label(file))),
            },
        }
    }

    /// A mirror without the API shows none.
    fn subfolders(&self, prefix: &str) -> Result<Vec<String>> {
        match &self.mode {
            Mode::Online(online) => match online.tree()? {
                Some(tree) => Ok(tree.subfolders(prefix)),
                None => Ok(Vec::new()),
            },
            Mode::Offline(offline) => offline
                .subfolders(prefix)
                .map_err(|error| Error::from(error).in_file(self.label(prefix))),
        }
    }

    fn list(&self, prefix: &str) -> Result<Option<Vec<String>>> {
        match &self.mode {
            Mode::Online(online) => Ok(online.tree()?.map(|tree| tree.files(prefix))),
            Mode::Offline(offline) => Ok(offline.files(prefix)),
        }
    }

    fn concurrency(&self) -> usize {
        OPENED_AT_ONCE
    }
}
