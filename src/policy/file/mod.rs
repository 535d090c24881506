//! The policy file: TOML whose keys are the names of the flags.
//!
//! The top level and each `[[rule]]` take the same limits besides their own keys. serde's
//! `flatten` would lose the line numbers, so [`PolicyFile::read_table`] takes the limits out
//! first, and serde reads the rest.

mod draft;
mod quote;
mod tables;
mod values;

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::str::FromStr;

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::cast::parse_cast;
use super::{Allowance, Limit, Limits, Map, Policy, Rule, check_min_rel_l2};
use crate::error::{Error, Result};
use crate::text::{self, abridge};
pub(crate) use draft::{Commented, Draft};
pub(crate) use quote::percentage;
use tables::{MAP_KEYS, MapTable, RULE_KEYS, RuleTable, TOP_LEVEL_KEYS, TopLevel};
use values::{Number, Strings};

/// Far more than anyone types. It keeps a checkpoint that is given by mistake from being read whole.
const MAX_FILE_BYTES: u64 = 1 << 20;
/// How much of a bad line a message quotes.
const QUOTED_CHARACTERS: usize = 80;
/// An unknown key within this many edits of a known one is taken for a typo.
const MAX_TYPO_EDITS: usize = 2;
const SEE_THE_MANUAL: &str = "see the example in docs/gate.md";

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
        PolicyFile::new(&name, &text::decode(&bytes)).policy()
    }

    /// Parses the text of a policy file.
    ///
    /// # Errors
    /// As [`Self::from_file`].
    pub fn from_toml(text: &str) -> Result<Self> {
        PolicyFile::new("policy", text).policy()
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
    /// The offset of each newline.
    line_ends: Vec<usize>,
}

impl<'a> PolicyFile<'a> {
    fn new(name: &'a str, text: &'a str) -> Self {
        let line_ends = text.match_indices('\n').map(|(offset, _)| offset);
        Self {
            name,
            text,
            line_ends: line_ends.collect(),
        }
    }

