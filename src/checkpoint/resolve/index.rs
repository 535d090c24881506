//! A shard index, such as `model.safetensors.index.json`, and the shards that it ties together.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::Deserialize;

use super::dir::{Dir, confined_path};
use super::{file_names, numbering};
use crate::checkpoint::format::sniff;
use crate::checkpoint::{Contents, Tensor};
use crate::error::{Error, ErrorKind, Result};
use crate::store::Store;
use crate::text::json::Entries;
use crate::text::some_of;

/// How many tensors a fault names before it counts the rest.
const MAX_TENSORS_NAMED: usize = 3;

/// Says which file holds which tensor.
pub(super) struct Index {
    store: Arc<dyn Store>,
    weight_map: Vec<Entry>,
    /// The files of the weight map, sorted, each once.
    files: Vec<String>,
}

struct Entry {
    tensor: String,
    file: String,
}

impl Index {
    pub fn parse(store: Arc<dyn Store>) -> Result<Self> {
        // An LFS pointer or a web page gets its own message, and not one about JSON.
        sniff::format(store.as_ref())?;
        let text = store.text()?;
        let weight_map =
            parse_weight_map(&text, store.len()).map_err(|error| error.in_file(store.name()))?;
        let files: BTreeSet<&String> = weight_map.iter().map(|entry| &entry.file).collect();
        let files = files.into_iter().cloned().collect();
        Ok(Self {
            store,
            weight_map,
            files,
        })
    }

    pub fn files(&self) -> &[String] {
        &self.files
    }

    /// Reads the shards as one checkpoint. Of a name that is in two, the index's copy counts.
    pub fn read_shards(self, dir: Dir) -> Result<Contents> {
        let index_name = self.store.name();
        let shards = dir.read_files(&self.files, &format!("{index_name} names it"))?;

        let mut audit = Audit::new(&self.weight_map);
        let mut whole = Contents::default();
        for (file, mut shard) in self.files.iter().zip(shards) {
            shard.tensors.retain(|tensor| audit.admit(tensor, file));
            whole.absorb(shard, "");
        }
        audit
            .check_all_found()
            .map_err(|error| error.in_file(index_name))?;
        let mut faults = audit.faults();
        if let Some(gap) = numbering::first_gap(&self.files) {
            faults.push(format!(
                "its numbered shards have a gap: it does not name {gap}"
            ));
        }
        // Some loaders try the single file first, and others the index.
        let is_single_file = |file: &&String| file_names::loader_of(file).is_some();
        if self.files.len() > 1
            && let Some(file) = self.files.iter().find(is_single_file)
        {
            faults.push(format!(
                "it names {file} and other files, and transformers reads that one alone"
            ));
        }
        for fault in faults {
            whole.malformed.push(format!("{index_name}: {fault}"));
        }
        whole.own_files.push(index_name.to_owned());
        whole.stores.push(self.store.clone());
        Ok(whole)
    }
}

fn parse_weight_map(text: &str, file_len: u64) -> Result<Vec<Entry>> {
    #[derive(Deserialize)]
    struct File {
        weight_map: Option<Entries<String>>,
    }

    let file: File = serde_json::from_str(text).map_err(|error| bad_json(&error, file_len))?;
    let Some(Entries(entries)) = file.weight_map else {
        return Err(Error::new(
            ErrorKind::NotACheckpoint,
            "this is JSON without a \"weight_map\", so no shard index",
            "give the model's folder, its weights file or its .index.json",
        ));
    };
    entries
        .into_iter()
        .map(|(tensor, path)| Entry::new(tensor, &path))
        .collect()
}

fn bad_json(error: &serde_json::Error, file_len: u64) -> Error {
    if error.is_eof() {
        Error::cut_short(format!(
            "truncated: the index ends early, after {file_len} bytes"
        ))
    } else {
        Error::invalid(format!("bad index: {error}"))
    }
}

impl Entry {
    fn new(tensor: String, path: &str) -> Result<Self> {
        let Some(file) = confined_path(path) else {
            let cause = format!("the index puts it in \"{path}\", outside its folder");
            return Err(Error::invalid(cause).of_tensor(&tensor));
        };
        Ok(Self { tensor, file })
    }
}

/// Holds the tensors that the shards have against those that the index lists.
struct Audit<'a> {
    weight_map: &'a [Entry],
    file_of: HashMap<&'a str, &'a str>,
    admitted: HashSet<Arc<str>>,
    /// The tensors that are left out, because another copy counts.
    copies: Vec<String>,
    /// The tensors that count, though the index does not list them.
    unlisted: Vec<String>,
}

impl<'a> Audit<'a> {
    fn new(weight_map: &'a [Entry]) -> Self {
        let file_of = weight_map
            .iter()
            .map(|entry| (entry.tensor.as_str(), entry.file.as_str()))
            .collect();
        Self {
            weight_map,
            file_of,
            admitted: HashSet::default(),
            copies: Vec::new(),
            unlisted: Vec::new(),
        }
    }

    /// Records that `file` holds `tensor`, and returns whether that copy counts.
    fn admit(&mut self, tensor: &Tensor, file: &str) -> bool {
        let description = || format!("\"{}\" in {file}", tensor.name());
        let listed_file = self.file_of.get(tensor.name());
        let belongs_elsewhere = listed_file.is_some_and(|&listed| listed != file);
        if belongs_elsewhere {
            self.copies.push(description());
            return false;
        }
        let is_first = self.admitted.insert(tensor.descriptor.shared_name());
        if !is_first {
            self.copies.push(description());
        } else if listed_file.is_none() {
            self.unlisted.push(description());
        }
        is_first
    }

    /// Fails if a tensor was not in the file that the index gives for it.
    fn check_all_found(&self) -> Result<()> {
        for Entry { tensor, file } in self.weight_map {
            if !self.admitted.contains(tensor.as_str()) {
                let error = Error::new(
                    ErrorKind::Invalid,
                    format!("the index puts it in {file}, which does not hold it"),
                    "the index and the shards come from different saves; save or download them again",
                );
                return Err(error.of_tensor(tensor));
            }
        }
        Ok(())
    }

    /// What loaders would disagree on.
    fn faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        if !self.copies.is_empty() {
            let copies = some_of(&self.copies, MAX_TENSORS_NAMED);
            faults.push(format!(
                "a name is in two shards, and the index's copy was compared, not {copies}"
            ));
        }
        if !self.unlisted.is_empty() {
            let unlisted = some_of(&self.unlisted, MAX_TENSORS_NAMED);
            faults.push(format!("the index does not list {unlisted}"));
        }
        faults
    }
}
