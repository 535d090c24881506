//! A path on this machine, and the folder around it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file::LocalFile;
use super::{Folder, NamedFile, Place, Store};
use crate::error::{Error, ErrorKind, Result};

/// The file or folder at `path`.
pub(super) fn locate(path: &Path, label: Option<&str>) -> Result<Place> {
    let label = match label {
        Some(label) => label.to_owned(),
        None => path.display().to_string(),
    };
    let mut folder = path;
    let mut file = None;
    if !path.is_dir() {
        let store: Arc<dyn Store> = Arc::new(LocalFile::open(path, label.clone())?);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        folder = path.parent().unwrap_or(path);
        file = Some(NamedFile {
            name: name.into_owned(),
            store,
        });
    }
    Ok(Place {
        folder: Arc::new(LocalFolder::new(folder)),
        prefix: String::new(),
        file,
        label,
        revision: None,
    })
}

/// A folder on this machine.
pub(super) struct LocalFolder {
    /// Empty for the current folder, so that its files are labelled by their bare names.
    path: PathBuf,
}

impl LocalFolder {
    pub fn new(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
        }
    }
}

impl Folder for LocalFolder {
    fn label(&self, file: &str) -> String {
        // Joining an empty name would add a trailing slash.
        if file.is_empty() {
            return self.path.display().to_string();
        }
        self.path.join(file).display().to_string()
    }

    fn open(&self, file: &str) -> Result<Option<Arc<dyn Store>>> {
        match LocalFile::open(&self.path.join(file), self.label(file)) {
            Ok(store) => Ok(Some(Arc::new(store))),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn list(&self, prefix: &str) -> Result<Option<Vec<String>>> {
        // The system does not take an empty path for the current folder.
        let folder = Path::new(".").join(&self.path).join(prefix);
        if !folder.is_dir() {
            return Ok(Some(Vec::new()));
        }
        match file_names(&folder) {
            Ok(names) => Ok(Some(names)),
            Err(error) => Err(Error::from(error).in_file(self.label(prefix))),
        }
    }
}

/// The names of everything in `folder` but its folders, and its links to folders.
fn file_names(folder: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        if !entry.path().is_dir() {
            names.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    Ok(names)
}
