//! The kinds of value in a policy file that serde has no type for.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, SeqAccess, Visitor};
use toml::Spanned;

/// A list of strings. A list of one may be written as that string.
pub(super) enum Strings {
    One(String),
    Many(Vec<Spanned<String>>),
}

impl Strings {
    /// Each string of a key's value, with its place in the file. A key that is left out has none.
    pub fn each(value: Option<Spanned<Self>>) -> Vec<Spanned<String>> {
        let Some(value) = value else {
            return Vec::new();
        };
        let span = value.span();
        match value.into_inner() {
            Self::One(text) => vec![Spanned::new(span, text)],
            Self::Many(texts) => texts,
        }
    }
}

impl<'de> Deserialize<'de> for Strings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(StringsVisitor)
    }
}

struct StringsVisitor;

impl<'de> Visitor<'de> for StringsVisitor {
    type Value = Strings;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string or a list of strings")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Strings, E> {
        Ok(Strings::One(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Strings, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(items)).map(Strings::Many)
    }
}

/// A limit's value: a number, or a string such as `"5%"`.
pub(super) struct Number {
    /// As a flag would have it.
    pub text: String,
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NumberVisitor)
    }
}

struct NumberVisitor;

impl Visitor<'_> for NumberVisitor {
    type Value = Number;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Number, E> {
        if !text.trim_end().ends_with('%') {
            return Err(E::invalid_type(de::Unexpected::Str(text), &self));
        }
        let text = text.to_owned();
        Ok(Number { text })
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Number, E> {
        let text = number.to_string();
        Ok(Number { text })
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Number, E> {
        let text = number.to_string();
        Ok(Number { text })
    }
}
