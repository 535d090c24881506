//! Reading JSON as checkpoints hold it.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::sync::LazyLock;

use foldhash::HashSet;
use regex::{Captures, Regex};
use serde::de::{Deserialize, Deserializer, Error as _, MapAccess, Visitor};
use serde_json::Value;

/// An object's entries in order. A repeated key is an error, where a map would drop one silently.
pub(crate) struct Entries<V>(pub Vec<(String, V)>);

impl<'de, V: Deserialize<'de>> Deserialize<'de> for Entries<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(EntriesVisitor(PhantomData))
    }
}

struct EntriesVisitor<V>(PhantomData<V>);

impl<'de, V: Deserialize<'de>> Visitor<'de> for EntriesVisitor<V> {
    type Value = Entries<V>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut entries = Vec::<(String, V)>::new();
        while let Some(entry) = map.next_entry()? {
            entries.push(entry);
        }
        let mut seen = HashSet::default();
        for (key, _) in &entries {
            if !seen.insert(key.as_str()) {
                return Err(A::Error::custom(format!("the name \"{key}\" is repeated")));
            }
        }
        Ok(Entries(entries))
    }
}

/// Parses what Python's `json` writes: its bare `NaN` and `Infinity` become strings.
pub(crate) fn parse(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(text).or_else(|_| serde_json::from_str(&quote_nonfinite(text)))
}

/// Puts quotes around each `NaN` and `Infinity` that is not inside a string.
fn quote_nonfinite(text: &str) -> Cow<'_, str> {
    static STRING_OR_WORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\]|\\.)*"|(?<word>-?Infinity|NaN)"#).expect("a valid regex")
    });
    STRING_OR_WORD.replace_all(text, |found: &Captures| match found.name("word") {
        Some(word) => format!("\"{}\"", word.as_str()),
        None => found[0].to_owned(),
    })
}

/// A JSON object or array, pretty-printed with sorted keys. `None` for any other text.
pub(crate) fn canonical(text: &str) -> Option<String> {
    if !text.trim_start().starts_with(['{', '[']) {
        return None;
    }
    let mut value = parse(text).ok()?;
    value.sort_all_objects();
    Some(format!("{value:#}"))
}

/// Whether a config's option is in use.
pub(crate) fn is_set(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::Array(items) => !items.is_empty(),
        Value::Object(entries) => !entries.is_empty(),
        Value::String(text) => !text.is_empty(),
        _ => true,
    }
}
