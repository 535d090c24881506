//! How many tensors each pattern matches. A gate that checks nothing must not pass.

use std::cmp::Reverse;

use crate::error::{Error, Result};
use crate::names::{Names, Pattern};
use crate::policy::{Kind, Policy};
use crate::result::PatternMatch;
use crate::text::some_of;

/// How many names the error for an unmatched pattern suggests.
const SUGGESTIONS: usize = 3;
/// How much of a pattern is used to rank them, which bounds the cost for each name.
const MAX_BIGRAMS: usize = 200;
const CHECK_THE_PATHS: &str = "check that the paths are those of the weights";

/// Counts each pattern's matches, given the names of `all` tensors before filtering.
///
/// # Errors
/// If a pattern that is meant to check something matches nothing, or no tensor is left.
pub(in crate::pipeline) fn count_matches(
    policy: &Policy,
    all: &[Names],
) -> Result<Vec<PatternMatch>> {
    let mut counter = Counter {
        all,
        matches: Vec::new(),
    };
    counter.require("only", &policy.only, all)?;
    counter.count("ignore", &policy.ignore, all);

    let selected: Vec<Names> = all
        .iter()
        .copied()
        .filter(|&names| policy.selects(names))
        .collect();
    if all.is_empty() {
        return Err(Error::usage(
            "there are no tensors to compare",
            CHECK_THE_PATHS,
        ));
    }
    if selected.is_empty() {
        return Err(Error::usage(
            "--only and --ignore leave no tensors to compare",
            "loosen the patterns",
        ));
    }

    counter.require("frozen", &policy.frozen, &selected)?;
    counter.require("expect-changed", &policy.expect_changed, &selected)?;
    for allowance in policy.all_allowances() {
        // Its pattern goes by metadata keys.
        if allowance.kind == Kind::Metadata {
            continue;
        }
        let option = format!("allow {}", allowance.kind.name());
        counter.count(&option, allowance.pattern.as_slice(), &selected);
    }
    for rule in &policy.rules {
        // A rule that only allows may list the names of several models. One that checks may have no typo.
        let is_used = || selected.iter().any(|names| names.match_any(&rule.patterns));
        if !rule.checks_something() && is_used() {
            counter.count("rule", &rule.patterns, &selected);
        } else {
            counter.require("rule", &rule.patterns, &selected)?;
        }
    }
    Ok(counter.matches)
}

/// Fails as [`count_matches`] does.
pub(in crate::pipeline) fn refuse_idle_patterns(policy: &Policy, all: &[Names]) -> Result<()> {
    count_matches(policy, all)?;
    Ok(())
}

struct Counter<'a> {
    all: &'a [Names<'a>],
    matches: Vec<PatternMatch>,
}

impl Counter<'_> {
    /// Records the matches of one option's patterns.
    fn count(&mut self, option: &str, patterns: &[Pattern], among: &[Names]) {
        for pattern in patterns {
            self.count_one(option, pattern, among);
        }
    }

    /// As [`Self::count`], for patterns that must each match something.
    fn require(&mut self, option: &str, patterns: &[Pattern], among: &[Names]) -> Result<()> {
        for pattern in patterns {
            if self.count_one(option, pattern, among) == 0 {
                return Err(unmatched(option, pattern, self.all));
            }
        }
        Ok(())
    }

    fn count_one(&mut self, option: &str, pattern: &Pattern, among: &[Names]) -> usize {
        let tensors = among
            .iter()
            .filter(|names| names.match_pattern(pattern))
            .count();
        self.matches.push(PatternMatch {
            option: option.to_owned(),
            pattern: pattern.to_string(),
            tensors,
        });
        tensors
    }
}

fn unmatched(option: &str, pattern: &Pattern, all: &[Names]) -> Error {
    let cause = match option {
        "rule" => format!("the policy rule \"{pattern}\" matches no tensor"),
        flag => format!("--{flag} \"{pattern}\" matches no tensor"),
    };
    if all.is_empty() {
        return Error::usage(cause, CHECK_THE_PATHS);
    }
    if all.iter().any(|names| names.match_pattern(pattern)) {
        let cause = format!("{cause} that --only and --ignore leave");
        return Error::usage(cause, "loosen those, or drop this pattern");
    }
    let nearest = some_of(&nearest_names(pattern, all), SUGGESTIONS);
    Error::usage(
        cause,
        format!("a pattern must match a whole name; the nearest are {nearest}"),
    )
}

/// The names that hold most of the pattern's bigrams. An edit distance would charge for what a `*`
/// stands for.
fn nearest_names<'a>(pattern: &Pattern, all: &[Names<'a>]) -> Vec<&'a str> {
    let bigrams: Vec<&[u8]> = bigrams_of(pattern.as_str())
        .filter(|bigram| !bigram.contains(&b'*'))
        .take(MAX_BIGRAMS)
        .collect();
    let shared_bigrams = |name: &str| {
        let is_in_name = |bigram: &[u8]| bigrams_of(name).any(|own| own == bigram);
        bigrams.iter().filter(|bigram| is_in_name(bigram)).count()
    };
    let mut names: Vec<&str> = all.iter().map(|names| names.latest()).collect();
    names.sort_by_cached_key(|&name| (Reverse(shared_bigrams(name)), name.len(), name));
    names.truncate(SUGGESTIONS);
    names
}

fn bigrams_of(text: &str) -> impl Iterator<Item = &[u8]> {
    text.as_bytes().windows(2)
}
