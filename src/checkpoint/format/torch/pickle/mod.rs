//! Reads a pickle as data. Nothing is imported and nothing is called: a call is recorded as a value.
//!
//! Values live in one list and refer to each other by number, so no nesting, however deep or
//! circular, takes any stack here.

mod input;
mod machine;
pub(crate) mod opcode;

use crate::catalog::MAX_RANK;
pub(super) use machine::read;

/// A value's index in its pickle.
pub(super) type Id = u32;

#[derive(Debug)]
pub(super) enum Value {
    None,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(Box<str>),
    /// Also an integer too long for `Int`.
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
}

impl Pickle {
    /// Every value, whether or not the root leads to it.
    pub fn ids(&self) -> impl Iterator<Item = Id> {
        0..self.values.len() as Id
    }

    pub fn get(&self, id: Id) -> &Value {
        &self.values[id as usize]
    }

    pub fn is_true(&self, id: Id) -> bool {
        matches!(self.get(id), Value::Bool(true))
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

    pub fn list(&self, id: Id) -> Option<&[Id]> {
        match self.get(id) {
            Value::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn global(&self, id: Id) -> Option<&str> {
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

    pub fn first_argument(&self, call: &Call) -> Option<Id> {
        self.list(call.arguments)?.first().copied()
    }

    /// A shape, or strides. A list that is too long is cut, but still fails the limit on rank.
    pub fn dimensions(&self, id: Id) -> Option<Vec<u64>> {
        let items = self.list(id)?.iter().take(MAX_RANK + 1);
        items.map(|&item| self.unsigned(item)).collect()
    }
}
