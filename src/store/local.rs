//! A folder on this machine.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file::LocalFile;
use super::{Folder, Place, Store};
use crate::error::{Error, ErrorKind, Result};

pub(super) struct LocalFolder(pub PathBuf);

impl Folder for LocalFolder {
    fn label(&self, file: &str) -> String {
        match file {
            "" => self.0.display().to_string(),
            _ => self.0.join(file).display().to_string(),
        }
    }

    fn open(&self, file: &str) -> Result<Option<Arc<dyn Store>>> {
        match LocalFile::open(&self.0.join(file), self.label(file)) {
            Ok(store) => Ok(Some(Arc::new(store))),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn list(&self, prefix: &str) -> Result<Option<Vec<String>>> {
        let folder = Path::new(".").join(&self.0).join(prefix);
        if !folder.is_dir() {
            return Ok(Some(Vec::new()));
        }
        let entries = folder
            .read_dir()
            .and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
        let entries = entries.map_err(|error| Error::from(error).in_file(self.label(prefix)))?;
        let files = entries.iter().filter(|entry| !entry.path().is_dir());
        Ok(Some(
            files
                .map(|entry| entry.file_name().to_string_lossy().into_owned())
                .collect(),
        ))
    }
}

/// The file or folder at `path`.
pub(crate) fn locate(path: &Path, label: Option<&str>) -> Result<Place> {
    let label = label.map_or_else(|| path.display().to_string(), str::to_owned);
    let (folder, file) = if path.is_dir() {
        (path, None)
    } else {
        let store: Arc<dyn Store> = Arc::new(LocalFile::open(path, label.clone())?);
        let name = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        (path.parent().unwrap_or(path), Some((name, store)))
    };
    Ok(Place {
        folder: Arc::new(LocalFolder(folder.to_owned())),
        prefix: String::new(),
        file,
        label,
        revision: None,
    })
}
