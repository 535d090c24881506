//! The temporary file that an archive's deflated members are inflated into.
//!
//! Each member has its own range of the file, so threads may inflate different members at once.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, MutexGuard};

use crate::store::positional::{self, read_exact_at};

/// One temporary file for all of an archive's members. It is not made until one of them needs it.
#[derive(Default)]
pub(super) struct Spill {
    file: Mutex<Option<Arc<SpillFile>>>,
}

impl Spill {
    pub fn get_or_create(&self) -> io::Result<Arc<SpillFile>> {
        let mut slot = self.file.lock().expect("no reader panics");
        if let Some(file) = slot.as_ref() {
            return Ok(file.clone());
        }
        let file = Arc::new(SpillFile {
            file: tempfile::tempfile()?,
            cursor: Mutex::new(()),
        });
        *slot = Some(file.clone());
        Ok(file)
    }
}

/// A file without a name, which threads write and read by position.
pub(super) struct SpillFile {
    file: File,
    /// Held by whoever moves the file's cursor, or depends on where it is.
    cursor: Mutex<()>,
}

impl SpillFile {
    pub fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let _cursor = self.lock_cursor();
        let mut file = &self.file;
        file.seek(SeekFrom::Start(offset))?;
        file.write_all(bytes)
    }

    pub fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        // On Windows a read by position moves the cursor that the writers use.
        let _cursor = if positional::MOVES_CURSOR {
            Some(self.lock_cursor())
        } else {
            None
        };
        read_exact_at(&self.file, offset, out)
    }

    fn lock_cursor(&self) -> MutexGuard<'_, ()> {
        self.cursor.lock().expect("no reader panics")
    }
}
