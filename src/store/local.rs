//! A path on this machine, and the folder around it.

use std::fs::DirEntry;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file::LocalFile;
use super::{Folder, Memory, NamedFile, Place, Store};
use crate::error::{Error, ErrorKind, Result};

/// The file or folder at `path`.
pub(super) fn locate(path: &Path, label: Option<&str>) -> Result<Place> {
    let label = match label {
        Some(label) => label.to_owned(),
        None => path.display().to_string(),
    };
    let mut folder = path;
    let mut file = None;
    if let Some(scheme) = scheme_of(path)
        && !path.exists()
    {
        let error = Error::usage(
            format!("stdiff does not read {scheme}:// addresses"),
            "give a local path, or an s3://, gs://, az://, hf:// or https:// address",
        );
        return Err(error.in_file(without_secrets(&label)));
    }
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

/// The scheme of a path that is written as an address. A single letter is a drive.
fn scheme_of(path: &Path) -> Option<&str> {
    let (scheme, _) = path.to_str()?.split_once("://")?;
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"+-".contains(&byte);
    let is_scheme = scheme.len() > 1 && scheme.bytes().all(is_allowed);
    is_scheme.then_some(scheme)
}

/// An address without its login and its query, which may be secrets.
fn without_secrets(address: &str) -> String {
    let Some((scheme, rest)) = address.split_once("://") else {
        return address.to_owned();
    };
    // A password may have a `?` in it, and a query an `@`. Then neither part is safe to show.
    let before_query = rest.split_once('?').map_or(rest, |(before, _)| before);
    if rest[before_query.len()..].contains('@') {
        return format!("{scheme}://…");
    }
    let after_login = before_query.rsplit('@').next().unwrap_or_default();
    format!("{scheme}://{after_login}")
}

/// A folder on this machine.
///
/// A link counts as what it leads to. But a walk that followed one back up the tree would never end,
/// so such a link counts as a file that says where it leads.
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

    /// If `path` is a link to a folder on the way to it, or to one above such a folder: the way from
    /// this folder to there. That is the same in a copy, however the link is spelled.
    fn way_back(&self, path: &str) -> io::Result<Option<String>> {
        let link = self.path_of(path);
        if !link.is_symlink() || !link.is_dir() {
            return Ok(None);
        }
        let target = link.canonicalize()?;
        let mut way = String::new();
        for name in path.split('/') {
            let step = self.path_of(&way).canonicalize()?;
            if let Ok(below) = step.strip_prefix(&target) {
                way += &"../".repeat(below.components().count());
                return Ok(Some(way));
            }
            way += &format!("{name}/");
        }
        Ok(None)
    }

    /// Whether an entry under `prefix` is a folder, or a link to one that does not lead back.
    fn is_subfolder(&self, prefix: &str, entry: &DirEntry) -> io::Result<bool> {
        let file_type = entry.file_type()?;
        if !file_type.is_symlink() {
            return Ok(file_type.is_dir());
        }
        let path = format!("{prefix}{}", entry.file_name().to_string_lossy());
        Ok(entry.path().is_dir() && self.way_back(&path)?.is_none())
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
        let way_back = self.way_back(file);
        if let Some(way) = way_back.map_err(|error| Error::from(error).in_file(self.label(file)))? {
            return Ok(Some(Arc::new(Memory {
                name: self.label(file),
                bytes: format!("a link back up the tree, to ./{way}").into_bytes(),
            })));
        }
        match LocalFile::open(&self.path.join(file), self.label(file)) {
            Ok(store) => Ok(Some(Arc::new(store))),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn list(&self, prefix: &str) -> Result<Option<Vec<String>>> {
        let files = self.names(prefix, |entry| Ok(!self.is_subfolder(prefix, entry)?))?;
        Ok(Some(files))
    }

    fn subfolders(&self, prefix: &str) -> Result<Vec<String>> {
        self.names(prefix, |entry| self.is_subfolder(prefix, entry))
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
