//! Storages: the flat runs of elements that lie outside the pickle, and that tensors are views of.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::dtype::{self, StorageClass};
use super::pickle::{Id, Pickle, Value};
use crate::catalog::Dtype;
use crate::error::{Error, Result};
use crate::store::Store;

/// A key is a number. A longer one would be hashed and copied for each tensor that names it.
const MAX_KEY_BYTES: usize = 256;

/// A storage, as a persistent id names it.
pub(super) struct StorageRef<'a> {
    pub key: &'a str,
    /// A global such as `torch.FloatStorage`.
    pub class: &'a str,
    /// `None` if its class does not say how to decode it.
    pub dtype: Option<Dtype>,
    pub elements: u64,
    pub bytes: u64,
}

impl<'a> StorageRef<'a> {
    /// `None` if the value is anything else.
    pub fn parse(pickle: &'a Pickle, id: Id) -> Option<Self> {
        let &Value::Persistent(tuple) = pickle.get(id) else {
            return None;
        };
        let &[_tag, class, key, _device, count, ref view @ ..] = pickle.list(tuple)? else {
            return None;
        };
        // Before 0.4 a storage could be a view of another; those are not read.
        if !view.iter().all(|&field| pickle.is_none(field)) {
            return None;
        }
        let class = pickle.global(class)?;
        let StorageClass {
            dtype,
            element_size,
        } = dtype::storage_class(class)?;
        let elements = pickle.unsigned(count)?;
        let bytes = elements.checked_mul(element_size)?;
        let key = pickle.text(key)?;
        if key.len() > MAX_KEY_BYTES {
            return None;
        }
        Some(Self {
            key,
            class,
            dtype,
            elements,
            bytes,
        })
    }

    /// Our name for the type of its elements, or else its class's, such as `QInt8`.
    pub fn dtype_name(&self) -> &str {
        if let Some(dtype) = &self.dtype {
            return dtype.name();
        }
        let class = self.class.strip_prefix("torch.").unwrap_or(self.class);
        class.strip_suffix("Storage").unwrap_or(class)
    }
}

/// Whether a value stands for data outside the pickle, be that a storage or anything else.
pub(super) fn is_reference(pickle: &Pickle, id: Id) -> bool {
    matches!(pickle.get(id), Value::Persistent(_)) && pickle.global(id).is_none()
}

/// A run of bytes in a store.
pub(super) struct Extent {
    pub store: Arc<dyn Store>,
    pub range: Range<u64>,
}

/// Where the bytes of each storage are.
#[derive(Default)]
pub(super) struct Storages {
    by_key: HashMap<String, Extent>,
    pub big_endian: bool,
}

impl Storages {
    pub fn insert(&mut self, key: &str, store: Arc<dyn Store>, range: Range<u64>) {
        self.by_key.insert(key.to_owned(), Extent { store, range });
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Extent)> {
        self.by_key
            .iter()
            .map(|(key, extent)| (key.as_str(), extent))
    }

    /// The bytes of a storage: no more than the pickle says, and no more than the file gives it.
    pub fn find(&self, storage: &StorageRef) -> Result<Extent> {
        let Some(Extent { store, range }) = self.by_key.get(storage.key) else {
            let cause = format!("its storage \"{}\" is missing", storage.key);
            return Err(Error::invalid(cause));
        };
        let stated_end = range.start.saturating_add(storage.bytes);
        store.require(stated_end)?;
        Ok(Extent {
            store: store.clone(),
            range: range.start..range.end.min(stated_end),
        })
    }
}
