//! A local file, read by position into the caller's buffer.
//!
//! Reads, not `mmap`: a mapping dies with SIGBUS when a trainer rewrites the file, and is slow on
//! network volumes.

use std::collections::VecDeque;
use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use super::{Store, joined};
use crate::error::{Error, ErrorKind, Result};

/// The most recently opened files. A checkpoint may have more shards than a process may hold open.
static OPEN: Mutex<VecDeque<(u64, Arc<File>)>> = Mutex::new(VecDeque::new());
const MAX_OPEN: usize = 8;

/// What a write to a file, or its replacement, would change.
#[derive(PartialEq)]
struct Stamp {
    len: u64,
    modified: Option<SystemTime>,
    #[cfg(unix)]
    inode: (u64, i64, i64),
    #[cfg(not(unix))]
    created: Option<SystemTime>,
}

impl From<Metadata> for Stamp {
    fn from(metadata: Metadata) -> Self {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        Self {
            len: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            inode: (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()),
            #[cfg(not(unix))]
            created: metadata.created().ok(),
        }
    }
}

pub(super) struct LocalFile {
    id: u64,
    path: PathBuf,
    name: String,
    stamp: Stamp,
}

impl LocalFile {
    pub fn open(path: &Path, name: String) -> Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let metadata = path
            .metadata()
            .map_err(|error| Error::from(error).in_file(&name))?;
        // Opening a pipe would wait for a writer, and it could not be read by position.
        if !metadata.is_file() {
            let cause =
                "not a regular file: a pipe, a device or a folder cannot be read by position";
            return Err(Error::new(
                ErrorKind::NotACheckpoint,
                cause,
                "save the checkpoint to a file first",
            )
            .in_file(name));
        }
        Ok(Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            path: path.to_owned(),
            name,
            stamp: metadata.into(),
        })
    }

    fn handle(&self) -> io::Result<Arc<File>> {
        let mut open = OPEN.lock().expect("no reader panics");
        if let Some((_, file)) = open.iter().find(|(id, _)| *id == self.id) {
            return Ok(file.clone());
        }
        open.truncate(MAX_OPEN - 1);
        let file = Arc::new(File::open(&self.path)?);
        open.push_front((self.id, file.clone()));
        Ok(file)
    }
}

impl Drop for LocalFile {
    fn drop(&mut self) {
        if let Ok(mut open) = OPEN.lock() {
            open.retain(|(id, _)| *id != self.id);
        }
    }
}

#[cfg(unix)]
pub(super) fn read_at(file: &File, offset: u64, out: &mut [u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, out, offset)
}

#[cfg(windows)]
pub(super) fn read_at(file: &File, offset: u64, out: &mut [u8]) -> io::Result<()> {
    let mut done = 0;
    while done < out.len() {
        match std::os::windows::fs::FileExt::seek_read(
            file,
            &mut out[done..],
            offset + done as u64,
        )? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => done += count,
        }
    }
    Ok(())
}

impl Store for LocalFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn len(&self) -> u64 {
        self.stamp.len
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        let read = |offset, out: &mut [u8]| {
            self.handle()
                .and_then(|file| read_at(&file, offset, out))
                .or_else(|error| {
                    self.verify()?;
                    Err(Error::from(error).in_file(&self.name))
                })
        };
        match out.len() {
            0 => Ok(()),
            1..=joined::SMALL => joined::read(self.id, self.len(), offset, out, read),
            _ => read(offset, out),
        }
    }

    fn verify(&self) -> Result<()> {
        match self.path.metadata().map(Stamp::from) {
            Ok(stamp) if stamp == self.stamp => Ok(()),
            _ => Err(Error::changed().in_file(&self.name)),
        }
    }
}
