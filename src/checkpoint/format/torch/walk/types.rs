//! The types that names and texts do not show: that of a plain value, and that of some containers.
//!
//! A dict with entries, whose keys are all text, has none. It is what a dotted name stands for.

use std::collections::BTreeSet;

use twox_hash::XxHash3_128;

use super::{Inside, ORDERED_DICT, Walk};
use crate::checkpoint::format::torch::pickle::{self, Id, Value};
use crate::error::Result;

/// The key of the outermost container, which has no name.
const ROOT_KEY: &str = "<root>";

/// Python's name for the type of a value. A tuple and a set count as lists.
pub(super) fn type_name(value: &Value) -> &'static str {
    match value {
        Value::None => "NoneType",
        Value::Bool(_) => "bool",
        Value::Int(_) => "int",
        Value::Float(_) => "float",
        Value::Text(_) => "str",
        Value::Bytes(_) => "bytes",
        Value::List(_) => "list",
        Value::Dict(_) => "dict",
        Value::Global(_) | Value::Persistent(_) => "global",
        Value::Call(_) | Value::Condensed(_) => "object",
    }
}

impl Walk<'_> {
    pub(super) fn add_container_type(&mut self, id: Id, name: &str) -> Result<()> {
        let pickle = self.pickle;
        let container_type = match pickle.get(id) {
            list @ Value::List(_) => Some(type_name(list).to_owned()),
            Value::Dict(entries) => self.dict_type(entries)?,
            Value::Call(call) if pickle.global(call.function) == Some(ORDERED_DICT) => {
                let mut entries = call.entries.clone();
                // Python 2 passed the items as a list of pairs.
                let pairs = pickle.first_argument(call).and_then(|id| pickle.list(id));
                for &pair in pairs.unwrap_or_default() {
                    entries.extend(pickle.list(pair).unwrap_or_default().iter().take(2));
                }
                self.dict_type(&entries)?
            }
            Value::Call(call) if !call.entries.is_empty() => self.dict_type(&call.entries)?,
            _ => None,
        };
        match container_type {
            Some(container_type) => self.add_type_alone(name, &container_type),
            None => Ok(()),
        }
    }

    /// Adds the type of a value that has no text.
    pub(super) fn add_type_alone(&mut self, name: &str, type_name: &str) -> Result<()> {
        if let Inside::Object(digest) = &mut self.inside {
            digest.add_type(name, type_name);
            return Ok(());
        }
        let key = if name.is_empty() { ROOT_KEY } else { name };
        self.tally.count_metadata(key, type_name)?;
        self.contents.metadata_types.record(key, type_name);
        Ok(())
    }

    fn dict_type(&mut self, keys_and_values: &[Id]) -> Result<Option<String>> {
        let entries = pickle::pairs(keys_and_values);
        let mut key_types = BTreeSet::new();
        for &[key, _] in entries {
            key_types.insert(type_name(self.pickle.get(key)));
        }
        let dict_type = match Vec::from_iter(key_types)[..] {
            [] => "empty dict".to_owned(),
            ["str"] => return Ok(None),
            [key_type] => format!("dict with {key_type} keys"),
            _ => format!("dict with mixed keys, {:032x}", self.hash_keys(entries)?),
        };
        Ok(Some(dict_type))
    }

    /// A hash of which key has which type, in any order.
    fn hash_keys(&mut self, entries: &[[Id; 2]]) -> Result<u128> {
        let mut sum = 0u128;
        for &[key, _] in entries {
            let spelling = self.budget.spell(self.pickle, key)?.unwrap_or_default();
            sum = sum.wrapping_add(XxHash3_128::oneshot(spelling.as_bytes()));
        }
        Ok(sum)
    }
}
