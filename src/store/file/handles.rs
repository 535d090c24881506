//! The few files that the process keeps open.
//!
//! A checkpoint may have more shards than a process may hold open. So only the most recently opened
//! files keep their handles, and any other is opened again when it is next read.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::FileId;

/// How many handles are kept. One that is dropped in the middle of a read closes when that ends.
const MAX_OPEN: usize = 8;

/// The most recently opened first. The lock is held to find or open a file, never to read it.
static HANDLES: Mutex<VecDeque<Handle>> = Mutex::new(VecDeque::new());

struct Handle {
    id: FileId,
    file: Arc<File>,
}

/// The handle of the file with this id, which is opened from `path` if it has none.
pub(super) fn get(id: FileId, path: &Path) -> io::Result<Arc<File>> {
    let mut handles = HANDLES.lock().expect("no reader panics");
    if let Some(handle) = handles.iter().find(|handle| handle.id == id) {
        return Ok(handle.file.clone());
    }
    handles.truncate(MAX_OPEN - 1);
    let file = Arc::new(File::open(path)?);
    handles.push_front(Handle {
        id,
        file: file.clone(),
    });
    Ok(file)
}

/// Drops the file's handle, if it has one. This runs in a destructor, so it must not panic.
pub(super) fn close(id: FileId) {
    if let Ok(mut handles) = HANDLES.lock() {
        handles.retain(|handle| handle.id != id);
    }
}
