//! What a reader finds in a file.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::catalog::{Dtype, Storage, TensorDescriptor};
use crate::error::Result;
use crate::store::Store;
use crate::view::{self, View};

/// What can be done with a tensor's data.
#[derive(Clone)]
pub(crate) enum Content {
    Values(View),
    /// Bytes of a dtype that we cannot decode. They can still be equal to others.
    Bytes(View),
    /// Data that we cannot interpret, and why.
    Unknown(Arc<str>),
}

#[derive(Clone)]
pub(crate) struct Tensor {
    pub descriptor: TensorDescriptor,
    pub content: Content,
    /// Its place in the order of the files and of their data.
    pub position: usize,
    /// Its name in the other side's naming, where its format has its own.
    pub alias: Option<Arc<str>>,
    /// Its values before an adapter was merged into it.
    pub unmerged: Option<View>,
}

impl Tensor {
    pub fn new(descriptor: TensorDescriptor, content: Content) -> Self {
        Self {
            descriptor,
            content,
            position: 0,
            alias: None,
            unmerged: None,
        }
    }

    /// A tensor that is one little-endian run of `store`.
    pub fn stored(
        name: &str,
        dtype: Dtype,
        shape: &[u64],
        storage: Storage,
        store: &Arc<dyn Store>,
    ) -> Result<Self> {
        let range = storage.offset..storage.offset.saturating_add(storage.length);
        let descriptor = TensorDescriptor::new(name, dtype, shape, storage)?;
        let content = match descriptor.dtype() {
            Dtype::Encoded(_) => Content::Bytes(view::stored(store.clone(), range, &Dtype::U8)),
            plain => Content::Values(view::stored(store.clone(), range, plain)),
        };
        Ok(Self::new(descriptor, content))
    }

    pub fn name(&self) -> &str {
        self.descriptor.name()
    }

    pub fn shape(&self) -> &[u64] {
        self.descriptor.shape()
    }

    pub fn dtype(&self) -> &Dtype {
        self.descriptor.dtype()
    }

    pub fn values(&self) -> Option<&View> {
        match &self.content {
            Content::Values(view) => Some(view),
            _ => None,
        }
    }
}

/// The tensors of one or more files, in the order of their data, and what else the files say.
#[derive(Default)]
pub(crate) struct Contents {
    pub tensors: Vec<Tensor>,
    pub metadata: BTreeMap<String, String>,
    /// The text of a folder's `config.json` and its like, by file name.
    pub configs: BTreeMap<String, String>,
    pub is_folder: bool,
    /// Set if it is GGUF, which has its own names and row order.
    pub gguf: Option<super::format::Split>,
    /// Why loaders would reject the checkpoint, or disagree on it.
    pub malformed: Vec<String>,
    /// What the user should know about how it was read.
    pub notes: Vec<String>,
    /// Every file that was read.
    pub stores: Vec<Arc<dyn Store>>,
}

impl Contents {
    /// Records bytes after the end of a file's data, which no loader reads.
    pub fn note_trailing(&mut self, store: &dyn Store, end: u64) {
        if store.len() > end {
            let count = crate::text::plural(store.len() - end, "byte");
            self.malformed.push(format!(
                "{}: {count} trailing after the last tensor",
                store.name()
            ));
        }
    }

    /// Adds another shard, or a component whose names and keys get `prefix`.
    pub fn absorb(&mut self, other: Self, prefix: &str) {
        self.tensors
            .extend(other.tensors.into_iter().map(|tensor| match prefix {
                "" => tensor,
                _ => Tensor {
                    descriptor: tensor.descriptor.with_prefix(prefix),
                    ..tensor
                },
            }));
        for (key, value) in other.metadata {
            // Where shards disagree on a key, it has all their values, a line each.
            let held = self
                .metadata
                .entry(format!("{prefix}{key}"))
                .or_insert_with(|| value.clone());
            if *held != value && !held.lines().any(|line| line == value) {
                *held += &format!("\n{value}");
            }
        }
        self.configs.extend(
            other
                .configs
                .into_iter()
                .map(|(file, text)| (format!("{prefix}{file}"), text)),
        );
        self.gguf = self.gguf.or(other.gguf);
        self.malformed.extend(other.malformed);
        self.notes.extend(other.notes);
        self.stores.extend(other.stores);
    }
}
