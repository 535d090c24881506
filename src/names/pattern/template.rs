//! Names with `{word}` in the place of some text: the `from` and `to` of a map.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use regex::Regex;

use super::Pattern;
use super::syntax::{self, Token};
use crate::error::{Error, Result};

/// The text that each word stands for in one name.
pub(crate) type Bindings = BTreeMap<String, String>;

/// A name in which each `{word}` stands for text without a dot. It has a pattern's escapes.
#[derive(Debug, Clone)]
pub(crate) struct Template {
    pieces: Vec<Piece>,
    /// Matches every name that the template does, and maybe more. It has the template's text.
    outline: Pattern,
    /// Has a group for each word. `None` if there is none, since compiling one is slow.
    regex: Option<Regex>,
}

#[derive(Debug, Clone)]
enum Piece {
    Text(String),
    Word(String),
}

impl Template {
    pub fn words(&self) -> BTreeSet<&str> {
        self.words_in_order().collect()
    }

    /// For a [`PatternSet`](crate::names::PatternSet) to rule out most names quickly.
    pub fn outline(&self) -> &Pattern {
        &self.outline
    }

    /// What its words stand for in `name`, if it matches. A word that is used twice has one text.
    pub fn bind(&self, name: &str) -> Option<Bindings> {
        let mut bindings = Bindings::new();
        if let Some(regex) = &self.regex {
            let groups = regex.captures(name)?;
            for (word, group) in self.words_in_order().zip(groups.iter().skip(1)) {
                bindings.insert(word.to_owned(), group?.as_str().to_owned());
            }
        }
        (self.fill(&bindings) == name).then_some(bindings)
    }

    /// The name for these bindings. A word that they lack stays as `{word}`.
    pub fn fill(&self, bindings: &Bindings) -> String {
        let mut name = String::new();
        for piece in &self.pieces {
            match piece {
                Piece::Text(text) => name += text,
                Piece::Word(word) => match bindings.get(word) {
                    Some(text) => name += text,
                    None => name += &format!("{{{word}}}"),
                },
            }
        }
        name
    }

    fn words_in_order(&self) -> impl Iterator<Item = &str> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Word(word) => Some(word.as_str()),
            Piece::Text(_) => None,
        })
    }
}

impl FromStr for Template {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let bad_name = |fault: &dyn fmt::Display| {
            Error::usage(
                format!("bad name \"{text}\": {fault}"),
                "write {word} for a part that varies, and a backslash before a character that is part of the name",
            )
        };
        let mut pieces = Vec::new();
        for token in syntax::parse(text).map_err(|fault| bad_name(&fault))? {
            let piece = piece_of(token);
            pieces.push(piece.ok_or_else(|| bad_name(&"a map takes no *, ?, set or choice"))?);
        }
        if pieces.is_empty() {
            return Err(bad_name(&"it is empty"));
        }
        let mut regex = None;
        if pieces.iter().any(|piece| matches!(piece, Piece::Word(_))) {
            regex = Some(regex_of(&pieces).map_err(|_| bad_name(&"it is too long"))?);
        }
        let outline = Pattern {
            text: text.to_owned(),
            tokens: pieces.iter().map(outline_token).collect(),
        };
        Ok(Self {
            pieces,
            outline,
            regex,
        })
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.outline.fmt(f)
    }
}

/// To a pattern's parser, `{word}` is a choice of one.
fn piece_of(token: Token) -> Option<Piece> {
    match token {
        Token::Literal(text) => Some(Piece::Text(text)),
        Token::Choice(alternatives) => {
            let [only] = &alternatives[..] else {
                return None;
            };
            let [Token::Literal(word)] = &only[..] else {
                return None;
            };
            let is_word = word.chars().all(|c| c.is_alphanumeric() || c == '_');
            is_word.then(|| Piece::Word(word.clone()))
        }
        _ => None,
    }
}

fn outline_token(piece: &Piece) -> Token {
    match piece {
        Piece::Text(text) => Token::Literal(text.clone()),
        Piece::Word(_) => Token::AnyText,
    }
}

fn regex_of(pieces: &[Piece]) -> Result<Regex, regex::Error> {
    let mut regex = String::from("^");
    for piece in pieces {
        match piece {
            Piece::Text(text) => regex += &regex::escape(text),
            Piece::Word(_) => regex += r"([^.]+)",
        }
    }
    Regex::new(&(regex + "$"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::names::literal;

    fn bind(template: &str, name: &str) -> Option<Vec<String>> {
        let bindings = template.parse::<Template>().unwrap().bind(name)?;
        Some(bindings.into_values().collect())
    }

    #[test]
    fn a_word_stands_for_text_without_a_dot() {
        assert_eq!(bind("h.{n}.{p}_proj", "h.10.q_proj").unwrap(), ["10", "q"]);
        assert_eq!(bind("h.{n}.w", "h.1.2.w"), None);
        assert_eq!(bind("h.{n}.w", "h..w"), None);
        assert_eq!(bind("h.{n}", "xh.1"), None);
    }

    #[test]
    fn a_word_that_is_used_twice_has_one_text() {
        assert_eq!(bind("{n}.w{n}", "3.w3").unwrap(), ["3"]);
        assert_eq!(bind("{n}.w{n}", "3.w4"), None);
    }

    #[test]
    fn a_printed_name_matches_itself_alone() {
        let name = "w[0]{a}*\n";
        assert_eq!(bind(&literal(name), name), Some(Vec::new()));
        assert_eq!(bind(&literal(name), "w[0]b*\n"), None);
    }

    #[test]
    fn a_glob_is_refused() {
        for text in ["h.*.w", "h.[0-3].w", "{q,k}", "{}", "{a b}", "{n", ""] {
            assert!(text.parse::<Template>().is_err(), "{text}");
        }
    }
}
