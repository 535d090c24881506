//! Tells an edited fingerprint. It covers what the JSON means, so spacing and the order of keys do not count.

use serde::Serialize;
use serde_json::Value;
use twox_hash::XxHash3_128;

use super::document::Document;

pub(super) fn of(document: &Document) -> u128 {
    let mut checksum = Checksum::default();
    checksum.add(&document.schema);
    checksum.add(&document.gguf);
    checksum.add(&document.metadata);
    checksum.add(&document.metadata_types);
    checksum.add(&document.files);
    for entry in &document.tensors {
        checksum.add(entry);
    }
    checksum.0.finish_128()
}

/// Hashes a binary form of JSON values, since two libraries may print one number in two ways.
#[derive(Default)]
struct Checksum(XxHash3_128);

impl Checksum {
    fn add(&mut self, field: &impl Serialize) {
        let mut value = serde_json::to_value(field).expect("every key is text");
        value.sort_all_objects();
        self.add_value(&value);
    }

    fn add_value(&mut self, value: &Value) {
        match value {
            Value::Null => self.add_head(b'n', 0),
            Value::Bool(is_true) => self.add_head(b'b', u64::from(*is_true)),
            Value::Number(number) => match number.as_u64() {
                Some(count) => self.add_head(b'u', count),
                None => self.add_head(b'f', number.as_f64().map_or(0, f64::to_bits)),
            },
            Value::String(text) => self.add_text(text),
            Value::Array(items) => {
                self.add_head(b'a', items.len() as u64);
                for item in items {
                    self.add_value(item);
                }
            }
            Value::Object(entries) => {
                self.add_head(b'o', entries.len() as u64);
                for (key, value) in entries {
                    self.add_text(key);
                    self.add_value(value);
                }
            }
        }
    }

    fn add_text(&mut self, text: &str) {
        self.add_head(b's', text.len() as u64);
        self.0.write(text.as_bytes());
    }

    /// A value's kind, and then its bits or its length.
    fn add_head(&mut self, kind: u8, word: u64) {
        self.0.write(&[kind]);
        self.0.write(&word.to_le_bytes());
    }
}
