//! A rewrite of BEFORE's names, given by the user.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use regex::Regex;

use crate::error::{Error, Result};

/// Rewrites BEFORE's names for alignment. Parses from `REGEX=TEXT`, split at the first `=`.
///
/// Every match is replaced. `$1` or `${name}` in the text stands for a group.
#[derive(Debug, Clone)]
pub struct Rename {
    regex: Regex,
    text: String,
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
        let bad = |cause: &str| {
            Error::usage(
                format!("bad rename \"{rule}\": {cause}"),
                r"write REGEX=TEXT, such as '^module\.=' or 'h\.(\d+)=layers.$1'",
            )
        };
        let (pattern, text) = rule.split_once('=').ok_or_else(|| bad("there is no ="))?;
        let regex = Regex::new(pattern)
            .map_err(|error| bad(error.to_string().lines().last().unwrap_or_default()))?;
        // The regex crate would read `$1_proj` as a group named `1_proj`, and put nothing in its place.
        let reference = Regex::new(r"\$\$|\$(\d+|\w+)|\$\{(\w+)\}").expect("a valid regex");
        let mut unknown = None;
        let replacement = reference.replace_all(text, |found: &regex::Captures| {
            let Some(group) = found.get(1).or(found.get(2)).map(|group| group.as_str()) else {
                return "$$".to_owned();
            };
            let numbered = group
                .parse()
                .is_ok_and(|index: usize| index < regex.captures_len());
            if !numbered && !regex.capture_names().any(|name| name == Some(group)) {
                unknown = Some(group.to_owned());
            }
            format!("${{{group}}}")
        });
        match unknown {
            Some(group) => Err(bad(&format!("the regex has no group {group}"))),
            None => Ok(Self {
                replacement: replacement.into_owned(),
                text: rule.to_owned(),
                regex,
            }),
        }
    }
}

impl fmt::Display for Rename {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_number_ends_at_its_last_digit() {
        assert_eq!(
            r"\.(q|k)$=.$1_proj"
                .parse::<Rename>()
                .unwrap()
                .apply("attn.q"),
            "attn.q_proj"
        );
        assert!(
            r"(a)=$2".parse::<Rename>().is_err()
                && "a".parse::<Rename>().is_err()
                && "(=b".parse::<Rename>().is_err()
        );
    }
}
