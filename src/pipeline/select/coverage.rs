//! How many tensors each pattern matches. A gate that checks nothing must not pass.

use std::cmp::Reverse;

use crate::error::{Error, Result};
use crate::names::{Names, Pattern, PatternSet};
use crate::policy::{Kind, Matcher, Policy};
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

    let matcher = Matcher::new(policy);
    let selected: Vec<Names> = all
        .iter()
        .copied()
        .filter(|&names| matcher.selects(names))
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
    counter.count_allowances(policy, &selected);
    counter.count_rules(policy, &selected)?;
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
        self.record(
            option,
            patterns,
            &PatternSet::new(patterns).count_matches(among),
        );
    }

    /// As [`Self::count`], for patterns that must each match something.
    fn require(&mut self, option: &str, patterns: &[Pattern], among: &[Names]) -> Result<()> {
        let counts = PatternSet::new(patterns).count_matches(among);
        self.record(option, patterns, &counts);
        self.refuse_unmatched(option, patterns, &counts)
    }

    fn count_allowances(&mut self, policy: &Policy, among: &[Names]) {
        let mut kinds = Vec::new();
        let mut patterns = Vec::new();
        for allowance in policy.all_allowances() {
            // A pattern on metadata goes by keys, and not by tensors.
            if let Some(pattern) = &allowance.pattern
                && allowance.kind != Kind::Metadata
            {
                kinds.push(allowance.kind);
                patterns.push(pattern.clone());
            }
        }
        let counts = PatternSet::new(&patterns).count_matches(among);
        for (index, kind) in kinds.into_iter().enumerate() {
            self.record(
                &format!("allow {}", kind.name()),
                &patterns[index..=index],
                &counts[index..=index],
            );
        }
    }

    fn count_rules(&mut self, policy: &Policy, among: &[Names]) -> Result<()> {
        let all_patterns = policy.rules.iter().flat_map(|rule| &rule.patterns);
        let mut all_counts = PatternSet::new(all_patterns)
            .count_matches(among)
            .into_iter();
        for rule in &policy.rules {
            let counts: Vec<usize> = all_counts.by_ref().take(rule.patterns.len()).collect();
            self.record("rule", &rule.patterns, &counts);
            // A rule that only allows may list the names of several models. One that checks may have no typo.
            let is_unused = counts.iter().all(|&count| count == 0);
            if rule.checks_something() || is_unused {
                self.refuse_unmatched("rule", &rule.patterns, &counts)?;
            }
        }
        Ok(())
    }

    fn record(&mut self, option: &str, patterns: &[Pattern], counts: &[usize]) {
        for (pattern, &tensors) in patterns.iter().zip(counts) {
            self.matches.push(PatternMatch {
                option: option.to_owned(),
                pattern: pattern.to_string(),
                tensors,
            });
        }
    }

    fn refuse_unmatched(&self, option: &str, patterns: &[Pattern], counts: &[usize]) -> Result<()> {
        match counts.iter().position(|&count| count == 0) {
            Some(index) => Err(unmatched(option, &patterns[index], self.all)),
            None => Ok(()),
        }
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
