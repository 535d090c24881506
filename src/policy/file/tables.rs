//! The keys of each table of a policy file.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

use super::values::Strings;
use crate::policy::{Limit, MIN_REL_L2, POLICY_SETTINGS};

pub(super) fn top_level_keys() -> Vec<&'static str> {
    let settings = POLICY_SETTINGS.iter().map(|known| known.setting.name);
    settings.chain(["rule", "map"]).collect()
}

/// The keys of a `[[rule]]` that are no settings, or that take other values than those.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(super) struct RuleTable {
    #[serde(rename = "match")]
    pub patterns: Option<Spanned<Strings>>,
    pub frozen: Option<bool>,
    pub expect_changed: Option<bool>,
}

pub(super) const RULE_KEYS: &[&str] = &["match", "frozen", "expect-changed"];

/// All that a `[[rule]]` takes.
pub(super) fn rule_keys() -> Vec<&'static str> {
    [
        RULE_KEYS,
        &[MIN_REL_L2, "allow"],
        &Limit::ALL.map(Limit::name),
    ]
    .concat()
}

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
