//! Name patterns: `*` crosses dots, `{q,k}` is a choice, `[0-3,12]` is a set of whole numbers.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::{Chars, FromStr};

use crate::error::{Error, Result};
use crate::text::escape;

const MAX_NESTING: usize = 16;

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

#[derive(Debug, Clone, PartialEq, Eq)]
enum Token {
    Literal(String),
    AnyText,
    AnyCharacter,
    Numbers(Vec<RangeInclusive<u64>>),
    Choice(Vec<Vec<Token>>),
}

impl Pattern {
    /// Whether the whole of `name` matches.
    pub fn matches(&self, name: &str) -> bool {
        advance(&self.tokens, name, vec![0]).last() == Some(&name.len())
    }

    /// The pattern as it was written.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

/// Text as a pattern that matches it alone, and that is safe to print.
pub(crate) fn literal(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len());
    for c in text.chars() {
        quoted.extend("*?[]{}\\".contains(c).then_some('\\'));
        quoted.push(c);
    }
    escape(&quoted).into_owned()
}

/// Every position that `tokens` can reach from one of `starts`, in order. Nothing is tried twice.
fn advance(tokens: &[Token], name: &str, mut starts: Vec<usize>) -> Vec<usize> {
    for token in tokens {
        let Some(&earliest) = starts.first() else {
            break;
        };
        let mut step = |len: &dyn Fn(usize) -> Option<usize>| {
            starts.retain_mut(|at| len(*at).map(|len| *at += len).is_some())
        };
        match token {
            Token::Literal(text) => step(&|at| name[at..].starts_with(text).then_some(text.len())),
            Token::AnyCharacter => step(&|at| name[at..].chars().next().map(char::len_utf8)),
            Token::Numbers(set) => step(&|at| number_at(name, at, set)),
            Token::AnyText => {
                starts = (earliest..=name.len())
                    .filter(|&at| name.is_char_boundary(at))
                    .collect()
            }
            Token::Choice(choices) => {
                starts = choices
                    .iter()
                    .flat_map(|choice| advance(choice, name, starts.clone()))
                    .collect();
                starts.sort_unstable();
                starts.dedup();
            }
        }
    }
    starts
}

/// The length of the number at `at`, if a whole one starts there and is in the set.
fn number_at(name: &str, at: usize, set: &[RangeInclusive<u64>]) -> Option<usize> {
    if name[..at].ends_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let len = name[at..].bytes().take_while(u8::is_ascii_digit).count();
    let number = name[at..][..len].parse().ok()?;
    set.iter()
        .any(|range| range.contains(&number))
        .then_some(len)
}

/// Parses up to the end, or inside a choice up to the `,` or `}` that is returned.
fn parse(rest: &mut Chars, depth: usize) -> Result<(Vec<Token>, Option<char>), &'static str> {
    let mut tokens = Vec::new();
    while let Some(c) = rest.next() {
        let token = match c {
            ',' | '}' if depth > 0 => return Ok((tokens, Some(c))),
            '*' => Token::AnyText,
            '?' => Token::AnyCharacter,
            '[' => numbers(until(rest, ']').ok_or("a [ is never closed")?)
                .ok_or("[…] must hold whole numbers, such as [0-3,12]")?,
            '{' if depth == MAX_NESTING => return Err("choices are nested too deeply"),
            '{' => choice(rest, depth + 1)?,
            _ => {
                let c = if c == '\\' {
                    escaped(rest).ok_or("a backslash escapes nothing")?
                } else {
                    c
                };
                if let Some(Token::Literal(text)) = tokens.last_mut() {
                    text.push(c);
                    continue;
                }
                Token::Literal(c.into())
            }
        };
        tokens.push(token);
    }
    Ok((tokens, None))
}

fn choice(rest: &mut Chars, depth: usize) -> Result<Token, &'static str> {
    let mut choices = Vec::new();
    loop {
        let (tokens, end) = parse(rest, depth)?;
        choices.push(tokens);
        if end.ok_or("a { is never closed")? == '}' {
            return Ok(Token::Choice(choices));
        }
    }
}

fn until<'a>(rest: &mut Chars<'a>, end: char) -> Option<&'a str> {
    let (inside, after) = rest.as_str().split_once(end)?;
    *rest = after.chars();
    Some(inside)
}

fn escaped(rest: &mut Chars) -> Option<char> {
    match rest.next()? {
        'n' => Some('\n'),
        't' => Some('\t'),
        'u' if rest.as_str().starts_with('{') => {
            char::from_u32(u32::from_str_radix(&until(rest, '}')?[1..], 16).ok()?)
        }
        c => Some(c),
    }
}

fn numbers(list: &str) -> Option<Token> {
    let range = |item: &str| {
        let (low, high) = item.split_once('-').unwrap_or((item, item));
        Some(low.trim().parse().ok()?..=high.trim().parse().ok()?).filter(|range| !range.is_empty())
    };
    list.split(',')
        .map(range)
        .collect::<Option<_>>()
        .map(Token::Numbers)
}

impl FromStr for Pattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (tokens, _) = parse(&mut text.chars(), 0).map_err(|cause| {
            Error::usage(
                format!("bad pattern \"{text}\": {cause}"),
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

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, name: &str) -> bool {
        pattern.parse::<Pattern>().unwrap().matches(name)
    }

    #[test]
    fn a_set_matches_whole_numbers() {
        assert!(matches("h.[1-3,12].*", "h.12.mlp.w") && matches("layer[1-2].w", "layer2.w"));
        assert!(
            !matches("h.[1-3]*", "h.12.w")
                && !matches("*[2].w", "h.12.w")
                && !matches("h.[1].w", "h..w")
        );
    }

    #[test]
    fn stars_and_choices_match_the_whole_name() {
        assert!(
            matches("*.{q,k{,v}}_*", "a.b.kv_proj") && matches("é?", "é层") && matches("*", "")
        );
        assert!(!matches("q_proj", "a.q_proj") && !matches("a.{b,c}", "a.bc"));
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
