//! `.metadata`: the items of a save, and where each chunk of each lies. Its classes are those of
//! `torch/distributed/checkpoint/metadata.py`.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::records::{Key, Location, Record, Records, class_name};
use crate::catalog::Dtype;
use crate::checkpoint::format::tally;
use crate::checkpoint::format::torch::distributed::assembly;
use crate::checkpoint::format::torch::dtype;
use crate::checkpoint::format::torch::pickle::{self, Id, Pickle};
use crate::error::{Error, ErrorKind, Result};
use crate::store::Store;
use crate::view::Region;

/// More than the pickle can hold, unless its tensors share their lists of chunks.
const MAX_CHUNKS_LISTED: usize = 2_000_000;

/// A `.metadata`, or one rank's `__<rank>.metadata`.
pub(crate) struct Metadata {
    pub(super) store: Arc<dyn Store>,
    pub(super) items: Vec<Item>,
    /// Why its list of what is stored does not match its items.
    pub(super) fault: Option<String>,
}

/// One leaf of the state dict.
pub(super) struct Item {
    pub name: Arc<str>,
    pub stored: Stored,
}

pub(super) enum Stored {
    Tensor {
        dtype: Dtype,
        shape: Vec<u64>,
        chunks: Vec<StoredChunk>,
    },
    /// Any other value, saved by itself.
    Plain(Location),
}

pub(super) struct StoredChunk {
    pub region: Region,
    pub location: Location,
}

impl Metadata {
    pub fn read(store: &Arc<dyn Store>) -> Result<Self> {
        let mut records = Records::default();
        let pickle = pickle::read_condensed(store, &mut records)?;
        if records.is_full() {
            return Err(too_many_chunks());
        }
        if class_name(&pickle, pickle.root) != Some("Metadata") {
            return Err(Error::new(
                ErrorKind::NotACheckpoint,
                "this pickle is not one that torch.distributed.checkpoint wrote",
                "name the weights file, or the folder that holds it",
            ));
        }
        let mut reader = Reader {
            pickle: &pickle,
            records: &records,
            unclaimed: HashMap::default(),
            chunks_listed: 0,
        };
        reader.list_locations()?;
        Ok(Self {
            store: store.clone(),
            items: reader.items()?,
            fault: reader
                .unclaimed_data()
                .map(|fault| format!("{}: {fault}", store.name())),
        })
    }

    /// What to call it in a message.
    pub fn name(&self) -> &str {
        self.store.name()
    }

    /// The paths of the files that it names, as it spells them.
    pub fn files(&self) -> BTreeSet<&str> {
        self.locations().map(|location| &*location.file).collect()
    }

    /// Where each chunk and each plain item is stored.
    pub(super) fn locations(&self) -> impl Iterator<Item = &Location> {
        self.items.iter().flat_map(|item| {
            let (plain, chunks) = match &item.stored {
                Stored::Plain(location) => (Some(location), &[][..]),
                Stored::Tensor { chunks, .. } => (None, &chunks[..]),
            };
            chunks.iter().map(|chunk| &chunk.location).chain(plain)
        })
    }
}

struct Reader<'a> {
    pickle: &'a Pickle,
    records: &'a Records,
    /// What is stored, and is no item's yet.
    unclaimed: HashMap<&'a Key, &'a Location>,
    chunks_listed: usize,
}

impl<'a> Reader<'a> {
    fn list_locations(&mut self) -> Result<()> {
        for &[key, location] in self.table("storage_data")? {
            match (self.record(key), self.record(location)) {
                (Some(Record::Key(key)), Some(Record::Location(location))) => {
                    self.unclaimed.insert(key, location);
                }
                _ => return Err(unexpected("storage_data")),
            }
        }
        Ok(())
    }

    fn items(&mut self) -> Result<Vec<Item>> {
        let table = self.table("state_dict_metadata")?;
        tally::check_items(table.len())?;
        let mut items = Vec::new();
        let mut names = HashSet::default();
        for &[name, description] in table {
            let name = self.pickle.text(name);
            let name = name.ok_or_else(|| unexpected("state_dict_metadata"))?;
            tally::check_name(name)?;
            if !names.insert(name) {
                return Err(Error::invalid("it is listed twice").of_tensor(name));
            }
            let name = name.into();
            let stored = self.stored(&name, description);
            let stored = stored.map_err(|error| error.of_tensor(&name))?;
            items.push(Item { name, stored });
        }
        Ok(items)
    }

