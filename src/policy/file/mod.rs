//! The policy file: TOML whose keys are the names of the flags.
//!
//! A key of the top level is one of the [`settings`](super::settings). A `[[rule]]` takes some of those
//! too, and serde reads the rest of it.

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
use toml::de::{DeString, DeTable, DeValue, ValueDeserializer};

use super::settings::ON;
use super::{Map, Policy, PolicySetting, Rule, SettingKind};
use crate::error::{Error, Result};
use crate::text::{self, abridge};
pub(crate) use draft::{Commented, Draft};
pub(crate) use quote::percentage;
use tables::{MAP_KEYS, MapTable, RULE_KEYS, RuleTable, rule_keys, top_level_keys};
use values::{Number, Strings};

/// Far more than anyone types. It keeps a checkpoint that is given by mistake from being read whole.
const MAX_FILE_BYTES: u64 = 1 << 20;
/// How much of a bad line a message quotes.
const QUOTED_CHARACTERS: usize = 80;
/// An unknown key within this many edits of a known one is taken for a typo.
const MAX_TYPO_EDITS: usize = 2;
const SEE_THE_MANUAL: &str = "see the example in docs/gate.md";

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
        let mut policy = Policy::default();
        for (key, value) in root.into_inner() {
            match PolicySetting::named(key.get_ref()) {
                Some(setting) => self.apply(setting, value, &mut policy)?,
                None => return Err(self.unknown_key(&key, &top_level_keys())),
            }
        }
        policy.rules = self.each_table("rule", rules, Self::rule)?;
        policy.maps = self.each_table("map", maps, Self::map)?;
        Ok(policy)
    }

    /// Gives a setting its value as a flag would, once the value is seen to have the right type.
    fn apply(
        &self,
        known: &PolicySetting,
        value: Spanned<DeValue>,
        policy: &mut Policy,
    ) -> Result<()> {
        let span = value.span();
        let one = |text: String| vec![Spanned::new(span.clone(), text)];
        let texts = match known.setting.kind {
            SettingKind::Switch => {
                self.require_true(value)?;
                one(ON.to_owned())
            }
            SettingKind::Count | SettingKind::Number | SettingKind::Share => {
                one(self.deserialize::<Number>(value)?.text)
            }
            SettingKind::Text | SettingKind::Path => one(self.deserialize(value)?),
            SettingKind::List => Strings::each(Some(self.deserialize(value)?)),
        };
        for text in texts {
            let outcome = known.apply(policy, text.get_ref());
            outcome.map_err(|error| self.locate(error, text.span()))?;
        }
        Ok(())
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
        // The settings that a rule shares with the top level.
        let mut shared = Policy::default();
        let mut own = DeTable::new();
        for (key, value) in table.into_inner() {
            let name: &str = key.get_ref();
            if RULE_KEYS.contains(&name) {
                own.insert(key, value);
            } else if let Some(setting) = PolicySetting::named(name)
                && rule_keys().contains(&name)
            {
                self.apply(setting, value, &mut shared)?;
            } else {
                return Err(self.unknown_key(&key, &rule_keys()));
            }
        }
        let own: RuleTable = self.deserialize(Spanned::new(span.clone(), DeValue::Table(own)))?;
        let rule = Rule {
            patterns: self.list(own.patterns)?,
            limits: shared.limits,
            frozen: own.frozen,
            expect_changed: own.expect_changed,
            min_rel_l2: shared.min_rel_l2,
            allow: shared.allow,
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
                return Err(self.unknown_key(key, MAP_KEYS));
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

    /// Parses a string as its flag would.
    fn parse<T>(&self, text: Spanned<String>, parse: fn(&str) -> Result<T>) -> Result<T> {
        parse(text.get_ref()).map_err(|error| self.locate(error, text.span()))
    }

    fn unknown_key(&self, key: &Spanned<DeString>, known_keys: &[&str]) -> Error {
        self.locate(unknown_key(key.get_ref(), known_keys), key.span())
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

fn unknown_key(key: &str, known_keys: &[&str]) -> Error {
    let nearest = known_keys
        .iter()
        .min_by_key(|known| strsim::levenshtein(known, key));
    let typo_of = nearest.filter(|known| strsim::levenshtein(known, key) <= MAX_TYPO_EDITS);
    let advice = if top_level_keys().contains(&key) {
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
    use crate::policy::Limit;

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
