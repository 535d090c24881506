//! The members of a ZIP archive, each as a store.
//!
//! A stored member is a range of the archive. A deflated one cannot be read by position, so it is
//! inflated once, when first read, into a temporary file that has no name.

mod directory;
mod end;
mod member;
mod space;
mod spill;

use std::sync::Arc;

pub(crate) use member::Member;

use super::Store;
use crate::error::{Error, Result};

/// An archive is taken for a bomb if it inflates to more than this many bytes, and also to more
/// than [`MAX_INFLATION_RATIO`] times its size.
const MAX_INFLATED_LEN: u64 = 1 << 30;
const MAX_INFLATION_RATIO: u64 = 100;

/// What an archive's directory lists.
pub(crate) struct Listing {
    /// Its files, in the order of their data.
    pub members: Vec<Arc<Member>>,
    /// How many bytes come before all that it lists, such as those of an earlier archive.
    pub unlisted_prefix: u64,
}

/// Only its directory is read.
pub(crate) fn list_archive(archive: &Arc<dyn Store>) -> Result<Listing> {
    let entries = directory::read(archive)?;
    let unlisted_prefix = entries.first().map_or(0, |entry| entry.layout.extent.start);
    let mut members = Vec::new();
    let mut inflated_len = 0u64;
    for entry in entries {
        if entry.is_deflated() {
            inflated_len = inflated_len.saturating_add(entry.len);
        }
        if !entry.is_folder() {
            members.push(Arc::new(Member::new(archive, entry)));
        }
    }
    refuse_bomb(archive.len(), inflated_len)?;
    Ok(Listing {
        members,
        unlisted_prefix,
    })
}

fn refuse_bomb(archive_len: u64, inflated_len: u64) -> Result<()> {
    let limit = MAX_INFLATED_LEN.max(archive_len.saturating_mul(MAX_INFLATION_RATIO));
    if inflated_len > limit {
        return Err(Error::limit(format!(
            "it inflates to {inflated_len} bytes, past the limit of 1 GiB or 100 times its size"
        )));
    }
    Ok(())
}
