//! JSON as checkpoints hold it.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::LazyLock;

use foldhash::{HashSet, HashSetExt};
use regex::{Captures, Regex};
use serde::Deserialize;
use serde::de::{self, Deserializer, Error as _, MapAccess, Unexpected, Visitor};
use serde_json::Value;

/// The most values of a text that is parsed. Each takes a few bytes
/// in a file, and a few hundred in memory.
const MAX_VALUES: usize = 1_000_000;
/// The most names in an index or a safetensors header. A header of 100 MB has room for fewer tensors.
const MAX_ENTRIES: usize = 2_000_000;
/// Pretty-printing gives each value a line, with an indent of up to 256 spaces.
const MAX_CANONICAL_VALUES: usize = 250_000;
/// How much of a key an error quotes.
const MAX_QUOTED_CHARS: usize = 1000;

/// An object's entries in order. A repeated key is an error, where a map would drop one silently.
pub(crate) struct Entries<V, K = String>(pub Vec<(K, V)>);

/// A string that is left in the JSON text, unless it has escapes.
#[derive(Deserialize)]
#[serde(transparent)]
pub(crate) struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

impl Deref for Borrowed<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'de, V, K> Deserialize<'de> for Entries<V, K>
where
    V: Deserialize<'de>,
    K: Deserialize<'de> + Deref<Target = str>,
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Asked for a map, the parser would quote the whole of any string that it found instead.
        deserializer.deserialize_any(EntriesVisitor(PhantomData))
    }
}

struct EntriesVisitor<V, K>(PhantomData<(K, V)>);

impl<'de, V, K> Visitor<'de> for EntriesVisitor<V, K>
where
    V: Deserialize<'de>,
    K: Deserialize<'de> + Deref<Target = str>,
{
    type Value = Entries<V, K>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_str<E: de::Error>(self, _text: &str) -> Result<Self::Value, E> {
        Err(E::invalid_type(Unexpected::Other("string"), &self))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut entries = Vec::<(K, V)>::new();
        while let Some(entry) = map.next_entry()? {
            if entries.len() == MAX_ENTRIES {
                return Err(too_many_values(MAX_ENTRIES));
            }
            entries.push(entry);
        }
        let mut seen = HashSet::with_capacity(entries.len());
        for (key, _) in &entries {
            let key: &str = key;
            if !seen.insert(key) {
                return Err(A::Error::custom(format!(
                    "the name \"{key:.MAX_QUOTED_CHARS$}\" is repeated"
                )));
            }
        }
        Ok(Entries(entries))
    }
}

/// Parses what Python's `json` writes: its bare `NaN` and `Infinity` become strings.
pub(crate) fn parse(text: &str) -> serde_json::Result<Value> {
    if count_values(text) > MAX_VALUES {
        return Err(too_many_values(MAX_VALUES));
    }
    serde_json::from_str(text).or_else(|_| serde_json::from_str(&quote_nonfinite(text, "")))
}

fn too_many_values<E: de::Error>(limit: usize) -> E {
    E::custom(format!("it is past the limit of {limit} values"))
}

/// About how many values a JSON text has, without parsing it: each follows a comma or an opening bracket.
fn count_values(text: &str) -> usize {
    let mut count = 0;
    let mut is_in_string = false;
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' if is_in_string => {
                let _escaped = bytes.next();
            }
            b',' | b'[' | b'{' if !is_in_string => count += 1,
            _ => {}
        }
    }
    count
}

/// Puts quotes around each `NaN` and `Infinity` that is not inside a string, and `mark` before it.
fn quote_nonfinite<'a>(text: &'a str, mark: &str) -> Cow<'a, str> {
    static STRING_OR_WORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\]|\\.)*"|(?<word>-?Infinity|NaN)"#).expect("a valid regex")
    });
    STRING_OR_WORD.replace_all(text, |found: &Captures| match found.name("word") {
        Some(word) => format!("\"{mark}{}\"", word.as_str()),
        None => found[0].to_owned(),
    })
}

/// A JSON object or array, pretty-printed with sorted keys. `None` for any other text, and for one
/// with too many values to print.
pub(crate) fn canonical(text: &str) -> Option<String> {
    if !text.trim_start().starts_with(['{', '[']) || count_values(text) > MAX_CANONICAL_VALUES {
        return None;
    }
    let mut value = parse(text).ok()?;
    value.sort_all_objects();
    Some(format!("{value:#}"))
}

/// Whether two texts are JSON objects or arrays with one [`canonical`] form.
pub(crate) fn are_equal(first: &str, second: &str) -> bool {
    // To Python a bare `NaN` is a float, and no string. A mark keeps the two apart.
    let form = |text| canonical(&quote_nonfinite(text, r"\u0000"));
    form(first).is_some_and(|first| Some(first) == form(second))
}

/// The same compact JSON in printable ASCII, which neither a terminal nor a shell's encoding acts on.
pub(crate) fn to_ascii(json: &str) -> String {
    let mut ascii = String::with_capacity(json.len());
    for character in json.chars() {
        if (' '..='~').contains(&character) {
            ascii.push(character);
            continue;
        }
        for unit in character.encode_utf16(&mut [0; 2]) {
            ascii += &format!("\\u{unit:04x}");
        }
    }
    ascii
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

#[cfg(test)]
mod tests {
    use super::*;

    fn list_of(count: usize) -> String {
        format!("[{}1]", "1,".repeat(count - 1))
    }

    #[test]
    fn what_is_in_a_string_is_not_counted() {
        assert_eq!(count_values(r#"["a,[\",{", "\\", 1]"#), 3);
    }

    #[test]
    fn a_bare_infinity_is_not_the_string() {
        assert!(are_equal("[Infinity, 1]", "[Infinity,1]"));
        assert!(!are_equal("[Infinity]", r#"["Infinity"]"#));
    }

    #[test]
    fn a_text_of_too_many_values_is_not_parsed() {
        let error = parse(&list_of(MAX_VALUES + 1)).unwrap_err();
        assert!(error.to_string().contains("past the limit"), "{error}");
    }

    #[test]
    fn a_text_of_too_many_values_has_no_canonical_form() {
        assert!(canonical(&list_of(MAX_CANONICAL_VALUES + 1)).is_none());
    }
}
