//! Name patterns: `*` crosses dots, `{q,k}` is a choice, `[0-3,12]` is a set of whole numbers.

mod matching;
mod syntax;
mod template;

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result};
use crate::text::escape;
use syntax::Token;
pub(crate) use template::{Bindings, Template};

/// A glob over whole tensor names.
///
/// `*` matches any text, dots too, and `?` one character. `{q,k}` is a choice. `[0-3,12]` matches
/// a whole number in the set, not a digit. A backslash makes the next character literal, and `\n`,
/// `\t` and `\u{1b}` stand for what reports print that way.
///
/// ```
/// let pattern: stdiff::Pattern = "*.layers.[0-3,12].*.{q,k}_proj.weight".parse()?;
/// assert!(pattern.matches("model.layers.12.self_attn.q_proj.weight"));
/// assert!(!pattern.matches("model.layers.21.self_attn.q_proj.weight"));
/// # Ok::<(), stdiff::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pattern {
    text: String,
    tokens: Vec<Token>,
}

impl Pattern {
    /// Whether the whole of `name` matches.
    pub fn matches(&self, name: &str) -> bool {
        matching::matches(&self.tokens, name)
    }

    /// Texts that every matching name holds.
    pub(super) fn required_literals(&self) -> impl Iterator<Item = &str> {
        self.tokens.iter().filter_map(|token| match token {
            Token::Literal(text) => Some(text.as_str()),
            _ => None,
        })
    }

    /// The pattern as it was written.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl FromStr for Pattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let tokens = syntax::parse(text).map_err(|fault| {
            Error::usage(
                format!("bad pattern \"{text}\": {fault}"),
                "put a backslash before a character that is part of the name",
            )
        })?;
        Ok(Self {
            text: text.to_owned(),
            tokens,
        })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Text as a pattern that matches it alone, and that is safe to print.
pub(crate) fn literal(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len());
    for character in text.chars() {
        if matches!(character, '*' | '?' | '[' | ']' | '{' | '}' | '\\') {
            quoted.push('\\');
        }
        quoted.push(character);
    }
    escape(&quoted).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, name: &str) -> bool {
        pattern.parse::<Pattern>().unwrap().matches(name)
    }

    #[test]
    fn a_set_matches_whole_numbers() {
        assert!(matches("h.[1-3,12].*", "h.12.mlp.w"));
        assert!(matches("layer[1-2].w", "layer2.w"));
        assert!(!matches("h.[1-3]*", "h.12.w"));
        assert!(!matches("*[2].w", "h.12.w"));
        assert!(!matches("h.[1].w", "h..w"));
    }

    #[test]
    fn stars_and_choices_match_the_whole_name() {
        assert!(matches("*.{q,k{,v}}_*", "a.b.kv_proj"));
        assert!(matches("é?", "é层"));
        assert!(matches("*", ""));
        assert!(!matches("q_proj", "a.q_proj"));
        assert!(!matches("a.{b,c}", "a.bc"));
        assert!(!matches(&format!("{}b", "*a".repeat(40)), &"a".repeat(200)));
    }

    #[test]
    fn a_printed_name_matches_itself() {
        for name in ["w[0]{a,b}*?", "a\\n\n\x1b[2J", "::x ##[y]"] {
            assert!(matches(&literal(name), name), "{name}");
        }
    }

    #[test]
    fn bad_patterns_are_refused() {
        for pattern in [
            "[a-z]",
            "[3-1]",
            "[]",
            "[1",
            "{a",
            "a\\",
            &"{".repeat(100_000),
        ] {
            assert!(pattern.parse::<Pattern>().is_err(), "{pattern}");
        }
    }
}
