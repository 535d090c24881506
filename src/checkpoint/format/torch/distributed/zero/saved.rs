//! One of DeepSpeed's files, in which we look for what we know, and pass over the rest.

use std::sync::Arc;

use crate::checkpoint::format::tally::{self, Tally};
use crate::checkpoint::format::torch::archive::{self, Opened};
use crate::checkpoint::format::torch::pickle::{Id, Pickle};
use crate::checkpoint::format::torch::rebuild;
use crate::checkpoint::format::torch::walk::{self, Root};
use crate::checkpoint::{Contents, Tensor};
use crate::error::{Error, Result};
use crate::store::Store;

pub(super) struct Saved {
    opened: Opened,
    /// Bounds what is listed from it.
    tally: Tally,
}

impl Saved {
    pub fn open(store: &Arc<dyn Store>) -> Result<Self> {
        Ok(Self {
            opened: archive::open(store)?,
            tally: Tally::default(),
        })
    }

    pub fn pickle(&self) -> &Pickle {
        &self.opened.pickle
    }

    /// Why torch would reject the file.
    pub fn faults(&self) -> Vec<String> {
        self.opened.faults.clone()
    }

    /// An entry of the outermost dict.
    pub fn item(&self, key: &str) -> Option<Id> {
        self.pickle().item(self.pickle().root, key)
    }

    pub fn list(&self, id: Id, key: &str) -> Result<Vec<Id>> {
        let items = self.pickle().list(id).ok_or_else(|| unexpected(key))?;
        tally::check_items(items.len())?;
        Ok(items.to_vec())
    }

    /// The name of a tensor, in the value of `key`.
    pub fn name(&mut self, id: Id, key: &str) -> Result<String> {
        let name = self.opened.pickle.text(id).ok_or_else(|| unexpected(key))?;
        tally::check_name(name)?;
        self.tally.count_record(name, &[])?;
        Ok(name.to_owned())
    }

    /// The entries of a dict by name, which is the value of `key`, or a part of that.
    pub fn named(&mut self, dict: Id, key: &str) -> Result<Vec<Named>> {
        let entries = self.pickle().entries(dict).ok_or_else(|| unexpected(key))?;
        tally::check_items(entries.len())?;
        let entries = entries.to_vec();
        let mut named = Vec::new();
        for [name, value] in entries {
            let name = self.name(name, key)?;
            named.push(Named { name, value });
        }
        Ok(named)
    }

    /// As [`Self::named`], for an entry of the outermost dict that may be absent.
    pub fn named_in(&mut self, key: &str) -> Result<Vec<Named>> {
        match self.item(key) {
            Some(dict) => self.named(dict, key),
            None => Ok(Vec::new()),
        }
    }

    pub fn tensor(&self, id: Id, name: &str) -> Result<Tensor> {
        let dense = rebuild::dense_part(self.pickle(), id).ok_or_else(|| unexpected(name))?;
        let tensor = dense.into_tensor(name, &self.opened.storages);
        tensor.map_err(|error| error.of_tensor(name))
    }

    /// The tensors and plain values in a part of the file.
    pub fn flatten(&self, id: Id) -> Result<Contents> {
        let Opened {
            pickle, storages, ..
        } = &self.opened;
        let mut contents = Contents::default();
        let root = Root { id, name: "" };
        let tally = &mut Tally::default();
        walk::flatten(pickle, storages, root, &mut contents, tally, None)?;
        Ok(contents)
    }
}

pub(super) struct Named {
    pub name: String,
    pub value: Id,
}

pub(super) fn unexpected(key: &str) -> Error {
    Error::invalid(format!(
        "its {key} is missing, or not as DeepSpeed writes it"
    ))
}
