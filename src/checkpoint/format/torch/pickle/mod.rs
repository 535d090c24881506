//! Reads a pickle as data. Nothing is imported and nothing is called: a call is recorded as a value.
//!
//! Values live in one list and refer to each other by number, so no nesting, however deep or
//! circular, takes any stack here.

mod condense;
mod input;
mod machine;
mod memory;
mod objects;
pub(crate) mod opcode;
mod recalls;

use foldhash::HashSet;

use crate::catalog::MAX_RANK;
pub(super) use condense::{Condenser, read_condensed};
pub(super) use machine::read;
pub(super) use memory::check_held;

/// A value's index in its pickle.
pub(super) type Id = u32;

#[derive(Debug)]
pub(super) enum Value {
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(Box<str>),
    /// Also an integer too long for `Int`, and text that is not UTF-8.
    Bytes(Box<[u8]>),
    /// A list, tuple or set.
    List(Vec<Id>),
    /// Keys and values in turn; see [`pairs`].
    Dict(Vec<Id>),
    /// `module.name`.
    Global(Box<str>),
    Call(Box<Call>),
    /// A reference to data outside the pickle.
    Persistent(Id),
    /// An object that a [`Condenser`] has kept under this number.
    Condensed(u32),
}

/// What calling `function` would return, and what the pickle would then put into that.
#[derive(Debug)]
pub(super) struct Call {
    pub function: Id,
    pub arguments: Id,
    /// What `__setstate__` would be given.
    pub state: Option<Id>,
    /// The items that would be appended, as to a list.
    pub appended: Vec<Id>,
    /// The keys and values that would be set, as in a dict.
    pub entries: Vec<Id>,
}

impl Call {
    /// Whether anything is appended to what it returns, or set in that.
    pub fn has_items(&self) -> bool {
        !self.appended.is_empty() || !self.entries.is_empty()
    }
}

/// The entries of a dict, each as `[key, value]`.
pub(super) fn pairs(keys_and_values: &[Id]) -> &[[Id; 2]] {
    keys_and_values.as_chunks().0
}

/// All the values of one pickle. A method that names a type returns `None` for a value of any other.
pub(super) struct Pickle {
    values: Vec<Value>,
    /// The value that was pickled.
    pub root: Id,
    /// The bytes that it took.
    pub len: u64,
    /// The memory that its values take, with what was held when it was read.
    pub held_bytes: usize,
}

impl Pickle {
    /// Every value, whether or not the root leads to it.
    pub fn ids(&self) -> impl Iterator<Item = Id> {
        0..self.values.len() as Id
    }

    pub fn get(&self, id: Id) -> &Value {
        &self.values[id as usize]
    }

    /// Every value that the root leads to, by a way that passes none of the `excluded`.
    pub fn reachable_without(&self, excluded: &HashSet<Id>) -> Vec<Id> {
        let mut is_seen = vec![false; self.values.len()];
        for &id in excluded {
            is_seen[id as usize] = true;
        }
        let mut found = Vec::new();
        let mut add = |found: &mut Vec<Id>, ids: &[Id]| {
            for &id in ids {
                if !is_seen[id as usize] {
                    is_seen[id as usize] = true;
                    found.push(id);
                }
            }
        };
        add(&mut found, &[self.root]);
        let mut next = 0;
        while let Some(&id) = found.get(next) {
            next += 1;
            match self.get(id) {
                Value::List(ids) | Value::Dict(ids) => add(&mut found, ids),
                Value::Persistent(id) => add(&mut found, &[*id]),
                Value::Call(call) => {
                    // Taken apart in full, so that a new field cannot be forgotten here.
                    let Call {
                        function,
                        arguments,
                        state,
                        appended,
                        entries,
                    } = call.as_ref();
                    add(&mut found, &[*function, *arguments]);
                    add(&mut found, state.as_slice());
                    add(&mut found, appended);
                    add(&mut found, entries);
                }
                Value::None
                | Value::Bool(_)
                | Value::Int(_)
                | Value::Float(_)
                | Value::Text(_)
                | Value::Bytes(_)
                | Value::Global(_)
                | Value::Condensed(_) => {}
            }
        }
        found
    }

    pub fn is_none(&self, id: Id) -> bool {
        matches!(self.get(id), Value::None)
    }

    /// A bool, or an integer in its place: before protocol 2 the two are written alike.
    pub fn truth(&self, id: Id) -> Option<bool> {
        match self.get(id) {
            Value::Bool(truth) => Some(*truth),
            Value::Int(number) => Some(*number != 0),
            _ => None,
        }
    }

    pub fn unsigned(&self, id: Id) -> Option<u64> {
        match self.get(id) {
            Value::Int(number) => u64::try_from(*number).ok(),
            _ => None,
        }
    }

    pub fn text(&self, id: Id) -> Option<&str> {
        match self.get(id) {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Bytes, or a `str` of Python 2, which may be either text or bytes.
    pub fn bytes(&self, id: Id) -> Option<&[u8]> {
        match self.get(id) {
            Value::Bytes(bytes) => Some(bytes),
            Value::Text(text) => Some(text.as_bytes()),
            _ => None,
        }
    }

    pub fn list(&self, id: Id) -> Option<&[Id]> {
        match self.get(id) {
            Value::List(items) => Some(items),
            _ => None,
        }
    }

    /// The name of a class or a function.
    pub fn global(&self, mut id: Id) -> Option<&str> {
        // torch's legacy format puts a module's class in a persistent id, beside its source code.
        if let &Value::Persistent(tuple) = self.get(id)
            && let Some(&[tag, class, _file, _source]) = self.list(tuple)
            && self.text(tag) == Some("module")
        {
            id = class;
        }
        match self.get(id) {
            Value::Global(name) => Some(name),
            _ => None,
        }
    }

    pub fn call(&self, id: Id) -> Option<&Call> {
        match self.get(id) {
            Value::Call(call) => Some(call),
            _ => None,
        }
    }

    pub fn condensed(&self, id: Id) -> Option<u32> {
        match self.get(id) {
            Value::Condensed(number) => Some(*number),
            _ => None,
        }
    }

    pub fn first_argument(&self, call: &Call) -> Option<Id> {
        self.list(call.arguments)?.first().copied()
    }

    /// A shape, or strides. A list that is too long is cut, but still fails the limit on rank.
    pub fn dimensions(&self, id: Id) -> Option<Vec<u64>> {
        let items = self.list(id)?.iter().take(MAX_RANK + 1);
        items.map(|&item| self.unsigned(item)).collect()
    }
}