    fn stored(&mut self, name: &Arc<str>, description: Id) -> Result<Stored> {
        match class_name(self.pickle, description) {
            Some("TensorStorageMetadata") => self.tensor(name, description),
            Some("BytesStorageMetadata") => {
                let location = self.claim(name, None)?;
                let location = location.ok_or_else(|| Error::invalid("it is stored nowhere"))?;
                Ok(Stored::Plain(location))
            }
            _ => Err(unexpected("description")),
        }
    }

    fn tensor(&mut self, name: &Arc<str>, description: Id) -> Result<Stored> {
        let pickle = self.pickle;
        let attribute = |name| pickle.attribute(description, name);
        let dtype = attribute("properties").and_then(|properties| self.dtype(properties));
        let shape = attribute("size").and_then(|size| pickle.size(size));
        let listed = attribute("chunks").and_then(|chunks| pickle.list(chunks));
        let (Some(dtype), Some(shape), Some(listed)) = (dtype, shape, listed) else {
            return Err(unexpected("description"));
        };

        self.chunks_listed += listed.len();
        if self.chunks_listed > MAX_CHUNKS_LISTED {
            return Err(too_many_chunks());
        }
        let mut described = Vec::with_capacity(listed.len());
        for &chunk in listed {
            match self.record(chunk) {
                Some(Record::Chunk(chunk)) => described.push(chunk),
                _ => return Err(unexpected("list of chunks")),
            }
        }
        // Chunks with elements claim their data first, since an empty one may start at the same offsets.
        described.sort_by_key(|chunk| chunk.is_empty());
        let mut chunks = Vec::with_capacity(described.len());
        for chunk in described {
            let region = assembly::region_at(&chunk.offsets, &chunk.sizes)?;
            if let Some(location) = self.claim(name, Some(&chunk.offsets))? {
                chunks.push(StoredChunk { region, location });
            } else if !chunk.is_empty() {
                return Err(Error::invalid(format!(
                    "its chunk at {:?} is stored nowhere, or overlaps another",
                    chunk.offsets
                )));
            }
        }
        Ok(Stored::Tensor {
            dtype,
            shape,
            chunks,
        })
    }

    /// The state of a `TensorProperties` is a tuple that starts with the dtype. In early releases it
    /// is the usual dict.
    fn dtype(&self, properties: Id) -> Option<Dtype> {
        let pickle = self.pickle;
        let dtype = match pickle.list(pickle.call(properties)?.state?) {
            Some(state) => *state.first()?,
            None => pickle.attribute(properties, "dtype")?,
        };
        Some(dtype::of_global(pickle.global(dtype)?))
    }

    fn claim(&mut self, name: &Arc<str>, offsets: Option<&[u64]>) -> Result<Option<Location>> {
        let key = Key {
            name: name.clone(),
            offsets: offsets.map(Box::from),
        };
        match self.unclaimed.remove(&key) {
            Some(location) if location.is_transformed => Err(Error::new(
                ErrorKind::Unsupported,
                "it was saved through an extension, such as zstd compression",
                "load it, and save it again without one",
            )),
            location => Ok(location.cloned()),
        }
    }

    /// Data that is stored and never loaded is not compared, so it has to be named.
    fn unclaimed_data(&self) -> Option<String> {
        let name = self.unclaimed.keys().map(|key| &key.name).min()?;
        Some(format!(
            "it stores data for \"{name}\" that it lists as no chunk of a tensor"
        ))
    }

    fn table(&self, name: &str) -> Result<&'a [[Id; 2]]> {
        let table = self.pickle.attribute(self.pickle.root, name);
        let entries = table.and_then(|table| self.pickle.entries(table));
        entries.ok_or_else(|| unexpected(name))
    }

    fn record(&self, id: Id) -> Option<&'a Record> {
        self.records.get(self.pickle, id)
    }
}

fn too_many_chunks() -> Error {
    Error::limit("it is past the limit of about a million chunks")
}

fn unexpected(part: &str) -> Error {
    Error::invalid(format!("its {part} is not as torch writes it"))
}
