//! Flattens what a pickle holds: tensors get dotted names, and plain values become metadata.
//!
//! [`Walk::visit`] takes one value, and hands it to the file for its kind. All but the first call
//! `visit` in turn, for each value inside.
//!
//! | value                                      | file           | becomes                                |
//! |--------------------------------------------|----------------|----------------------------------------|
//! | a number, a text, or a list of them        | [`plain`]      | a metadata value                       |
//! | a tensor or a NumPy array                  | [`tensors`]    | a tensor                               |
//! | a tensor that is made of others            | [`composites`] | one tensor                             |
//! | a list, a dict or an `OrderedDict`         | [`containers`] | a part of its items' names             |
//! | an object of any other class               | [`objects`]    | its tensors, and a digest of the rest  |
//!
//! [`types`] adds what those names and texts leave out.

mod composites;
mod containers;
mod flat_weights;
mod objects;
mod plain;
mod tensors;
mod types;

use std::collections::btree_map::Entry;

use super::budget::Budget;
use super::ledger::Ledger;
use super::pickle::{Id, Pickle, Value};
use super::shards::LocalShards;
use super::storage::Storages;
use super::{array, composite, rebuild};
use crate::checkpoint::Contents;
use crate::checkpoint::format::LONE_TENSOR;
use crate::checkpoint::format::tally::{self, Tally};
use crate::error::{Error, Result};
use objects::ObjectDigest;

/// Containers are walked by recursion, and this bounds its stack.
const MAX_DEPTH: usize = 100;
const ORDERED_DICT: &str = "collections.OrderedDict";

/// Where a walk starts.
#[derive(Clone, Copy)]
pub(super) struct Root<'a> {
    pub id: Id,
    /// What all names start with. It may be empty.
    pub name: &'a str,
}

/// Adds the tensors and metadata of a pickle to `contents`. Returns the bytes of memory that its arrays
/// go on taking.
///
/// One rank's part of a tensor goes to `sharded` if that is given, and is else a composite tensor.
pub(super) fn flatten(
    pickle: &Pickle,
    storages: &Storages,
    root: Root,
    contents: &mut Contents,
    tally: &mut Tally,
    sharded: Option<&mut Vec<LocalShards>>,
) -> Result<usize> {
    contents.metadata_types.mark_complete();
    let mut walk = Walk {
        pickle,
        storages,
        contents,
        sharded,
        tally,
        ledger: Ledger::default(),
        budget: Budget::for_pickle(pickle),
        ancestors: Vec::new(),
        inside: Inside::Containers,
    };
    walk.visit(root.id, root.name)?;
    if root.id == pickle.root {
        walk.add_strays(root.name)?;
    }
    Ok(walk.budget.held_by_arrays)
}

struct Walk<'a> {
    pickle: &'a Pickle,
    storages: &'a Storages,
    /// What has been listed so far.
    contents: &'a mut Contents,
    sharded: Option<&'a mut Vec<LocalShards>>,
    /// Bounds how much is listed.
    tally: &'a mut Tally,
    /// Bounds the work of listing it.
    budget: Budget,
    /// The data that the listed tensors account for.
    ledger: Ledger,
    /// The values that lead to the current one, the root first.
    ancestors: Vec<Id>,
    inside: Inside,
}

/// What the current value is inside of. That decides what becomes of a plain value, and of a cycle.
enum Inside {
    /// Only containers, from the root down. A plain value is metadata, and a cycle is an error.
    Containers,
    /// The attributes of a tensor or a state dict. A plain value is metadata, and a cycle is cut.
    Attributes,
    /// An object, at any depth. A plain value goes into this digest, and a cycle is cut.
    Object(Box<ObjectDigest>),
}

