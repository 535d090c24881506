//! The folder that a model's files are in, which may be a subfolder of the one that was opened.

use std::sync::Arc;

use super::onnx;
use crate::checkpoint::Contents;
use crate::checkpoint::format::read_file;
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Folder, Place, Store};
use crate::workers;

/// One folder within a [`Folder`].
#[derive(Clone, Copy)]
pub(crate) struct Dir<'a> {
    pub folder: &'a dyn Folder,
    /// The way from `folder` to this one: empty, or ending in `/`.
    pub prefix: &'a str,
}

impl<'a> Dir<'a> {
    /// The folder that `place` is, or that its file lies in.
    pub fn of(place: &'a Place) -> Self {
        Self {
            folder: place.folder.as_ref(),
            prefix: &place.prefix,
        }
    }

    /// Another folder of the same [`Folder`], whose prefix [`Self::path_of`] gave.
    pub(super) fn at(self, prefix: &'a str) -> Self {
        Self { prefix, ..self }
    }

    /// What to call `file` in a message. The empty name stands for the folder itself.
    pub fn label(self, file: &str) -> String {
        self.folder.label(&self.path_of(file))
    }

    /// `None` if there is no such file.
    pub fn open(self, file: &str) -> Result<Option<Arc<dyn Store>>> {
        self.folder.open(&self.path_of(file))
    }

    /// Opens a file that has to exist. `why` completes the message "missing, though …".
    pub fn require(self, file: &str, why: &str) -> Result<Arc<dyn Store>> {
        self.open(file)?.ok_or_else(|| self.missing(file, why))
    }

    /// The error for a file that is not there. `why` is as for [`Self::require`].
    pub(super) fn missing(self, file: &str, why: &str) -> Error {
        if let Some(denial) = self.folder.denial(&self.path_of(file)) {
            return Error::new(
                ErrorKind::Remote,
                format!("withheld or missing, though {why}: {denial}"),
                "allow reading this file; with the right to list, a missing one is told apart",
            )
            .in_file(self.label(file));
        }
        Error::new(
            ErrorKind::NotFound,
            format!("missing, though {why}"),
            "the download or copy is incomplete; fetch this file",
        )
        .in_file(self.label(file))
    }

    /// The contents of each of `files`, in their order. `why` is as for [`Self::require`].
    pub(super) fn read_files(self, files: &[String], why: &str) -> Result<Vec<Contents>> {
        workers::map(self.folder.concurrency(), files, |file| {
            let open_beside = |paths: &[&str]| onnx::open_data(self, file, paths);
            let mut contents = read_file(&self.require(file, why)?, &open_beside)?;
            contents.own_files.push(self.label(file));
            Ok(contents)
        })
    }

    /// The way from the [`Folder`] to a file or a subfolder of this one.
    pub(super) fn path_of(self, file: &str) -> String {
        format!("{}{file}", self.prefix)
    }
}

/// A path from an index or a config, with `/` between its parts. `None` if it could lead out of its
/// folder.
pub(super) fn confined_path(path: &str) -> Option<String> {
    let parts: Vec<&str> = path
        .split(['/', '\\'])
        .filter(|&part| part != ".")
        .collect();
    if parts.is_empty() || parts.iter().any(|part| could_escape(part)) {
        return None;
    }
    Some(parts.join("/"))
}

/// An absolute path starts with an empty part, and a colon marks a drive or a URL's scheme.
fn could_escape(part: &str) -> bool {
    part.is_empty() || part == ".." || part.contains([':', '\0'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_within_the_folder_is_normalized() {
        assert_eq!(confined_path("./a.bin").unwrap(), "a.bin");
        assert_eq!(confined_path(r"unet\a.bin").unwrap(), "unet/a.bin");
    }

    #[test]
    fn a_path_that_could_leave_the_folder_is_refused() {
        for path in ["", ".", "/a", "../a", r"a\..\..\b", "C:a", "a\0"] {
            assert_eq!(confined_path(path), None, "{path:?}");
        }
    }
}
