//! Refuses a demand on a stored part of a quantized weight, which has no row to be checked in.
//!
//! The demand is not passed on to the weight. There `--expect-changed` on a scale would be met by a
//! change in the codes, and a limit for scales would replace that for weights.

use crate::error::{Error, Result};
use crate::names::{Names, Pattern, PatternSet};
use crate::pipeline::pairing::Tensors;
use crate::policy::{Matcher, Policy};

/// All the patterns that demand something, indexed together.
struct Demands<'a> {
    set: PatternSet<'a>,
    /// In the order of the set.
    each: Vec<Demand<'a>>,
}

struct Demand<'a> {
    pattern: &'a Pattern,
    source: Source,
}

/// Where a pattern was given. All the patterns of one source demand the same.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Flag(&'static str),
    /// By its index in the policy.
    Rule(usize),
}

/// Fails if a pattern demands something of a part, and the same is not demanded of its weight.
pub(super) fn refuse_demands<'a>(
    policy: &Policy,
    matcher: &Matcher,
    rows: impl Iterator<Item = Tensors<'a>>,
) -> Result<()> {
    let demands = Demands::of(policy);
    if demands.set.is_empty() {
        return Ok(());
    }
    for row in rows {
        for part in part_names(row) {
            let part_names = Names::single(&part);
            if matcher.selects(part_names)
                && let Some(demand) = demands.on_part_alone(part_names, row.names())
            {
                return Err(demand.refusal(&part, row.names().latest()));
            }
        }
    }
    Ok(())
}

fn part_names(row: Tensors) -> Vec<String> {
    let mut names = Vec::new();
    for tensor in [row.before, row.after].into_iter().flatten() {
        if let Some(parts) = &tensor.history.parts {
            names.extend(parts.names(tensor.stored_name()));
        }
    }
    names
}

impl<'a> Demands<'a> {
    fn of(policy: &'a Policy) -> Self {
        let mut each = Vec::new();
        let mut add = |source, patterns: &'a [Pattern]| {
            each.extend(patterns.iter().map(|pattern| Demand { pattern, source }));
        };
        add(Source::Flag("only"), &policy.only);
        add(Source::Flag("frozen"), &policy.frozen);
        add(Source::Flag("expect-changed"), &policy.expect_changed);
        for (index, rule) in policy.rules.iter().enumerate() {
            if rule.checks_something() {
                add(Source::Rule(index), &rule.patterns);
            }
        }
        Self {
            set: PatternSet::new(each.iter().map(|demand| demand.pattern)),
            each,
        }
    }

    fn matching(&self, names: Names) -> Vec<&Demand<'a>> {
        let indices = self.set.matching(names);
        indices.into_iter().map(|index| &self.each[index]).collect()
    }

    /// A demand on `part` from a source that has none on `weight`.
    fn on_part_alone(&self, part: Names, weight: Names) -> Option<&Demand<'a>> {
        let on_weight = self.matching(weight);
        let is_on_weight = |source| on_weight.iter().any(|demand| demand.source == source);
        let on_part = self.matching(part);
        on_part
            .into_iter()
            .find(|demand| !is_on_weight(demand.source))
    }
}

impl Demand<'_> {
    fn refusal(&self, part: &str, weight: &str) -> Error {
        let pattern = self.pattern;
        let demand = match self.source {
            Source::Flag(flag) => format!("--{flag} \"{pattern}\""),
            Source::Rule(_) => format!("the policy rule \"{pattern}\""),
        };
        Error::usage(
            format!("{demand} matches {part}, which is compared only as a part of {weight}"),
            "match that weight too, or narrow the pattern; --raw compares the parts as stored",
        )
    }
}
