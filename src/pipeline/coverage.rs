//! How many tensors each pattern matches. A gate that checks nothing must not pass.

use crate::error::{Error, Result};
use crate::names::Pattern;
use crate::policy::{Names, Policy};
use crate::result::PatternMatch;

impl Policy {
    /// Counts each pattern's matches among `all` tensors, before filtering.
    ///
    /// Fails if a pattern that is meant to check something matches nothing, or no tensor is left.
    pub(crate) fn coverage(&self, all: &[Names]) -> Result<Vec<PatternMatch>> {
        let selected: Vec<Names> = all
            .iter()
            .copied()
            .filter(|&names| self.selects(names))
            .collect();
        let mut matches = Vec::new();
        let mut count = |option: &str, pattern: &Pattern, among: &[Names], required: bool| {
            let tensors = among.iter().filter(|names| names.fit(pattern)).count();
            matches.push(PatternMatch {
                option: option.to_owned(),
                pattern: pattern.to_string(),
                tensors,
            });
            if tensors == 0 && required {
                Err(unmatched(option, pattern, all))
            } else {
                Ok(())
            }
        };
        self.only
            .iter()
            .try_for_each(|pattern| count("only", pattern, all, true))?;
        self.ignore
            .iter()
            .try_for_each(|pattern| count("ignore", pattern, all, false))?;
        if selected.is_empty() {
            return Err(match all {
                [] => Error::usage(
                    "there are no tensors to compare",
                    "check that the paths are those of the weights",
                ),
                _ => Error::usage(
                    "--only and --ignore leave no tensors to compare",
                    "loosen the patterns",
                ),
            });
        }
        self.frozen
            .iter()
            .try_for_each(|pattern| count("frozen", pattern, &selected, true))?;
        self.expect_changed
            .iter()
            .try_for_each(|pattern| count("expect-changed", pattern, &selected, true))?;
        for allowance in self.all_allowances() {
            let option = format!("allow {}", allowance.kind.name());
            allowance
                .pattern
                .iter()
                .try_for_each(|pattern| count(&option, pattern, &selected, false))?;
        }
        // A rule that only allows may list the names of several models. One that checks may have no typo.
        for rule in &self.rules {
            let checks = rule.frozen == Some(true)
                || rule.expect_changed == Some(true)
                || !rule.limits.is_empty();
            let required = checks || !selected.iter().any(|names| names.fit_any(&rule.patterns));
            rule.patterns
                .iter()
                .try_for_each(|pattern| count("rule", pattern, &selected, required))?;
        }
        Ok(matches)
    }
}

fn unmatched(option: &str, pattern: &Pattern, all: &[Names]) -> Error {
    let given = if option == "rule" {
        "the policy rule".to_owned()
    } else {
        format!("--{option}")
    };
    let cause = format!("{given} \"{pattern}\" matches no tensor");
    if all.iter().any(|names| names.fit(pattern)) {
        return Error::usage(
            cause + " that --only and --ignore leave",
            "loosen those, or drop this pattern",
        );
    }
    // Ranked by the share of the pattern's character pairs that a name has, so `*` costs nothing.
    let pairs: Vec<&[u8]> = pattern
        .as_str()
        .as_bytes()
        .windows(2)
        .filter(|pair| !pair.contains(&b'*'))
        .take(200)
        .collect();
    let shared = |name: &str| {
        pairs
            .iter()
            .filter(|pair| name.as_bytes().windows(2).any(|other| other == **pair))
            .count()
    };
    let mut names: Vec<_> = all
        .iter()
        .filter_map(|names| names.1.or(names.0))
        .map(|name| (std::cmp::Reverse(shared(name)), name.len(), name))
        .collect();
    names.sort_unstable();
    let nearest: Vec<_> = names.iter().take(3).map(|(.., name)| *name).collect();
    match nearest[..] {
        [] => Error::usage(cause, "check that the paths are those of the weights"),
        _ => Error::usage(
            cause,
            format!(
                "a pattern must match a whole name; the nearest are {}",
                crate::text::some_of(&nearest, 3)
            ),
        ),
    }
}
