//! A rewrite of BEFORE's names, given by the user.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::error::{Error, Result};

/// Rewrites BEFORE's names for alignment. Parses from `REGEX=TEXT`, split at the first `=`.
///
/// Every match is replaced. `$1` or `${name}` in the text stands for a group.
#[derive(Debug, Clone)]
pub struct Rename {
    /// The rule as it was written.
    text: String,
    regex: Regex,
    replacement: String,
}

impl Rename {
    pub(crate) fn apply<'a>(&self, name: &'a str) -> Cow<'a, str> {
        self.regex.replace_all(name, &self.replacement)
    }
}

impl FromStr for Rename {
    type Err = Error;

    fn from_str(rule: &str) -> Result<Self> {
        let Some((pattern, replacement)) = rule.split_once('=') else {
            return Err(bad_rename(rule, "there is no ="));
        };
        let regex = Regex::new(pattern).map_err(|error| {
            // The lines above the last draw the pattern with a caret under it.
            let message = error.to_string();
            bad_rename(rule, message.lines().last().unwrap_or_default())
        })?;
        for reference in REFERENCE.captures_iter(replacement) {
            if let Some(group) = group_of(&reference)
                && !has_group(&regex, group)
            {
                return Err(bad_rename(rule, &format!("the regex has no group {group}")));
            }
        }
        Ok(Self {
            text: rule.to_owned(),
            regex,
            replacement: with_braces(replacement),
        })
    }
}

impl fmt::Display for Rename {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn bad_rename(rule: &str, cause: &str) -> Error {
    Error::usage(
        format!("bad rename \"{rule}\": {cause}"),
        r"write REGEX=TEXT, such as '^module\.=' or 'h\.(\d+)=layers.$1'",
    )
}

/// What a `$` starts in a replacement: `$$`, which is a dollar sign, or a group's number or name.
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\$|\$(?<bare>\d+|\w+)|\$\{(?<braced>\w+)\}").expect("a valid regex")
});

/// The group that a [`REFERENCE`] names; `None` for `$$`.
fn group_of<'a>(reference: &Captures<'a>) -> Option<&'a str> {
    let group = reference.name("bare").or(reference.name("braced"))?;
    Some(group.as_str())
}

fn has_group(regex: &Regex, group: &str) -> bool {
    match group.parse::<usize>() {
        Ok(number) => number < regex.captures_len(),
        Err(_) => regex.capture_names().any(|name| name == Some(group)),
    }
}

/// Writes each `$1` as `${1}`. The regex crate would read `$1_proj` as a group named `1_proj`,
/// and put nothing in its place.
fn with_braces(replacement: &str) -> String {
    let braced = |reference: &Captures| match group_of(reference) {
        Some(group) => format!("${{{group}}}"),
        None => "$$".to_owned(),
    };
    REFERENCE.replace_all(replacement, braced).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_number_ends_at_its_last_digit() {
        let rename: Rename = r"\.(q|k)$=.$1_proj".parse().unwrap();
        assert_eq!(rename.apply("attn.q"), "attn.q_proj");
    }

    #[test]
    fn bad_rules_are_refused() {
        for rule in ["(a)=$2", "a", "(=b"] {
            assert!(rule.parse::<Rename>().is_err(), "{rule}");
        }
    }
}
