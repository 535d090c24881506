//! What the policy says of one tensor: whether it is compared, and the checks that hold for it.

use super::{Allowance, Kind, Limits, Policy};
use crate::names::{Names, PatternSet};

/// All that the policy demands of one tensor.
#[derive(Default)]
pub(crate) struct Checks {
    pub limits: Limits,
    pub frozen: bool,
    pub expect_changed: bool,
    /// It holds only beside `expect_changed`.
    pub min_rel_l2: Option<f64>,
    /// A bit for each [`Kind`] that is allowed.
    allowed: u16,
}

impl Checks {
    pub fn allows(&self, kind: Kind) -> bool {
        self.allowed & bit(kind) != 0
    }

    fn allow(&mut self, allowances: &[Allowance], names: Names) {
        for allowance in allowances {
            if allowance.covers(names) {
                self.allowed |= bit(allowance.kind);
            }
        }
    }
}

fn bit(kind: Kind) -> u16 {
    1 << kind as u16
}

/// A policy with its patterns indexed, so that a tensor costs about as much under a thousand rules
/// as under one.
pub(crate) struct Matcher<'a> {
    policy: &'a Policy,
    only: PatternSet<'a>,
    ignore: PatternSet<'a>,
    frozen: PatternSet<'a>,
    expect_changed: PatternSet<'a>,
    /// The top level's allowances that have no pattern.
    allowed_everywhere: u16,
    /// The patterns of the others, and the kind that each allows.
    allowances: PatternSet<'a>,
    kind_of_allowance: Vec<Kind>,
    /// The patterns of all rules, and the index of the rule that each is in.
    rule_patterns: PatternSet<'a>,
    rule_of_pattern: Vec<usize>,
}

impl<'a> Matcher<'a> {
    pub fn new(policy: &'a Policy) -> Self {
        let mut allowed_everywhere = 0;
        let mut kind_of_allowance = Vec::new();
        for allowance in &policy.allow {
            match allowance.pattern {
                Some(_) => kind_of_allowance.push(allowance.kind),
                None => allowed_everywhere |= bit(allowance.kind),
            }
        }
        let mut rule_of_pattern = Vec::new();
        for (index, rule) in policy.rules.iter().enumerate() {
            rule_of_pattern.extend(std::iter::repeat_n(index, rule.patterns.len()));
        }
        Self {
            policy,
            only: PatternSet::new(&policy.only),
            ignore: PatternSet::new(&policy.ignore),
            frozen: PatternSet::new(&policy.frozen),
            expect_changed: PatternSet::new(&policy.expect_changed),
            allowed_everywhere,
            allowances: PatternSet::new(
                policy
                    .allow
                    .iter()
                    .filter_map(|allowance| allowance.pattern.as_ref()),
            ),
            kind_of_allowance,
            rule_patterns: PatternSet::new(policy.rules.iter().flat_map(|rule| &rule.patterns)),
            rule_of_pattern,
        }
    }

    /// Whether `only` and `ignore` leave the tensor with these names.
    pub fn selects(&self, names: Names) -> bool {
        let is_wanted = self.only.is_empty() || self.only.matches(names);
        is_wanted && !self.ignore.matches(names)
    }

    /// Whether `ignore` matches this one name.
    pub fn ignores(&self, name: &str) -> bool {
        self.ignore.matches(Names::single(name))
    }

    /// The indices of the rules that match, in the policy's order.
    pub fn rules(&self, names: Names) -> Vec<usize> {
        let patterns = self.rule_patterns.matching(names);
        let mut rules: Vec<usize> = patterns
            .into_iter()
            .map(|pattern| self.rule_of_pattern[pattern])
            .collect();
        rules.dedup();
        rules
    }

    /// The checks for the tensor with these names: the top level's, then each matching rule's.
    pub fn checks(&self, names: Names) -> Checks {
        let mut checks = Checks {
            limits: self.policy.limits,
            min_rel_l2: self.policy.min_rel_l2,
            allowed: self.allowed_everywhere,
            ..Checks::default()
        };
        for allowance in self.allowances.matching(names) {
            checks.allowed |= bit(self.kind_of_allowance[allowance]);
        }
        for index in self.rules(names) {
            let rule = &self.policy.rules[index];
            if !rule.limits.is_empty() {
                checks.limits = rule.limits;
            }
            checks.frozen = rule.frozen.unwrap_or(checks.frozen);
            checks.expect_changed = rule.expect_changed.unwrap_or(checks.expect_changed);
            checks.min_rel_l2 = rule.min_rel_l2.or(checks.min_rel_l2);
            checks.allow(&rule.allow, names);
        }
        // These come last, because no rule lifts them.
        checks.frozen |= self.frozen.matches(names);
        checks.expect_changed |= self.expect_changed.matches(names);
        checks
    }
}
