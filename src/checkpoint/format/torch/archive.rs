//! The format since PyTorch 1.6: a ZIP archive with `data.pkl`, and a member for each storage.

use std::io::BufReader;
use std::sync::Arc;

use super::storage::Storages;
use super::{pickle, walk};
use crate::checkpoint::Contents;
use crate::error::Result;
use crate::store::{Member, Store};

const PICKLE_FILE: &str = "data.pkl";
/// A storage's file is named by its key.
const STORAGE_FOLDER: &str = "data/";
/// Holds `little` or `big`. An archive without it is little-endian.
const BYTE_ORDER_FILE: &str = "byteorder";
/// How much of the pickle is read at once.
const BUFFER_BYTES: usize = 64 << 10;

/// The archive's pickle, if it is torch's. It lies in one folder, which may have any name.
pub(crate) fn find_pickle(members: &[Arc<Member>]) -> Option<&Arc<Member>> {
    members
        .iter()
        .find(|member| matches!(member.path.split_once('/'), Some((_, PICKLE_FILE))))
}

/// Reads the archive in `store`, given its members and the one that [`find_pickle`] found.
pub(crate) fn read_archive(
    store: &Arc<dyn Store>,
    pickle_member: &Member,
    members: &[Arc<Member>],
) -> Result<Contents> {
    let folder = pickle_member.path.trim_end_matches(PICKLE_FILE);
    let storages = find_storages(folder, members)?;
    let reader = BufReader::with_capacity(BUFFER_BYTES, pickle_member.stream()?);
    let pickle = pickle::read(reader, pickle_member.len())?;
    walk::flatten(&pickle, &storages, store.len())
}

fn find_storages(folder: &str, members: &[Arc<Member>]) -> Result<Storages> {
    let mut storages = Storages::default();
    for member in members {
        let Some(file) = member.path.strip_prefix(folder) else {
            continue;
        };
        if file == BYTE_ORDER_FILE {
            storages.big_endian = says_big_endian(member.as_ref())?;
        } else if let Some(key) = file.strip_prefix(STORAGE_FOLDER) {
            storages.insert(key, member.clone(), 0..member.len());
        }
    }
    Ok(storages)
}

fn says_big_endian(byte_order: &(dyn Store + 'static)) -> Result<bool> {
    const BIG: &[u8] = b"big";
    let head = byte_order.read_header(0, byte_order.len().min(BIG.len() as u64))?;
    Ok(head == BIG)
}
