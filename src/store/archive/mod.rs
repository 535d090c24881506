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

/// The files of an archive, in the order of their data. Only its directory is read.
pub(crate) fn members(archive: &Arc<dyn Store>) -> Result<Vec<Arc<Member>>> {
    let mut members = Vec::new();
    let mut inflated_len = 0u64;
    for entry in directory::read(archive)? {
        if entry.is_deflated() {
            inflated_len = inflated_len.saturating_add(entry.len);
        }
        if !entry.is_folder() {
            members.push(Arc::new(Member::new(archive, entry)));
        }
    }
    refuse_bomb(archive.len(), inflated_len)?;
    Ok(members)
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
