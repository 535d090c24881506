//! Reads a pattern's text into tokens.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::Chars;

/// Parsing and matching recurse into each choice, so the depth bounds their stack.
const MAX_NESTING: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Token {
    Literal(String),
    /// `*`
    AnyText,
    /// `?`
    AnyCharacter,
    /// `[0-3,12]`
    Numbers(Vec<RangeInclusive<u64>>),
    /// `{q,k}`
    Choice(Vec<Vec<Token>>),
}

/// What is wrong with a pattern.
#[derive(Debug, Clone, Copy)]
pub(super) enum SyntaxError {
    UnclosedSet,
    NotNumbers,
    UnclosedChoice,
    NestedTooDeeply,
    BadEscape,
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::UnclosedSet => "a [ is never closed",
            Self::NotNumbers => "[…] must hold whole numbers, such as [0-3,12]",
            Self::UnclosedChoice => "a { is never closed",
            Self::NestedTooDeeply => "choices are nested too deeply",
            Self::BadEscape => "a backslash escapes nothing",
        })
    }
}

pub(super) fn parse(text: &str) -> Result<Vec<Token>, SyntaxError> {
    Parser {
        rest: text.chars(),
        depth: 0,
    }
    .sequence()
}

struct Parser<'a> {
    rest: Chars<'a>,
    /// How many choices are open.
    depth: usize,
}

impl<'a> Parser<'a> {
    /// The tokens up to the end of the text or, inside a choice, of the alternative.
    fn sequence(&mut self) -> Result<Vec<Token>, SyntaxError> {
        let mut tokens = Vec::new();
        while !self.is_at_end_of_alternative()
            && let Some(character) = self.rest.next()
        {
            match character {
                '*' => tokens.push(Token::AnyText),
                '?' => tokens.push(Token::AnyCharacter),
                '[' => tokens.push(self.numbers()?),
                '{' => tokens.push(self.choice()?),
                '\\' => push_literal(&mut tokens, self.escaped().ok_or(SyntaxError::BadEscape)?),
                _ => push_literal(&mut tokens, character),
            }
        }
        Ok(tokens)
    }

    fn is_at_end_of_alternative(&self) -> bool {
        self.depth > 0 && self.rest.as_str().starts_with([',', '}'])
    }

    /// What follows a `{`.
    fn choice(&mut self) -> Result<Token, SyntaxError> {
        if self.depth == MAX_NESTING {
            return Err(SyntaxError::NestedTooDeeply);
        }
        self.depth += 1;
        let mut alternatives = Vec::new();
        loop {
            alternatives.push(self.sequence()?);
            let separator = self.rest.next().ok_or(SyntaxError::UnclosedChoice)?;
            if separator == '}' {
                break;
            }
        }
        self.depth -= 1;
        Ok(Token::Choice(alternatives))
    }

    /// What follows a `[`.
    fn numbers(&mut self) -> Result<Token, SyntaxError> {
        let list = self.take_until(']').ok_or(SyntaxError::UnclosedSet)?;
        let ranges: Option<Vec<_>> = list.split(',').map(number_range).collect();
        ranges.map(Token::Numbers).ok_or(SyntaxError::NotNumbers)
    }

    /// The character that what follows a backslash stands for.
    fn escaped(&mut self) -> Option<char> {
        match self.rest.next()? {
            'n' => Some('\n'),
            't' => Some('\t'),
            'u' if self.rest.as_str().starts_with('{') => {
                let hex = self.take_until('}')?.strip_prefix('{')?;
                char::from_u32(u32::from_str_radix(hex, 16).ok()?)
            }
            character => Some(character),
        }
    }

    /// Takes the text up to `end`, and drops `end` itself.
    fn take_until(&mut self, end: char) -> Option<&'a str> {
        let (taken, rest) = self.rest.as_str().split_once(end)?;
        self.rest = rest.chars();
        Some(taken)
    }
}

fn push_literal(tokens: &mut Vec<Token>, character: char) {
    match tokens.last_mut() {
        Some(Token::Literal(text)) => text.push(character),
        _ => tokens.push(Token::Literal(character.into())),
    }
}

/// `3-7`, or `3` alone.
fn number_range(text: &str) -> Option<RangeInclusive<u64>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let first = first.trim().parse().ok()?;
    let last = last.trim().parse().ok()?;
    (first <= last).then_some(first..=last)
}
