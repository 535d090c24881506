//! A local file, read by position into the caller's buffer.
//!
//! Reads, not `mmap`: a mapping dies with SIGBUS when a trainer rewrites the file, and is slow on
//! network volumes.

mod coalesce;
mod handles;
mod stamp;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::UNIX_EPOCH;

use super::Store;
use super::positional::read_exact_at;
use crate::error::{Error, ErrorKind, Result};
use stamp::Stamp;

/// Tells one [`LocalFile`] from every other in the process, even from one with the same path.
#[derive(Clone, Copy, PartialEq)]
struct FileId(u64);

impl FileId {
    fn next() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

/// A regular file. It has no handle of its own, and borrows one from [`handles`] for each read.
pub(super) struct LocalFile {
    id: FileId,
    path: PathBuf,
    name: String,
    /// How the file stood when it was opened.
    stamp: Stamp,
}

impl LocalFile {
    /// `name` is what to call the file in a message.
    pub fn open(path: &Path, name: String) -> Result<Self> {
        let metadata = path
            .metadata()
            .map_err(|error| Error::from(error).in_file(&name))?;
        // Opening a pipe would wait for a writer, and it could not be read by position.
        if !metadata.is_file() {
            let error = Error::new(
                ErrorKind::NotACheckpoint,
                "not a regular file: a pipe, a device or a folder cannot be read by position",
                "save the checkpoint to a file first",
            );
            return Err(error.in_file(name));
        }
        Ok(Self {
            id: FileId::next(),
            path: path.to_owned(),
            name,
            stamp: Stamp::of(&metadata),
        })
    }

    fn read_directly(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        let file = handles::get(self.id, &self.path).map_err(|error| self.diagnose(error))?;
        read_exact_at(&file, offset, out).map_err(|error| self.diagnose(error))
    }

    /// Why a read failed. If the file has changed, that says more than the system's error does.
    fn diagnose(&self, error: io::Error) -> Error {
        match self.verify() {
            Err(changed) => changed,
            Ok(()) => Error::from(error).in_file(&self.name),
        }
    }
}

impl Store for LocalFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn len(&self) -> u64 {
        self.stamp.len
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        match out.len() {
            0 => Ok(()),
            1..=coalesce::MAX_READ => coalesce::read(self, offset, out),
            _ => self.read_directly(offset, out),
        }
    }

    fn version(&self) -> Option<String> {
        let since_epoch = self.stamp.modified?.duration_since(UNIX_EPOCH).ok()?;
        Some(since_epoch.as_nanos().to_string())
    }

    fn verify(&self) -> Result<()> {
        match self.path.metadata() {
            Ok(metadata) if Stamp::of(&metadata) == self.stamp => Ok(()),
            _ => Err(Error::changed().in_file(&self.name)),
        }
    }
}

impl Drop for LocalFile {
    fn drop(&mut self) {
        handles::close(self.id);
    }
}
