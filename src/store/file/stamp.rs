//! Notices that a file was written to or replaced, without reading it.

use std::fs::Metadata;
#[cfg(unix)]
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

/// What a write to a file, or its replacement, would change.
#[derive(PartialEq)]
pub(super) struct Stamp {
    pub len: u64,
    pub modified: Option<SystemTime>,
    #[cfg(unix)]
    inode: Inode,
    #[cfg(not(unix))]
    created: Option<SystemTime>,
}

/// Which inode a path leads to, and when it last changed. A writer can set the modification time
/// back, but not this one.
#[cfg(unix)]
#[derive(PartialEq)]
struct Inode {
    number: u64,
    changed_seconds: i64,
    changed_nanoseconds: i64,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            len: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            inode: Inode {
                number: metadata.ino(),
                changed_seconds: metadata.ctime(),
                changed_nanoseconds: metadata.ctime_nsec(),
            },
            #[cfg(not(unix))]
            created: metadata.created().ok(),
        }
    }
}
