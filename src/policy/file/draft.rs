//! Writes a policy file, with a comment above each entry.

use std::fmt::Display;

use super::{MAX_FILE_BYTES, quote};
use crate::error::{Error, ErrorKind, Result};
use crate::policy::{Map, Policy, Rule};
use crate::text::escape;

/// A list that would make its line longer than this gets a line for each item.
const MAX_LINE_BYTES: usize = 100;

pub(crate) struct Commented<T> {
    pub comment: String,
    pub entry: T,
}

/// A policy that is to be written. It has only the keys that measuring a pair can set.
pub(crate) struct Draft {
    /// The lines of the comment that opens the file.
    pub heading: Vec<String>,
    /// Its filters, prefixes, renames and cast are written, and nothing else.
    pub top_level: Policy,
    /// A comment on the renames, if some are not the user's own.
    pub rename_comment: Option<String>,
    pub maps: Vec<Commented<Map>>,
    /// Of the limits, `max-rel-l2` is written.
    pub rules: Vec<Commented<Rule>>,
}

impl Draft {
    /// # Errors
    /// If it is too long to be read back from a file.
    pub fn to_toml(&self) -> Result<String> {
        let mut heading = Block::default();
        for line in &self.heading {
            heading.comment(line);
        }
        let mut blocks = vec![heading.text, self.top_level_block().text];
        blocks.extend(self.maps.iter().map(|map| map_block(map).text));
        blocks.extend(self.rules.iter().map(|rule| rule_block(rule).text));
        blocks.retain(|block| !block.is_empty());

        let text = blocks.join("\n");
        if text.len() as u64 > MAX_FILE_BYTES {
            let cause = format!(
                "the policy would take {} bytes, and a policy file may have 1 MiB at most",
                text.len()
            );
            let advice = "write one for each part with --only, or pair the names with --rename";
            return Err(Error::new(ErrorKind::Limit, cause, advice));
        }
        Ok(text)
    }

    fn top_level_block(&self) -> Block {
        let policy = &self.top_level;
        let mut block = Block::default();
        block.strings("only", &policy.only);
        block.strings("ignore", &policy.ignore);
        block.strings("before-prefix", policy.before_prefix.as_slice());
        block.strings("after-prefix", policy.after_prefix.as_slice());
        if let Some(dtype) = &policy.cast {
            block.comment("Where AFTER has this dtype, BEFORE is rounded to it first.");
            block.strings("cast", &[dtype.name().to_lowercase()]);
        }
        if let Some(comment) = &self.rename_comment {
            block.comment(comment);
        }
        block.strings("rename", &policy.renames);
        block
    }
}

fn map_block(commented: &Commented<Map>) -> Block {
    let map = &commented.entry;
    let mut block = Block::table("map", &commented.comment);
    block.strings("from", &map.from);
    block.strings("to", &map.to);
    block.value("concat", map.concat);
    block.strings("stack", map.stack.as_slice());
    block.strings("rearrange", map.rearrange.as_slice());
    let mut sizes = Vec::new();
    for (axis, size) in &map.sizes {
        let is_bare_key = axis
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let key = if is_bare_key {
            axis.clone()
        } else {
            quote::string(axis)
        };
        sizes.push(format!("{key} = {size}"));
    }
    if !sizes.is_empty() {
        block.line("sizes", format_args!("{{ {} }}", sizes.join(", ")));
    }
    // `Debug` gives a float its point or its exponent, without which TOML reads an integer.
    block.value("scale", map.scale.map(|scale| format!("{scale:?}")));
    block.value("offset", map.offset.map(|offset| format!("{offset:?}")));
    block.strings("unstack", map.unstack.as_slice());
    block.value("split", map.split);
    block
}

fn rule_block(commented: &Commented<Rule>) -> Block {
    let rule = &commented.entry;
    let mut block = Block::table("rule", &commented.comment);
    block.strings("match", &rule.patterns);
    block.strings("allow", &rule.allow);
    block.value("frozen", rule.frozen);
    block.value("max-rel-l2", rule.limits.max_rel_l2.map(quote::share));
    block
}

/// Lines that belong together. A key that has no value is left out.
#[derive(Default)]
struct Block {
    text: String,
}

impl Block {
    fn table(name: &str, comment: &str) -> Self {
        let mut block = Self::default();
        block.comment(comment);
        block.text += &format!("[[{name}]]\n");
        block
    }

    fn comment(&mut self, text: &str) {
        self.text += &format!("# {}\n", escape(text));
    }

    fn line(&mut self, key: &str, value: impl Display) {
        self.text += &format!("{key} = {value}\n");
    }

    fn value(&mut self, key: &str, value: Option<impl Display>) {
        if let Some(value) = value {
            self.line(key, value);
        }
    }

    /// A list of one is written as its string.
    fn strings(&mut self, key: &str, items: &[impl Display]) {
        let quoted: Vec<String> = items
            .iter()
            .map(|item| quote::string(&item.to_string()))
            .collect();
        if quoted.len() <= 1 {
            return self.value(key, quoted.first());
        }
        let on_one_line = format!("[{}]", quoted.join(", "));
        if key.len() + " = ".len() + on_one_line.len() <= MAX_LINE_BYTES {
            self.line(key, on_one_line);
        } else {
            self.line(key, format_args!("[\n  {},\n]", quoted.join(",\n  ")));
        }
    }
}
