//! PyTorch: a pickle that describes tensors, and the storages that they are views of.

mod array;
mod pickle;
mod tensor;
mod walk;

use std::io::BufReader;
use std::sync::Arc;

use foldhash::HashMap;

use super::Contents;
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Member, Reader, Store};
use pickle::{Id, Pickle, Value};
use tensor::{StorageRef, Storages};

const LEGACY_MAGIC: i128 = 0x1950_a86a_20f9_469c_fc6c;
/// Views can repeat a storage. Past both of these the file is refused: this many bytes, and this ratio.
const MAX_EXPANDED: (u64, u64) = (1 << 32, 1000);

/// The archive's pickle, if it is torch's. It lies in one folder, which may have any name.
pub(super) fn pickle_of(members: &[Arc<Member>]) -> Option<&Arc<Member>> {
    members.iter().find(|member| {
        member
            .path
            .split_once('/')
            .is_some_and(|(_, file)| file == "data.pkl")
    })
}

pub(super) fn read_archive(
    store: &Arc<dyn Store>,
    pickled: &Member,
    members: &[Arc<Member>],
) -> Result<Contents> {
    let folder = pickled.path.trim_end_matches("data.pkl");
    let mut storages = Storages {
        places: HashMap::default(),
        big_endian: false,
    };
    for member in members {
        let content: Arc<dyn Store> = member.clone();
        match member
            .path
            .strip_prefix(folder)
            .map(|file| (file, file.strip_prefix("data/")))
        {
            Some(("byteorder", _)) => {
                storages.big_endian = content.fetch(0, content.len().min(3))? == b"big"
            }
            Some((_, Some(key))) => {
                _ = storages
                    .places
                    .insert(key.to_owned(), (content, 0..member.len()))
            }
            _ => {}
        }
    }
    let pickle = Pickle::read(
        BufReader::with_capacity(64 << 10, pickled.stream()?),
        pickled.len(),
    )?;
    flatten(store, &pickle, &storages)
}

/// The format before 1.6: five pickles, then each storage behind its element count.
pub(super) fn read_legacy(store: &Arc<dyn Store>) -> Result<Contents> {
    let (mut input, mut at) = (Reader::buffered(store, 0), 0);
    let mut next = || Pickle::read(&mut input, store.len() - at).inspect(|pickle| at += pickle.len);
    let magic = next()?;
    if !matches!(magic.get(magic.root), Value::Int(LEGACY_MAGIC)) {
        return Err(Error::new(
            ErrorKind::NotACheckpoint,
            "this is a plain pickle, not one that torch.save wrote",
            "save it with torch.save, or as safetensors",
        ));
    }
    let (_version, _system, pickle, keys) = (next()?, next()?, next()?, next()?);
    let named = (0..pickle.values.len()).filter_map(|id| StorageRef::of(&pickle, id as Id));
    let sizes: HashMap<&str, u64> = named.map(|storage| (storage.key, storage.bytes)).collect();
    let mut storages = Storages {
        places: HashMap::default(),
        big_endian: false,
    };
    for &key in keys.list(keys.root).unwrap_or_default() {
        let unknown = || {
            Error::invalid(
                "the file holds a storage that its pickle does not describe, as torch before 0.4 wrote them",
            )
        };
        let (key, &bytes) = keys
            .text(key)
            .and_then(|key| sizes.get_key_value(key))
            .ok_or_else(unknown)?;
        let start = at.saturating_add(8);
        at = start.saturating_add(bytes);
        storages
            .places
            .insert((*key).to_owned(), (store.clone(), start..at));
    }
    store.require(at)?;
    let mut contents = flatten(store, &pickle, &storages)?;
    contents.note_trailing(store.as_ref(), at);
    Ok(contents)
}

fn flatten(store: &Arc<dyn Store>, pickle: &Pickle, storages: &Storages) -> Result<Contents> {
    let contents = walk::flatten(pickle, storages)?;
    let bytes = contents
        .tensors
        .iter()
        .map(|tensor| tensor.descriptor.bytes())
        .fold(0, u64::saturating_add);
    if bytes
        > MAX_EXPANDED
            .0
            .max(store.len().saturating_mul(MAX_EXPANDED.1))
    {
        return Err(Error::limit(format!(
            "its views expand to {bytes} bytes, past the limit of 4 GiB or 1000 times the file's size"
        )));
    }
    Ok(contents)
}
