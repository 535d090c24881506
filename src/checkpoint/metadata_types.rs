//! What the text of a metadata value does not say: `False` and `"False"` read alike.
//!
//! A format that has types records them here. They count only against another file that has them, so
//! a pickle's `5` equals the `"5"` of a safetensors header, which can hold nothing but text.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The type of each metadata value, in its format's own words.
// Fingerprints store it, under these names.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct MetadataTypes {
    /// A key may have a type and no text, as an empty dict does.
    by_key: BTreeMap<String, String>,
    /// The prefixes of the keys under which a missing type means that there is no such value.
    complete_prefixes: BTreeSet<String>,
}

impl MetadataTypes {
    /// A key that has several values gets the type of each.
    pub fn record(&mut self, key: &str, type_name: &str) {
        let types = self.by_key.entry(key.to_owned()).or_default();
        if !types.is_empty() {
            types.push_str(", ");
        }
        types.push_str(type_name);
    }

    /// Says that this file's reader also records the values that have no text.
    pub fn mark_complete(&mut self) {
        self.complete_prefixes.insert(String::new());
    }

    /// Adds those of another shard, or of a component whose keys get `prefix`.
    pub fn absorb(&mut self, other: Self, prefix: &str) {
        for (key, type_name) in other.by_key {
            let key = format!("{prefix}{key}");
            if self.get(&key) != Some(&type_name) {
                self.record(&key, &type_name);
            }
        }
        for complete in other.complete_prefixes {
            self.complete_prefixes.insert(format!("{prefix}{complete}"));
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.by_key.keys()
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.by_key.get(key).map(String::as_str)
    }

    /// Whether the two are known to differ at `key`.
    pub fn differ_at(&self, other: &Self, key: &str) -> bool {
        self.is_known(key) && other.is_known(key) && self.get(key) != other.get(key)
    }

    fn is_known(&self, key: &str) -> bool {
        let mut prefixes = self.complete_prefixes.iter();
        self.by_key.contains_key(key) || prefixes.any(|prefix| key.starts_with(prefix))
    }
}
