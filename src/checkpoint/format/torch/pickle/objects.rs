//! Looks into the dicts and objects of a pickle, for readers that know their classes.

use super::{Id, Pickle, Value, pairs};

const ORDERED_DICT: &str = "collections.OrderedDict";
const SIZE: &str = "torch.Size";
/// Far more than real ones have. It bounds the work on an object that a pickle names many times.
const MAX_ATTRIBUTES: usize = 64;

/// The attributes of an object, each as `[key, value]`.
pub(in crate::checkpoint::format::torch) struct Attributes<'a> {
    /// Those in its `__dict__`.
    pub own: &'a [[Id; 2]],
    /// Those in its `__slots__`, which Python sets last.
    pub slots: &'a [[Id; 2]],
}

impl Pickle {
    /// The class of an object, with its module.
    pub fn class(&self, object: Id) -> Option<&str> {
        self.global(self.call(object)?.function)
    }

    /// An attribute of an object. Of two with one name, Python keeps the last.
    pub fn attribute(&self, object: Id, name: &str) -> Option<Id> {
        let Attributes { own, slots } = self.attributes(self.call(object)?.state?)?;
        self.value_for(slots, name).or(self.value_for(own, name))
    }

    /// An object's state is a dict or, if its class has slots, a pair of which either may be `None`.
    pub fn attributes(&self, state: Id) -> Option<Attributes<'_>> {
        let entries = |dict: Id| match self.get(dict) {
            Value::Dict(ids) if ids.len() / 2 <= MAX_ATTRIBUTES => Some(pairs(ids)),
            Value::None => Some(&[][..]),
            _ => None,
        };
        match self.list(state) {
            Some(&[own, slots]) => Some(Attributes {
                own: entries(own)?,
                slots: entries(slots)?,
            }),
            _ => Some(Attributes {
                own: entries(state)?,
                slots: &[],
            }),
        }
    }

    /// The entries of a dict or an `OrderedDict`, each as `[key, value]`.
    pub fn entries(&self, dict: Id) -> Option<&[[Id; 2]]> {
        match self.get(dict) {
            Value::Dict(ids) => Some(pairs(ids)),
            Value::Call(call)
                if self.class(dict) == Some(ORDERED_DICT)
                    && self.first_argument(call).is_none() =>
            {
                Some(pairs(&call.entries))
            }
            _ => None,
        }
    }

    /// What a dict has under a key. `None` stands for no value, as it does to the dict's readers.
    pub fn item(&self, dict: Id, key: &str) -> Option<Id> {
        let value = self.value_for(self.entries(dict)?, key)?;
        (!self.is_none(value)).then_some(value)
    }

    /// A `torch.Size`, or a plain list of numbers.
    pub fn size(&self, id: Id) -> Option<Vec<u64>> {
        match self.call(id) {
            Some(call) if self.class(id) == Some(SIZE) => {
                self.dimensions(self.first_argument(call)?)
            }
            _ => self.dimensions(id),
        }
    }

    fn value_for(&self, entries: &[[Id; 2]], name: &str) -> Option<Id> {
        let &[_, value] = entries
            .iter()
            .rfind(|&&[key, _]| self.text(key) == Some(name))?;
        Some(value)
    }
}
