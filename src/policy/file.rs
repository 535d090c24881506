//! The policy file: TOML whose keys are the names of the flags.

use std::ops::Range;
use std::str::FromStr;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Allowance, Limits, Policy, Rule, limits, parse_cast};
use crate::error::{Error, Result};
use crate::text::abridge;

type Value<'a> = Spanned<DeValue<'a>>;

const TOP_KEYS: [&str; 9] = [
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
const RULE_KEYS: [&str; 4] = ["match", "frozen", "expect-changed", "allow"];

struct Source<'a> {
    name: &'a str,
    text: &'a str,
}

pub(super) fn parse(name: &str, text: &str) -> Result<Policy> {
    let source = Source { name, text };
    let table = DeTable::parse(text).map_err(|error| {
        let advice = "correct the TOML; a pattern with backslashes goes in 'single quotes'";
        let span = error.span().unwrap_or_default();
        // Quoted, so that a character which cannot be seen shows as its escape.
        let line = text
            .split('\n')
            .nth(source.line(&span) - 1)
            .unwrap_or_default();
        source.at(
            span,
            Error::usage(
                format!("{}, in {:?}", error.message(), abridge(line, 80)),
                advice,
            ),
        )
    })?;
    let mut policy = Policy::default();
    for (key, value) in table.get_ref() {
        match key.get_ref().as_ref() {
            "only" => policy.only = source.list(value)?,
            "ignore" => policy.ignore = source.list(value)?,
            "frozen" => policy.frozen = source.list(value)?,
            "expect-changed" => policy.expect_changed = source.list(value)?,
            "allow" => policy.allow = source.allowances(value)?,
            "deny" => policy.deny = source.list(value)?,
            "rename" => policy.renames = source.list(value)?,
            "cast" => policy.cast = Some(source.string(value, parse_cast)?),
            "rule" => {
                let rules = value
                    .get_ref()
                    .as_array()
                    .ok_or_else(|| source.expected(value, "[[rule]] tables"))?;
                policy.rules = rules
                    .iter()
                    .map(|rule| source.rule(rule))
                    .collect::<Result<_>>()?;
            }
            other => source.limit(&mut policy.limits, other, key.span(), value, &TOP_KEYS)?,
        }
    }
    Ok(policy)
}

impl Source<'_> {
    fn line(&self, span: &Range<usize>) -> usize {
        1 + self
            .text
            .bytes()
            .take(span.start)
            .filter(|&byte| byte == b'\n')
            .count()
    }

    fn at(&self, span: Range<usize>, error: Error) -> Error {
        let line = self.line(&span);
        error.in_file(format_args!("{}, line {line}", self.name))
    }

    fn expected(&self, value: &Value, what: &str) -> Error {
        let cause = format!("expected {what}, found {}", value.get_ref().type_str());
        self.at(
            value.span(),
            Error::usage(cause, "see the example in docs/gate.md"),
        )
    }

    fn string<T>(&self, value: &Value, parse: impl Fn(&str) -> Result<T>) -> Result<T> {
        let text = value
            .get_ref()
            .as_str()
            .ok_or_else(|| self.expected(value, "a string"))?;
        parse(text).map_err(|error| self.at(value.span(), error))
    }

    /// A string, or an array of them.
    fn strings<T>(&self, value: &Value, parse: impl Fn(&str) -> Result<T>) -> Result<Vec<T>> {
        let items = value
            .get_ref()
            .as_array()
            .map_or(std::slice::from_ref(value), |items| items);
        items.iter().map(|item| self.string(item, &parse)).collect()
    }

    fn list<T: FromStr<Err = Error>>(&self, value: &Value) -> Result<Vec<T>> {
        self.strings(value, str::parse)
    }

    fn allowances(&self, value: &Value) -> Result<Vec<Allowance>> {
        Ok(self.strings(value, Allowance::parse_list)?.concat())
    }

    fn flag(&self, value: &Value) -> Result<Option<bool>> {
        value
            .get_ref()
            .as_bool()
            .map(Some)
            .ok_or_else(|| self.expected(value, "true or false"))
    }

    fn limit(
        &self,
        limits: &mut Limits,
        key: &str,
        span: Range<usize>,
        value: &Value,
        other_keys: &[&str],
    ) -> Result<()> {
        let names = limits.slots().map(|(name, _)| name);
        let Some((_, slot)) = limits.slots().into_iter().find(|(name, _)| *name == key) else {
            let advice = match names
                .iter()
                .chain(other_keys)
                .find(|known| strsim::levenshtein(known, key) <= 2)
            {
                _ if TOP_KEYS.contains(&key) => "move it above the first [[rule]]".to_owned(),
                Some(near) => format!("did you mean \"{near}\"?"),
                None => format!("use one of: {}", [other_keys, &names].concat().join(", ")),
            };
            return Err(self.at(span, Error::usage(format!("unknown key \"{key}\""), advice)));
        };
        let number = match value.get_ref() {
            DeValue::Float(float) => float.as_str().parse().ok(),
            DeValue::Integer(integer) => i64::from_str_radix(integer.as_str(), integer.radix())
                .ok()
                .map(|n| n as f64),
            _ => None,
        };
        let number = *slot
            .insert(number.ok_or_else(|| self.expected(value, &format!("a number for {key}")))?);
        limits::check(key, number).map_err(|error| self.at(span, error))
    }

    fn rule(&self, table: &Value) -> Result<Rule> {
        let mut rule = Rule::default();
        for (key, value) in table
            .get_ref()
            .as_table()
            .ok_or_else(|| self.expected(table, "a table"))?
        {
            match key.get_ref().as_ref() {
                "match" => rule.patterns = self.list(value)?,
                "frozen" => rule.frozen = self.flag(value)?,
                "expect-changed" => rule.expect_changed = self.flag(value)?,
                "allow" => rule.allow = self.allowances(value)?,
                other => self.limit(&mut rule.limits, other, key.span(), value, &RULE_KEYS)?,
            }
        }
        if rule.patterns.is_empty() {
            return Err(self.at(
                table.span(),
                Error::usage("this rule matches nothing", "add match = \"GLOB\""),
            ));
        }
        Ok(rule)
    }
}
