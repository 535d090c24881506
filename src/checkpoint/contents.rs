//! What a reader finds in a file.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use super::format::OnnxModel;
use super::metadata_types::MetadataTypes;
use super::replica::Replica;
use super::tensor::Tensor;
use crate::store::Store;
use crate::text::plural;

/// The tensors of one or more files, in the order of their data, and what else the files say.
#[derive(Default)]
pub(crate) struct Contents {
    pub tensors: Vec<Tensor>,
    pub metadata: BTreeMap<String, String>,
    pub metadata_types: MetadataTypes,
    /// The text of its own folder's `config.json`, by file name. It may say how it is quantized.
    pub configs: BTreeMap<String, String>,
    /// The configs, tokenizers and chat templates of its folders, by path.
    pub sidecars: BTreeMap<String, Arc<dyn Store>>,
    /// What a fingerprint keeps of the sidecars that it does not hold whole.
    pub sidecar_summaries: BTreeMap<String, String>,
    pub is_folder: bool,
    pub is_fingerprint: bool,
    /// Set if it is GGUF, which has its own names and row order.
    pub gguf: Option<Split>,
    /// The graph of each ONNX file, which tells what its tensors are.
    pub onnx: Vec<OnnxModel>,
    /// What an ONNX file has in the place of each weight that was named and turned back, by that name.
    pub as_exported: BTreeMap<String, Tensor>,
    /// Why loaders would reject the checkpoint, or disagree on it.
    pub malformed: Vec<String>,
    /// The copies that other ranks hold of its tensors. They are yet to be read.
    pub replicas: Vec<Replica>,
    /// What the user should know about how it was read.
    pub notes: Vec<String>,
    /// The notes on a folder's weight files that were not read.
    pub passed_over: Vec<String>,
    /// The labels of the weight files and shard indexes that were read from a folder.
    pub own_files: Vec<String>,
    /// Every file that was read.
    pub stores: Vec<Arc<dyn Store>>,
}

/// What a GGUF file says of the set of files that it is one of.
#[derive(Clone, Copy)]
pub(crate) struct Split {
    /// Which of them it is, counted from 0.
    pub index: Option<u64>,
    /// 1 for a model that is not split.
    pub files: u64,
    /// The number of tensors in all the files together.
    pub tensors: Option<u64>,
}

impl Split {
    /// That of a model in one file.
    pub const NONE: Self = Self {
        index: None,
        files: 1,
        tensors: None,
    };
}

impl Contents {
    /// Records bytes after the end of a file's data, which no loader reads.
    pub fn note_trailing(&mut self, store: &dyn Store, end: u64) {
        if store.len() > end {
            let count = plural(store.len() - end, "byte");
            let fault = format!("{}: {count} trailing after the last tensor", store.name());
            self.malformed.push(fault);
        }
    }

    /// Says that all the files which were read so far hold nothing but this checkpoint.
    pub fn own_every_file(&mut self) {
        self.own_files = self
            .stores
            .iter()
            .map(|store| store.name().to_owned())
            .collect();
    }

    /// Adds another shard, or a component whose names and keys get `prefix`.
    pub fn absorb(&mut self, mut other: Self, prefix: &str) {
        if !prefix.is_empty() {
            for tensor in &mut other.tensors {
                let name = format!("{prefix}{}", tensor.name());
                tensor.descriptor.set_name(&name);
            }
        }
        self.tensors.extend(other.tensors);
        for (key, value) in other.metadata {
            self.add_metadata(format!("{prefix}{key}"), value);
        }
        self.metadata_types.absorb(other.metadata_types, prefix);
        for (file, store) in other.sidecars {
            self.sidecars.insert(format!("{prefix}{file}"), store);
        }
        self.gguf = self.gguf.or(other.gguf);
        self.onnx.extend(other.onnx);
        self.malformed.extend(other.malformed);
        self.replicas.extend(other.replicas);
        self.notes.extend(other.notes);
        self.own_files.extend(other.own_files);
        self.stores.extend(other.stores);
    }

    /// Where shards disagree on a key, it has all their values, a line each.
    fn add_metadata(&mut self, key: String, value: String) {
        match self.metadata.entry(key) {
            Entry::Vacant(entry) => {
                entry.insert(value);
            }
            Entry::Occupied(mut entry) => {
                let held = entry.get_mut();
                if *held != value && !held.lines().any(|line| line == value) {
                    held.push('\n');
                    held.push_str(&value);
                }
            }
        }
    }
}
