//! A short text that stands for a file which is too large to show, or is not text.
//!
//! It always has a hash of the whole file. For JSON it also has an outline, so that a diff of two
//! summaries shows which part changed.
//!
//! Fingerprints store these texts and compare them with new ones, so they are a stored format.

use std::fmt;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use twox_hash::XxHash3_128;

use crate::text::plural;

/// Enough to tell a tokenizer's `model.vocab` from its `model.merges`.
const OUTLINE_DEPTH: usize = 2;
/// An object with more keys than this is a table, such as a vocabulary, and is only counted.
const MAX_KEYS: usize = 64;
/// The longest key or value that an outline has in full, in bytes.
const MAX_PART_LEN: usize = 1024;

pub(super) fn summarize(bytes: &[u8]) -> String {
    let whole = size_and_hash(&plural(bytes.len(), "byte"), bytes);
    match serde_json::from_slice::<&RawValue>(bytes) {
        Ok(root) => json!({"file": whole, "outline": outline(root, OUTLINE_DEPTH)}).to_string(),
        Err(_) => whole,
    }
}

/// A value with each of its large parts replaced by a size and a hash.
fn outline(value: &RawValue, depth: usize) -> Value {
    let text = value.get();
    if text.len() <= MAX_PART_LEN
        && let Ok(small) = serde_json::from_str(text)
    {
        return small;
    }
    let size = if let Ok(object) = serde_json::from_str::<Object>(text) {
        if depth > 0 && object.first_entries.len() == object.len {
            return outline_entries(object.first_entries, depth - 1);
        }
        plural(object.len, "key")
    } else if let Ok(items) = serde_json::from_str::<Vec<IgnoredAny>>(text) {
        plural(items.len(), "item")
    } else {
        plural(text.len(), "byte")
    };
    Value::String(size_and_hash(&size, text.as_bytes()))
}

fn outline_entries(entries: Vec<(String, &RawValue)>, depth: usize) -> Value {
    let mut outlined = Map::new();
    for (key, value) in entries {
        outlined.insert(key, outline(value, depth));
    }
    Value::Object(outlined)
}

fn size_and_hash(size: &str, bytes: &[u8]) -> String {
    let hash = XxHash3_128::oneshot(bytes) as u64;
    format!("{size}, hash {hash:016x}")
}

/// One level of a JSON object, in memory that does not grow with its number of keys.
#[derive(Default)]
struct Object<'a> {
    first_entries: Vec<(String, &'a RawValue)>,
    len: usize,
}

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ObjectVisitor)
    }
}

struct ObjectVisitor;

impl<'de> Visitor<'de> for ObjectVisitor {
    type Value = Object<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut object = Object::default();
        while let Some((key, value)) = map.next_entry::<String, &RawValue>()? {
            object.len += 1;
            if object.len <= MAX_KEYS && key.len() <= MAX_PART_LEN {
                object.first_entries.push((key, value));
            }
        }
        Ok(object)
    }
}
