//! The format before PyTorch 1.6: five pickles, then each storage behind its element count.

use std::io::BufReader;
use std::sync::Arc;

use foldhash::HashMap;

use super::pickle::{self, Pickle, Value};
use super::storage::{StorageRef, Storages};
use super::walk::Root;
use super::{budget, walk};
use crate::checkpoint::Contents;
use crate::checkpoint::format::tally::Tally;
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Reader, Store};

/// What the first pickle holds: `MAGIC_NUMBER` in `torch/serialization.py`.
const MAGIC_NUMBER: i128 = 0x1950_a86a_20f9_469c_fc6c;
/// The size of the element count before each storage.
const COUNT_BYTES: u64 = 8;

pub(crate) fn read_legacy(store: &Arc<dyn Store>) -> Result<Contents> {
    let mut file = LegacyFile {
        store,
        reader: Reader::buffered(store, 0),
        position: 0,
        held_bytes: 0,
    };
    check_magic(&file.next_pickle()?)?;
    let _protocol_version = file.next_pickle()?;
    let _system_info = file.next_pickle()?;
    let object = file.next_pickle()?;
    let storage_keys = file.next_pickle()?;
    let storages = file.pass_storages(&storage_keys, &object)?;
    drop(storage_keys);
    store.require(file.position)?;

    let mut contents = Contents::default();
    let root = Root {
        id: object.root,
        name: "",
    };
    let tally = &mut Tally::default();
    walk::flatten(&object, &storages, root, &mut contents, tally, None)?;
    budget::check_expansion(&contents.tensors, store.len())?;
    contents.note_trailing(store.as_ref(), file.position);
    Ok(contents)
}

fn check_magic(first: &Pickle) -> Result<()> {
    match first.get(first.root) {
        Value::Int(MAGIC_NUMBER) => Ok(()),
        _ => Err(Error::new(
            ErrorKind::NotACheckpoint,
            "this is a plain pickle, not one that torch.save wrote",
            "save it with torch.save, or as safetensors",
        )),
    }
}

/// Goes through the file's parts from front to back.
struct LegacyFile<'a> {
    store: &'a Arc<dyn Store>,
    reader: BufReader<Reader>,
    /// Where the next part starts.
    position: u64,
    /// The memory that its pickles so far take.
    held_bytes: usize,
}

impl LegacyFile<'_> {
    fn next_pickle(&mut self) -> Result<Pickle> {
        let pickle = pickle::read(
            &mut self.reader,
            self.store.len() - self.position,
            self.held_bytes,
        )?;
        self.position += pickle.len;
        self.held_bytes = pickle.held_bytes;
        Ok(pickle)
    }

    /// Finds the storages without reading them: `keys` gives their order, and `object` their sizes.
    fn pass_storages(&mut self, keys: &Pickle, object: &Pickle) -> Result<Storages> {
        let sizes: HashMap<&str, u64> = object
            .ids()
            .filter_map(|id| StorageRef::parse(object, id))
            .map(|storage| (storage.key, storage.bytes))
            .collect();

        let mut storages = Storages::default();
        for &id in keys.list(keys.root).unwrap_or_default() {
            let key = keys.text(id).ok_or_else(undescribed_storage)?;
            let &bytes = sizes.get(key).ok_or_else(undescribed_storage)?;
            let start = self.position.saturating_add(COUNT_BYTES);
            let end = start.saturating_add(bytes);
            storages.insert(key, self.store.clone(), start..end);
            self.position = end;
        }
        Ok(storages)
    }
}

fn undescribed_storage() -> Error {
    Error::invalid(
        "the file holds a storage that its pickle does not describe, as torch before 0.4 wrote them",
    )
}
