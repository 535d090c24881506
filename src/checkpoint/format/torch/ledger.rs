//! Checks the walk's work: all the data in a file belongs to a listed tensor, or is listed by itself.
//!
//! The walk knows where torch and NumPy put things. The ledger does not: it follows every reference, so
//! data in a place that the walk has never heard of fails the gate.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::array;
use super::budget::Budget;
use super::pickle::{Id, Pickle};
use super::storage::{self, StorageRef, Storages};
use super::unread::Unread;
use crate::checkpoint::format::tally;
use crate::error::Result;

const STRAY_KIND: &str = "block of data outside any tensor";

/// The values that listed tensors stand for.
#[derive(Default)]
pub(super) struct Ledger {
    entered: HashSet<Id>,
}

impl Ledger {
    /// Notes that a value, with all that it holds, is either compared or named as not compared.
    pub fn enter(&mut self, id: Id) {
        self.entered.insert(id);
    }

    /// The storages and arrays that no listed tensor accounts for.
    pub fn strays<'a>(
        &self,
        pickle: &'a Pickle,
        storages: &'a Storages,
        budget: &mut Budget,
    ) -> Result<BTreeMap<Stray<'a>, Unread>> {
        let mut strays = BTreeMap::new();
        for id in pickle.reachable_without(&self.entered) {
            if let Some(storage) = StorageRef::parse(pickle, id) {
                budget.charge(storage.class.len())?;
                let unread = Unread::of_storage(STRAY_KIND, &storage);
                strays.insert(Stray::Storage(storage.key), unread);
            } else if array::is_array(pickle, id) {
                let unread = array::unread(STRAY_KIND, pickle, id, budget)?;
                strays.insert(Stray::Value(id), unread);
            } else if storage::is_reference(pickle, id) {
                let unread = Unread::opaque(STRAY_KIND, pickle, id, budget)?;
                strays.insert(Stray::Value(id), unread);
            }
            // Each takes memory before it is listed.
            tally::check_items(strays.len())?;
        }

        let mut mentioned = HashSet::default();
        for id in pickle.reachable_without(&HashSet::default()) {
            if let Some(storage) = StorageRef::parse(pickle, id) {
                mentioned.insert(storage.key);
            }
        }
        for (key, extent) in storages.iter() {
            if !mentioned.contains(key) {
                let unread = Unread {
                    kind: STRAY_KIND,
                    dtype: "storage of bytes".to_owned(),
                    shape: vec![extent.range.end - extent.range.start],
                };
                strays.insert(Stray::Storage(key), unread);
            }
        }
        Ok(strays)
    }
}

/// Data that no listed tensor accounts for.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stray<'a> {
    /// The storage with this key.
    Storage(&'a str),
    /// An array, or a reference to something other than a storage.
    Value(Id),
}

impl Stray<'_> {
    pub fn name(&self) -> String {
        match self {
            Self::Storage(key) => format!("<storage {key}>"),
            Self::Value(id) => format!("<value {id}>"),
        }
    }
}