impl Walk<'_> {
    /// Adds a value and all that it holds. The root's `name` may be empty.
    fn visit(&mut self, id: Id, name: &str) -> Result<()> {
        tally::check_name(name)?;
        self.budget.charge(name.len())?;
        if let Some(text) = self.plain_text(id)? {
            return self.add_plain(name, text, types::type_name(self.pickle.get(id)));
        }
        if let Some(text) = self.back_reference(id, name)? {
            return self.add_plain(name, text, "reference");
        }
        if self.ancestors.len() == MAX_DEPTH {
            return Err(Error::limit(format!(
                "the pickle is nested past the limit of {MAX_DEPTH} levels"
            )));
        }

        let tensors_before = self.contents.tensors.len();
        self.ancestors.push(id);
        self.visit_by_kind(id, name)?;
        self.ancestors.pop();
        if let Inside::Object(digest) = &mut self.inside
            && self.contents.tensors.len() == tensors_before
        {
            digest.note_tensorless(id);
        }
        Ok(())
    }

    fn visit_by_kind(&mut self, id: Id, name: &str) -> Result<()> {
        let pickle = self.pickle;
        let tensor_name = if name.is_empty() { LONE_TENSOR } else { name };
        if array::is_array(pickle, id) {
            return self.visit_array(id, tensor_name);
        }
        if let Some(rebuilt) =
            rebuild::tensor_of(pickle, id, tensor_name, self.storages, &mut self.budget)?
        {
            return self.visit_tensor(rebuilt, tensor_name);
        }
        if let Some(call) = rebuild::TorchCall::unwrapped(pickle, id)
            && composite::is_made_by(&call)
        {
            return self.visit_composite(id, &call, tensor_name);
        }
        self.add_container_type(id, name)?;
        match pickle.get(id) {
            Value::List(items) => self.visit_items(items, name),
            Value::Dict(entries) => self.visit_entries(entries, name),
            Value::Call(call) => {
                // An instance of any class may be a dict or a list as well.
                self.visit_entries(&call.entries, name)?;
                self.visit_items(&call.appended, name)?;
                match pickle.global(call.function) {
                    Some(ORDERED_DICT) => self.visit_ordered_dict(call, name),
                    _ => self.visit_object(call, name),
                }
            }
            _ => Ok(()),
        }
    }

    /// The text that stands for a value which was met before, and is not to be walked again.
    fn back_reference(&self, id: Id, name: &str) -> Result<Option<String>> {
        if let Some(distance) = self.ancestors.iter().rev().position(|&above| above == id) {
            // Objects point at their parents and at each other; plain data has no reason to.
            if matches!(self.inside, Inside::Containers) {
                let cause = format!("the pickle refers to itself at \"{name}\"");
                return Err(Error::invalid(cause));
            }
            return Ok(Some(format!("<cycle of {}>", distance + 1)));
        }
        if let Inside::Object(digest) = &self.inside
            && let Some(number) = digest.number_of_tensorless(id)
        {
            return Ok(Some(format!("<shared {number}>")));
        }
        Ok(None)
    }

    /// Visits what was set on a tensor or a state dict.
    fn visit_attributes(&mut self, state: Id, name: &str) -> Result<()> {
        // To have no attributes is not to hold an empty dict.
        if matches!(self.pickle.get(state), Value::Dict(entries) if entries.is_empty()) {
            return Ok(());
        }
        self.as_attributes(|walk| walk.visit(state, name))
    }

    fn as_attributes(&mut self, visit: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if !matches!(self.inside, Inside::Containers) {
            return visit(self);
        }
        self.inside = Inside::Attributes;
        visit(self)?;
        self.inside = Inside::Containers;
        Ok(())
    }

    /// Adds a plain value to the metadata or, inside an object, to that object's digest.
    fn add_plain(&mut self, name: &str, text: String, type_name: &str) -> Result<()> {
        match &mut self.inside {
            Inside::Containers | Inside::Attributes => self.add_metadata(name, text, type_name)?,
            Inside::Object(digest) => {
                digest.add_plain(name, &text);
                digest.add_type(name, type_name);
            }
        }
        Ok(())
    }

    fn add_metadata(&mut self, name: &str, text: String, type_name: &str) -> Result<()> {
        self.tally.count_metadata(name, &text)?;
        self.contents.metadata_types.record(name, type_name);
        match self.contents.metadata.entry(name.to_owned()) {
            Entry::Vacant(entry) => {
                entry.insert(text);
            }
            // `{"a.b": 1, "a": {"b": 2}}` has two values for one name.
            Entry::Occupied(mut entry) => {
                let values = entry.get_mut();
                values.push('\n');
                values.push_str(&text);
            }
        }
        Ok(())
    }
}

fn child_name(parent: &str, key: &str) -> String {
    if parent.is_empty() {
        key.to_owned()
    } else {
        format!("{parent}.{key}")
    }
}
