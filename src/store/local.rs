//! A path on this machine, and the folder around it.

use std::fs::DirEntry;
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

    fn path_of(&self, prefix: &str) -> PathBuf {
        // The system does not take an empty path for the current folder.
        Path::new(".").join(&self.path).join(prefix)
    }

    /// The names under `prefix` that pass a test. A folder that does not exist has none.
    fn names(
        &self,
        prefix: &str,
        is_wanted: impl Fn(&DirEntry) -> io::Result<bool>,
    ) -> Result<Vec<String>> {
        let folder = self.path_of(prefix);
        let names = match folder.metadata() {
            Ok(metadata) if metadata.is_dir() => names_in(&folder, is_wanted),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Err(error),
            _ => Ok(Vec::new()),
        };
        names.map_err(|error| Error::from(error).in_file(self.label(prefix)))
    }

    /// Whether an entry under `prefix` is a link to a folder on the way there, or to one above such
    /// a folder. A walk that followed it would never end.
    fn leads_back(&self, prefix: &str, entry: &DirEntry) -> io::Result<bool> {
        if !entry.file_type()?.is_symlink() {
            return Ok(false);
        }
        let target = entry.path().canonicalize()?;
        let mut step = self.path_of("");
        for name in prefix.split('/') {
            if step.canonicalize()?.starts_with(&target) {
                return Ok(true);
            }
            step.push(name);
        }
        Ok(false)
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
        let files = self.names(prefix, |entry| Ok(!is_folder(entry)?))?;
        Ok(Some(files))
    }

    fn subfolders(&self, prefix: &str) -> Result<Vec<String>> {
        self.names(prefix, |entry| {
            Ok(is_folder(entry)? && !self.leads_back(prefix, entry)?)
        })
    }
}

fn names_in(
    folder: &Path,
    is_wanted: impl Fn(&DirEntry) -> io::Result<bool>,
) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        if is_wanted(&entry)? {
            names.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    Ok(names)
}

/// Whether it is a folder, or a link to one.
fn is_folder(entry: &DirEntry) -> io::Result<bool> {
    let file_type = entry.file_type()?;
    Ok(file_type.is_dir() || (file_type.is_symlink() && entry.path().is_dir()))
}