    fn policy(&self) -> Result<Policy> {
        let mut root = DeTable::parse(self.text).map_err(|error| {
            let advice = "correct the TOML; a pattern with backslashes goes in 'single quotes'";
            self.toml_error(&error, advice)
        })?;
        let rules = root.get_mut().remove("rule");
        let maps = root.get_mut().remove("map");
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
            min_rel_l2: self.min_rel_l2(fields.min_rel_l2)?,
            before_prefix: fields.before_prefix,
            after_prefix: fields.after_prefix,
            rules: self.each_table("rule", rules, Self::rule)?,
            maps: self.each_table("map", maps, Self::map)?,
        })
    }

    /// Reads the `[[key]]` tables.
    fn each_table<T>(
        &self,
        key: &str,
        value: Option<Spanned<DeValue>>,
        read: fn(&Self, Spanned<DeTable>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let Some(value) = value else {
            return Ok(Vec::new());
        };
        let Some(items) = value.get_ref().as_array() else {
            return Err(self.expected(&format!("[[{key}]] tables"), &value));
        };
        let mut tables = Vec::new();
        for item in items {
            let Some(table) = item.get_ref().as_table() else {
                return Err(self.expected("a table", item));
            };
            tables.push(read(self, Spanned::new(item.span(), table.clone()))?);
        }
        Ok(tables)
    }

    fn rule(&self, table: Spanned<DeTable>) -> Result<Rule> {
        let span = table.span();
        let Table::<RuleTable> { limits, fields } = self.read_table(table, RULE_KEYS)?;
        let rule = Rule {
            patterns: self.list(fields.patterns)?,
            limits,
            frozen: fields.frozen,
            expect_changed: fields.expect_changed,
            min_rel_l2: self.min_rel_l2(fields.min_rel_l2)?,
            allow: self.allowances(fields.allow)?,
        };
        if rule.patterns.is_empty() {
            let error = Error::usage("this rule matches nothing", "add match = \"GLOB\"");
            return Err(self.locate(error, span));
        }
        Ok(rule)
    }

    fn map(&self, table: Spanned<DeTable>) -> Result<Map> {
        let span = table.span();
        for key in table.get_ref().keys() {
            if !MAP_KEYS.contains(&key.get_ref().as_ref()) {
                return Err(self.locate(unknown_key(key.get_ref(), MAP_KEYS), key.span()));
            }
        }
        let value = Spanned::new(span.clone(), DeValue::Table(table.into_inner()));
        let fields: MapTable = self.deserialize(value)?;
        let texts = |strings| Strings::each(strings).into_iter().map(Spanned::into_inner);
        let map = Map {
            from: texts(fields.from).collect(),
            to: texts(fields.to).collect(),
            concat: fields.concat,
            stack: fields.stack,
            rearrange: fields.rearrange,
            sizes: fields.sizes,
            scale: fields.scale,
            offset: fields.offset,
            unstack: fields.unstack,
            split: fields.split,
            source: Some(self.place(&span)),
        };
        map.check()?;
        Ok(map)
    }

    fn min_rel_l2(&self, number: Option<Spanned<Number>>) -> Result<Option<f64>> {
        let Some(number) = number else {
            return Ok(None);
        };
        let locate = |error| self.locate(error, number.span());
        let value = match number.get_ref() {
            Number::Plain(value) => *value,
            Number::Percentage(text) => Limits::parse_share(text).map_err(locate)?,
        };
        check_min_rel_l2(value).map_err(locate)?;
        Ok(Some(value))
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
            if name == Limit::Close.name() {
                self.require_true(value)?;
                limits.close = true;
            } else if let Some(limit) = Limit::named(name) {
                let number = limit_value(limit, self.deserialize(value)?);
                limits.set(
                    limit,
                    number.map_err(|error| self.locate(error, key.span()))?,
                );
            } else if own_keys.contains(&name) {
                own.insert(key, value);
            } else {
                let known_keys = [own_keys, &Limit::ALL.map(Limit::name)].concat();
                return Err(self.locate(unknown_key(name, &known_keys), key.span()));
            }
        }
        let fields = self.deserialize(Spanned::new(span, DeValue::Table(own)))?;
        Ok(Table { limits, fields })
    }

    /// `close = false` reads as if it lifted an earlier `close`. No limit is lifted: it is replaced.
    fn require_true(&self, value: Spanned<DeValue>) -> Result<()> {
        let span = value.span();
        if self.deserialize(value)? {
            return Ok(());
        }
        let advice = "leave it out; to demand equality of some tensors, give them atol = 0";
        Err(self.locate(Error::usage("close cannot be false", advice), span))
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
        error.in_file(self.place(&span))
    }

    fn place(&self, span: &Range<usize>) -> String {
        format!("{}, line {}", self.name, self.lines_before(span) + 1)
    }

    fn lines_before(&self, span: &Range<usize>) -> usize {
        self.line_ends.partition_point(|&end| end < span.start)
    }
}

fn limit_value(limit: Limit, number: Number) -> Result<f64> {
    let value = match number {
        Number::Plain(value) => value,
        Number::Percentage(text) if limit.is_relative() => Limits::parse_share(&text)?,
        Number::Percentage(text) => {
            let cause = format!("{} is no share, and cannot be {text}", limit.name());
            return Err(Error::usage(
                cause,
                "give a plain number, or use rtol or max-rel-l2",
            ));
        }
    };
    limit.check(value)?;
    Ok(value)
}

fn unknown_key(key: &str, known_keys: &[&str]) -> Error {
    let nearest = known_keys
        .iter()
        .min_by_key(|known| strsim::levenshtein(known, key));
    let typo_of = nearest.filter(|known| strsim::levenshtein(known, key) <= MAX_TYPO_EDITS);
    let advice = if TOP_LEVEL_KEYS.contains(&key) || Limit::named(key).is_some() {
        "move it above the first [[rule]] or [[map]]".to_owned()
    } else if let Some(known) = typo_of {
        format!("did you mean \"{known}\"?")
    } else {
        format!("use one of: {}", known_keys.join(", "))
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
            let value = if limit == Limit::Close { "true" } else { "1" };
            let text = format!("{name} = {value}\n[[rule]]\nmatch = '*'\n{name} = {value}");
            let policy = Policy::from_toml(&text).unwrap();
            assert_eq!(policy.limits.get(limit), Some(1.0));
            assert_eq!(policy.rules[0].limits.get(limit), Some(1.0));
        }
    }
}
