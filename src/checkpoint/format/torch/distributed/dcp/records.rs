//! The three objects that `.metadata` has for every chunk. There may be a million chunks, so each
//! object is condensed as soon as the pickle has built it.

use std::sync::Arc;

use foldhash::HashSet;

use crate::checkpoint::format::torch::pickle::{Condenser, Id, Pickle};

/// Their classes have moved between this package's modules, and kept their names.
const PACKAGE: &str = "torch.distributed.";

/// Enough for a million chunks. Objects past this are not condensed, and so are refused.
const MAX_HELD_BYTES: usize = 400 << 20;
/// No real name of a tensor or a file is longer. This bounds the work on one that is named often.
const MAX_TEXT_BYTES: usize = 4 << 10;

pub(super) enum Record {
    Chunk(Chunk),
    Key(Key),
    Location(Location),
}

/// A `ChunkStorageMetadata`: a box of a tensor, in elements.
pub(super) struct Chunk {
    pub offsets: Box<[u64]>,
    pub sizes: Box<[u64]>,
}

impl Chunk {
    pub fn is_empty(&self) -> bool {
        self.sizes.contains(&0)
    }
}

/// A `MetadataIndex`, by which a chunk or a plain item is looked up.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub name: Arc<str>,
    /// `None` for a plain item.
    pub offsets: Option<Box<[u64]>>,
}

/// A `_StorageInfo`: the bytes of a file that hold a chunk or a plain item.
#[derive(Clone)]
pub(super) struct Location {
    pub file: Arc<str>,
    pub offset: u64,
    pub length: u64,
    /// Whether the bytes went through an extension, such as compression.
    pub is_transformed: bool,
}

#[derive(Default)]
pub(super) struct Records {
    records: Vec<Record>,
    /// One copy of each name.
    texts: HashSet<Arc<str>>,
    held_bytes: usize,
}

/// The class of an object of `torch.distributed`, without its module.
pub(super) fn class_name(pickle: &Pickle, object: Id) -> Option<&str> {
    pickle
        .class(object)?
        .strip_prefix(PACKAGE)?
        .rsplit('.')
        .next()
}

impl Condenser for Records {
    fn condense(&mut self, pickle: &Pickle, object: Id) -> Option<u32> {
        if self.is_full() {
            return None;
        }
        let record = match class_name(pickle, object)? {
            "ChunkStorageMetadata" => Record::Chunk(self.chunk(pickle, object)?),
            "MetadataIndex" => Record::Key(self.key(pickle, object)?),
            "_StorageInfo" => Record::Location(self.location(pickle, object)?),
            _ => return None,
        };
        self.held_bytes += size_of::<Record>();
        self.records.push(record);
        Some(self.records.len() as u32 - 1)
    }
}

impl Records {
    pub fn get(&self, pickle: &Pickle, id: Id) -> Option<&Record> {
        self.records.get(pickle.condensed(id)? as usize)
    }

    pub fn is_full(&self) -> bool {
        self.held_bytes > MAX_HELD_BYTES
    }

    fn chunk(&mut self, pickle: &Pickle, object: Id) -> Option<Chunk> {
        Some(Chunk {
            offsets: self.numbers(pickle, pickle.attribute(object, "offsets")?)?,
            sizes: self.numbers(pickle, pickle.attribute(object, "sizes")?)?,
        })
    }

    fn key(&mut self, pickle: &Pickle, object: Id) -> Option<Key> {
        let offsets = match pickle.attribute(object, "offset") {
            Some(offsets) if !pickle.is_none(offsets) => Some(self.numbers(pickle, offsets)?),
            _ => None,
        };
        let name = self.text(pickle, pickle.attribute(object, "fqn")?)?;
        Some(Key { name, offsets })
    }

    fn location(&mut self, pickle: &Pickle, object: Id) -> Option<Location> {
        let is_transformed = match pickle.attribute(object, "transform_descriptors") {
            Some(transforms) if !pickle.is_none(transforms) => !pickle.list(transforms)?.is_empty(),
            _ => false,
        };
        Some(Location {
            file: self.text(pickle, pickle.attribute(object, "relative_path")?)?,
            offset: pickle.unsigned(pickle.attribute(object, "offset")?)?,
            length: pickle.unsigned(pickle.attribute(object, "length")?)?,
            is_transformed,
        })
    }

    fn numbers(&mut self, pickle: &Pickle, id: Id) -> Option<Box<[u64]>> {
        let numbers = pickle.size(id)?;
        self.held_bytes += size_of_val(&numbers[..]);
        Some(numbers.into())
    }

    fn text(&mut self, pickle: &Pickle, id: Id) -> Option<Arc<str>> {
        let text = pickle.text(id)?;
        if text.len() > MAX_TEXT_BYTES {
            return None;
        }
        if !self.texts.contains(text) {
            self.held_bytes += text.len();
            self.texts.insert(text.into());
        }
        self.texts.get(text).cloned()
    }
}
