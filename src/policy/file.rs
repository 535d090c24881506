//! The policy file: TOML whose keys are the names of the flags.
//!
//! The top level and each `[[rule]]` take the same limits besides their own keys. serde's
//! `flatten` would lose the line numbers, so [`PolicyFile::read_table`] takes the limits out
//! first, and serde reads the rest.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::str::FromStr;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::cast::parse_cast;
use super::values::{Number, Strings};
use super::{Allowance, Limit, Limits, Policy, Rule};
use crate::error::{Error, Result};
use crate::text::{self, abridge};

/// Far more than anyone types. It keeps a checkpoint that is given by mistake from being read whole.
const MAX_FILE_BYTES: u64 = 1 << 20;
/// How much of a bad line a message quotes.
const QUOTED_CHARACTERS: usize = 80;
/// An unknown key within this many edits of a known one is taken for a typo.
const MAX_TYPO_EDITS: usize = 2;
const SEE_THE_MANUAL: &str = "see the example in docs/gate.md";

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct TopLevel {
    only: Option<Spanned<Strings>>,
    ignore: Option<Spanned<Strings>>,
    frozen: Option<Spanned<Strings>>,
    expect_changed: Option<Spanned<Strings>>,
    allow: Option<Spanned<Strings>>,
    deny: Option<Spanned<Strings>>,
    rename: Option<Spanned<Strings>>,
    cast: Option<Spanned<String>>,
}

const TOP_LEVEL_KEYS: &[&str] = &[
    "only",
    "ignore",
    "frozen",
    "expect-changed",
    "allow",
    "deny",
    "rename",
    "cast",
    "rule",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct RuleTable {
    #[serde(rename = "match")]
    patterns: Option<Spanned<Strings>>,
    frozen: Option<bool>,
    expect_changed: Option<bool>,
    allow: Option<Spanned<Strings>>,
}

const RULE_KEYS: &[&str] = &["match", "frozen", "expect-changed", "allow"];

/// A table of the file.
struct Table<T> {
    limits: Limits,
    fields: T,
}

impl Policy {
    /// Reads a policy file.
    ///
    /// # Errors
    /// If the file cannot be read, or has an unknown key or a bad value. The error names the line.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().display().to_string();
        let bytes = read_limited(path.as_ref()).map_err(|error| error.in_file(&name))?;
        PolicyFile {
            name: &name,
            text: &text::decode(&bytes),
        }
        .policy()
    }

    /// Parses the text of a policy file.
    ///
    /// # Errors
    /// As [`Self::from_file`].
    pub fn from_toml(text: &str) -> Result<Self> {
        PolicyFile {
            name: "policy",
            text,
        }
        .policy()
    }
}

fn read_limited(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Error::limit("a policy file may have 1 MiB at most"));
    }
    Ok(bytes)
}

/// A policy file's name and text, which every error points into.
struct PolicyFile<'a> {
    name: &'a str,
    text: &'a str,
}

