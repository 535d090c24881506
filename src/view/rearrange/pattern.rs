//! The einops notation, `(heads half) in -> (half heads) in`, as it is written.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::catalog::MAX_RANK;
use crate::error::{Error, Result};

/// Stands for any number of axes. It is kept as a name, which no other name can equal.
pub(super) const ELLIPSIS: &str = "...";

/// A bracket, the ellipsis, a word, or any other character.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\.\.\.|\w+|\S").expect("a valid regex"));

/// One axis of a tensor, as a pattern sees it.
#[derive(Debug, Clone)]
pub(super) enum Group {
    /// `a`, `(a b)` or, with no names, `1`. The first name varies most slowly.
    Names(Vec<String>),
    /// An ellipsis outside brackets, whose axes stay apart.
    Ellipsis,
}

/// Both sides of a pattern, which have the same names, each once.
#[derive(Debug, Clone)]
pub(super) struct Pattern {
    pub input: Vec<Group>,
    pub output: Vec<Group>,
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self> {
        Self::checked(text).map_err(|fault| {
            Error::usage(
                format!("bad rearrange \"{text}\": {fault}"),
                "write it as einops does, such as \"(a b) c -> c (b a)\"",
            )
        })
    }

    /// Whether the pattern has an axis of this name.
    pub fn has(&self, name: &str) -> bool {
        name != ELLIPSIS && names(&self.input).any(|own| own == name)
    }

    fn checked(text: &str) -> Result<Self, String> {
        let (input, output) = text.split_once("->").ok_or("there is no ->")?;
        let input = parse_side(input)?;
        let output = parse_side(output)?;
        let in_input = distinct_names(&input)?;
        let in_output = distinct_names(&output)?;
        if let Some(name) = in_input.difference(&in_output).next() {
            return Err(format!("the axis {name} is dropped"));
        }
        if let Some(name) = in_output.difference(&in_input).next() {
            return Err(format!("the axis {name} is not on the left"));
        }
        for group in &input {
            if let Group::Names(names) = group
                && names.iter().any(|name| name == ELLIPSIS)
            {
                return Err("on the left, ... cannot be in brackets".into());
            }
        }
        Ok(Self { input, output })
    }
}

fn parse_side(text: &str) -> Result<Vec<Group>, String> {
    let mut groups = Vec::new();
    let mut bracket: Option<Vec<String>> = None;
    for token in TOKEN.find_iter(text).map(|token| token.as_str()) {
        let is_name = token.starts_with(char::is_alphabetic);
        match (token, &mut bracket) {
            ("(", None) => bracket = Some(Vec::new()),
            (")", Some(_)) => groups.extend(bracket.take().map(Group::Names)),
            ("1", None) => groups.push(Group::Names(Vec::new())),
            ("1", Some(_)) => {}
            (ELLIPSIS, None) => groups.push(Group::Ellipsis),
            (ELLIPSIS, Some(names)) => names.push(token.to_owned()),
            (_, None) if is_name => groups.push(Group::Names(vec![token.to_owned()])),
            (_, Some(names)) if is_name => names.push(token.to_owned()),
            _ if token.parse::<u64>().is_ok() => {
                return Err(format!(
                    "the length {token} needs a name, and an entry in sizes"
                ));
            }
            _ => return Err(format!("{token} is out of place")),
        }
    }
    if bracket.is_some() {
        return Err("a ( is never closed".into());
    }
    if groups.len().max(names(&groups).count()) > MAX_RANK {
        return Err(format!("a side has more than {MAX_RANK} axes"));
    }
    Ok(groups)
}

fn names(groups: &[Group]) -> impl Iterator<Item = &str> {
    groups.iter().flat_map(|group| match group {
        Group::Names(names) => names.iter().map(String::as_str).collect(),
        Group::Ellipsis => vec![ELLIPSIS],
    })
}

fn distinct_names(groups: &[Group]) -> Result<BTreeSet<&str>, String> {
    let mut distinct = BTreeSet::new();
    for name in names(groups) {
        if !distinct.insert(name) {
            return Err(format!("the axis {name} is twice on one side"));
        }
    }
    Ok(distinct)
}
