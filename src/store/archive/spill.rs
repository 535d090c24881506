//! The temporary file that deflated members are inflated into.
//!
//! A checkpoint may have more shards than a process may hold open, so all archives share one file. Each
//! member has its own range of it, so threads may inflate different members at once.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use super::space::Space;
use crate::store::positional::{self, read_exact_at};

/// The file is made when a member first needs it, and is gone when the last such member is.
static SHARED_FILE: Mutex<Weak<SpillFile>> = Mutex::new(Weak::new());

/// One member's range of the temporary file. Offsets count from the range's start.
pub(super) struct Spill {
    file: Arc<SpillFile>,
    range: Range<u64>,
}

impl Spill {
    pub fn with_len(len: u64) -> io::Result<Self> {
        let file = SpillFile::get_or_create()?;
        let range = file.space.lock().expect("no reader panics").take(len);
        Ok(Self { file, range })
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let _cursor = self.file.lock_cursor();
        let mut handle = &self.file.handle;
        handle.seek(SeekFrom::Start(self.range.start + offset))?;
        handle.write_all(bytes)
    }

    pub fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        // On Windows a read by position moves the cursor that the writers use.
        let _cursor = if positional::MOVES_CURSOR {
            Some(self.file.lock_cursor())
        } else {
            None
        };
        read_exact_at(&self.file.handle, self.range.start + offset, out)
    }
}

impl Drop for Spill {
    /// The range is used again, or a series of checkpoints would take the room of them all.
    fn drop(&mut self) {
        if let Ok(mut space) = self.file.space.lock() {
            space.release(self.range.clone());
        }
    }
}

/// A file without a name, which threads write and read by position.
struct SpillFile {
    handle: File,
    /// Held by whoever moves the file's cursor, or depends on where it is.
    cursor: Mutex<()>,
    space: Mutex<Space>,
}

impl SpillFile {
    fn get_or_create() -> io::Result<Arc<Self>> {
        let mut shared = SHARED_FILE.lock().expect("no reader panics");
        if let Some(file) = shared.upgrade() {
            return Ok(file);
        }
        let file = Arc::new(Self {
            handle: tempfile::tempfile()?,
            cursor: Mutex::default(),
            space: Mutex::default(),
        });
        *shared = Arc::downgrade(&file);
        Ok(file)
    }

    fn lock_cursor(&self) -> MutexGuard<'_, ()> {
        self.cursor.lock().expect("no reader panics")
    }
}
