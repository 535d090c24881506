//! How many tensors each pattern matches. A gate that checks nothing must not pass.

use std::borrow::Cow;

use crate::error::{Error, Result};
use crate::names::{Names, Pattern, PatternSet, nearest_names};
use crate::policy::{Kind, Matcher, Policy};
use crate::result::PatternMatch;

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
    let mut selected = Cow::Borrowed(all);
    if !all.iter().all(|&names| matcher.selects(names)) {
        selected.to_mut().retain(|&names| matcher.selects(names));
    }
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
    refuse_demands_on_parts(policy, all)
}

/// Fails if a pattern that demands something matches only some of the tensors that a map joins.
/// It would not hold for the joined tensor, and so not for those either.
fn refuse_demands_on_parts(policy: &Policy, all: &[Names]) -> Result<()> {
    let checking_rules = policy.rules.iter().filter(|rule| rule.checks_something());
    let demands: Vec<&Pattern> = [&policy.only, &policy.frozen, &policy.expect_changed]
        .into_iter()
        .chain(checking_rules.map(|rule| &rule.patterns))
        .flatten()
        .collect();
    let set = PatternSet::new(demands.iter().copied());
    for &names in all.iter().filter(|names| names.sources.len() > 1) {
        let on_whole = set.matching(names);
        for source in names.sources {
            let on_part = set.matching(Names::single(source));
            if let Some(&index) = on_part.iter().find(|index| !on_whole.contains(index)) {
                let joined = names.latest();
                let cause = format!(
                    "\"{}\" matches {source}, which a map makes only a part of {joined}",
                    demands[index]
                );
                return Err(Error::usage(
                    cause,
                    "match the joined tensor, or all of its parts",
                ));
            }
        }
    }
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
    let nearest = nearest_names(pattern, all.iter().map(|names| names.latest()).collect());
    Error::usage(
        cause,
        format!("a pattern must match a whole name; the nearest are {nearest}"),
    )
}
