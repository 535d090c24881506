//! The keys of each table of a policy file, besides the limits.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

use super::values::{Number, Strings};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct TopLevel {
    pub only: Option<Spanned<Strings>>,
    pub ignore: Option<Spanned<Strings>>,
    pub frozen: Option<Spanned<Strings>>,
    pub expect_changed: Option<Spanned<Strings>>,
    pub allow: Option<Spanned<Strings>>,
    pub deny: Option<Spanned<Strings>>,
    pub rename: Option<Spanned<Strings>>,
    pub cast: Option<Spanned<String>>,
    pub min_rel_l2: Option<Spanned<Number>>,
    pub before_prefix: Option<String>,
    pub after_prefix: Option<String>,
}

pub(super) const TOP_LEVEL_KEYS: &[&str] = &[
    "only",
    "ignore",
    "frozen",
    "expect-changed",
    "allow",
    "deny",
    "rename",
    "cast",
    "min-rel-l2",
    "before-prefix",
    "after-prefix",
    "rule",
    "map",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct RuleTable {
    #[serde(rename = "match")]
    pub patterns: Option<Spanned<Strings>>,
    pub frozen: Option<bool>,
    pub expect_changed: Option<bool>,
    pub min_rel_l2: Option<Spanned<Number>>,
    pub allow: Option<Spanned<Strings>>,
}

pub(super) const RULE_KEYS: &[&str] = &["match", "frozen", "expect-changed", "min-rel-l2", "allow"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MapTable {
    pub from: Option<Spanned<Strings>>,
    pub to: Option<Spanned<Strings>>,
    pub concat: Option<i64>,
    pub stack: Option<String>,
    pub rearrange: Option<String>,
    #[serde(default)]
    pub sizes: BTreeMap<String, u64>,
    pub scale: Option<f64>,
    pub offset: Option<f64>,
    pub unstack: Option<String>,
    pub split: Option<i64>,
}

pub(super) const MAP_KEYS: &[&str] = &[
    "from",
    "to",
    "concat",
    "stack",
    "rearrange",
    "sizes",
    "scale",
    "offset",
    "unstack",
    "split",
];