impl PolicyFile<'_> {
    fn policy(&self) -> Result<Policy> {
        let mut root = DeTable::parse(self.text).map_err(|error| {
            let advice = "correct the TOML; a pattern with backslashes goes in 'single quotes'";
            self.toml_error(&error, advice)
        })?;
        let rules = root.get_mut().remove("rule");
        let Table::<TopLevel> { limits, fields } = self.read_table(root, TOP_LEVEL_KEYS)?;
        let cast = fields.cast.map(|dtype| self.parse(dtype, parse_cast));
        Ok(Policy {
            limits,
            only: self.list(fields.only)?,
            ignore: self.list(fields.ignore)?,
            frozen: self.list(fields.frozen)?,
            expect_changed: self.list(fields.expect_changed)?,
            allow: self.allowances(fields.allow)?,
            deny: self.list(fields.deny)?,
            renames: self.list(fields.rename)?,
            cast: cast.transpose()?,
            rules: self.rules(rules)?,
        })
    }

    fn rules(&self, value: Option<Spanned<DeValue>>) -> Result<Vec<Rule>> {
        let Some(value) = value else {
            return Ok(Vec::new());
        };
        let Some(items) = value.get_ref().as_array() else {
            return Err(self.expected("[[rule]] tables", &value));
        };
        items.iter().map(|item| self.rule(item)).collect()
    }

    fn rule(&self, value: &Spanned<DeValue>) -> Result<Rule> {
        let Some(table) = value.get_ref().as_table() else {
            return Err(self.expected("a table", value));
        };
        let table = Spanned::new(value.span(), table.clone());
        let Table::<RuleTable> { limits, fields } = self.read_table(table, RULE_KEYS)?;
        let rule = Rule {
            patterns: self.list(fields.patterns)?,
            limits,
            frozen: fields.frozen,
            expect_changed: fields.expect_changed,
            allow: self.allowances(fields.allow)?,
        };
        if rule.patterns.is_empty() {
            let error = Error::usage("this rule matches nothing", "add match = \"GLOB\"");
            return Err(self.locate(error, value.span()));
        }
        Ok(rule)
    }

    /// Reads a table's limits, and its `own_keys` as a `T`.
    fn read_table<T: DeserializeOwned>(
        &self,
        table: Spanned<DeTable>,
        own_keys: &[&str],
    ) -> Result<Table<T>> {
        let span = table.span();
        let mut limits = Limits::default();
        let mut own = DeTable::new();
        for (key, value) in table.into_inner() {
            let name: &str = key.get_ref();
            if let Some(limit) = Limit::named(name) {
                let number = limit_value(limit, self.deserialize(value)?);
                limits.set(
                    limit,
                    number.map_err(|error| self.locate(error, key.span()))?,
                );
            } else if own_keys.contains(&name) {
                own.insert(key, value);
            } else {
                return Err(self.locate(unknown_key(name, own_keys), key.span()));
            }
        }
        let fields = self.deserialize(Spanned::new(span, DeValue::Table(own)))?;
        Ok(Table { limits, fields })
    }

    fn deserialize<T: DeserializeOwned>(&self, value: Spanned<DeValue>) -> Result<T> {
        T::deserialize(ValueDeserializer::from(value))
            .map_err(|error| self.toml_error(&error, SEE_THE_MANUAL))
    }

    fn list<T: FromStr<Err = Error>>(&self, strings: Option<Spanned<Strings>>) -> Result<Vec<T>> {
        Strings::each(strings)
            .into_iter()
            .map(|text| self.parse(text, str::parse))
            .collect()
    }

    fn allowances(&self, strings: Option<Spanned<Strings>>) -> Result<Vec<Allowance>> {
        let mut allowances = Vec::new();
        for text in Strings::each(strings) {
            allowances.extend(self.parse(text, Allowance::parse_list)?);
        }
        Ok(allowances)
    }

    /// Parses a string as its flag would.
    fn parse<T>(&self, text: Spanned<String>, parse: fn(&str) -> Result<T>) -> Result<T> {
        parse(text.get_ref()).map_err(|error| self.locate(error, text.span()))
    }

    fn expected(&self, what: &str, found: &Spanned<DeValue>) -> Error {
        let cause = format!("expected {what}, found {}", found.get_ref().type_str());
        self.locate(Error::usage(cause, SEE_THE_MANUAL), found.span())
    }

    fn toml_error(&self, error: &toml::de::Error, advice: &str) -> Error {
        let span = error.span().unwrap_or_default();
        let line = self.text.split('\n').nth(self.lines_before(&span));
        let line = abridge(line.unwrap_or_default(), QUOTED_CHARACTERS);
        // Quoted, so that a character which cannot be seen shows as its escape.
        let cause = format!("{}, in {line:?}", error.message());
        self.locate(Error::usage(cause, advice), span)
    }

    /// Names this file and the line of `span` in an error.
    fn locate(&self, error: Error, span: Range<usize>) -> Error {
        let line = self.lines_before(&span) + 1;
        error.in_file(format_args!("{}, line {line}", self.name))
    }

    fn lines_before(&self, span: &Range<usize>) -> usize {
        self.text
            .bytes()
            .take(span.start)
            .filter(|&byte| byte == b'\n')
            .count()
    }
}

fn limit_value(limit: Limit, number: Number) -> Result<f64> {
    let value = match number {
        Number::Plain(value) => value,
        Number::Percentage(text) if limit.is_relative() => Limits::parse_share(&text)?,
        Number::Percentage(text) => {
            let cause = format!(
                "{} is in the unit of the weights, and cannot be {text}",
                limit.name()
            );
            return Err(Error::usage(
                cause,
                "give a plain number, or use rtol or max-rel-l2",
            ));
        }
    };
    limit.check(value)?;
    Ok(value)
}

fn unknown_key(key: &str, own_keys: &[&str]) -> Error {
    let limits = Limit::ALL.map(Limit::name);
    let mut known_keys = limits.iter().chain(own_keys);
    let typo_of = known_keys.find(|known| strsim::levenshtein(known, key) <= MAX_TYPO_EDITS);
    let advice = if TOP_LEVEL_KEYS.contains(&key) {
        "move it above the first [[rule]]".to_owned()
    } else if let Some(known) = typo_of {
        format!("did you mean \"{known}\"?")
    } else {
        format!("use one of: {}", [own_keys, &limits].concat().join(", "))
    };
    Error::usage(format!("unknown key \"{key}\""), advice)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(text: &str) -> String {
        Policy::from_toml(text).unwrap_err().to_string()
    }

    #[test]
    fn a_value_of_the_wrong_type_is_named_with_its_line() {
        let cases = [
            ("\nonly = 3", "a string or a list of strings"),
            ("only = [\n3]", "a string"),
            ("\natol = true", "a number"),
            ("\ncast = 16", "a string"),
            ("[[rule]]\nfrozen = 'yes'\nmatch = '*'", "a boolean"),
            ("\n[rule]\nmatch = '*'", "[[rule]] tables"),
        ];
        for (text, expected) in cases {
            let message = refusal(text);
            assert!(message.starts_with("policy, line 2: "), "{message}");
            assert!(
                message.contains(&format!("expected {expected}")),
                "{message}"
            );
        }
    }

    #[test]
    fn a_bad_item_of_a_list_is_named_with_its_own_line() {
        let message = refusal("only = [\n'a',\n'[b',\n]");
        assert!(
            message.starts_with("policy, line 3: bad pattern"),
            "{message}"
        );
    }

    #[test]
    fn every_limit_is_a_key_of_both_tables() {
        for limit in Limit::ALL {
            let name = limit.name();
            let text = format!("{name} = 1\n[[rule]]\nmatch = '*'\n{name} = 0.5");
            let policy = Policy::from_toml(&text).unwrap();
            assert_eq!(policy.limits.get(limit), Some(1.0));
            assert_eq!(policy.rules[0].limits.get(limit), Some(0.5));
        }
    }
}
