//! Checks the walk's work: all the data in a file belongs to a listed tensor, or is listed by itself.
//!
//! The walk knows where torch and NumPy put things. The ledger does not: it follows every reference, so
//! data in a place that the walk has never heard of fails the gate.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::array;
use super::pickle::{Id, Pickle};
use super::storage::{self, StorageRef, Storages};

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
    pub fn strays<'a>(&self, pickle: &'a Pickle, storages: &'a Storages) -> BTreeSet<Stray<'a>> {
        let mut strays = BTreeSet::new();
        for id in pickle.reachable_without(&self.entered) {
            if let Some(storage) = StorageRef::parse(pickle, id) {
                strays.insert(Stray::Storage(storage.key));
            } else if storage::is_reference(pickle, id) || array::is_array(pickle, id) {
                strays.insert(Stray::Value(id));
            }
        }

        let mut mentioned = HashSet::default();
        for id in pickle.reachable_without(&HashSet::default()) {
            if let Some(storage) = StorageRef::parse(pickle, id) {
                mentioned.insert(storage.key);
            }
        }
        for key in storages.keys() {
            if !mentioned.contains(key) {
                strays.insert(Stray::Storage(key));
            }
        }
        strays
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
