//! Which tensors are compared, and the checks that hold for each.
//!
//! Flags and the policy file build the same [`Policy`].

mod cast;
mod checks;
mod file;
mod kinds;
mod limits;
mod map;
mod settings;

use cast::parse_cast;
pub(crate) use checks::{Checks, Matcher};
pub(crate) use file::{Commented, Draft, percentage};
pub use kinds::{Allowance, Denial, Kind};
pub use limits::Limits;
use limits::check_min_rel_l2;
pub(crate) use limits::{Limit, MIN_REL_L2};
pub(crate) use map::CheckedMap;
pub use map::Map;
pub(crate) use settings::{POLICY_SETTINGS, PolicySetting};
pub use settings::{Setting, SettingKind};

use crate::catalog::Dtype;
use crate::error::{Error, Result};
use crate::names::{Pattern, Rename};

/// What the gate demands. The default is equality: the same names, shapes, dtypes and values.
///
/// A pattern matches a tensor if it matches its name on either side.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Policy {
    /// Tolerances for the tensors that no rule gives any.
    pub limits: Limits,
    /// If not empty, only these tensors are compared.
    pub only: Vec<Pattern>,
    /// These tensors are left out.
    pub ignore: Vec<Pattern>,
    /// These must be on both sides, with the same shape and values.
    pub frozen: Vec<Pattern>,
    /// These must be on both sides, and have changed.
    pub expect_changed: Vec<Pattern>,
    /// The least `rel_l2` of the tensors that are expected to change.
    pub min_rel_l2: Option<f64>,
    /// Differences that pass.
    pub allow: Vec<Allowance>,
    /// Further things that fail.
    pub deny: Vec<Denial>,
    /// Rewrites of BEFORE's names, applied in order. The pairs that they give are no violation.
    pub renames: Vec<Rename>,
    /// Only BEFORE's tensors whose names start with this are compared, under the rest of the name.
    pub before_prefix: Option<String>,
    /// The same for AFTER.
    pub after_prefix: Option<String>,
    /// How BEFORE's layout becomes AFTER's. They apply after the renames.
    pub maps: Vec<Map>,
    /// Where AFTER's tensor has this dtype, BEFORE's floats are rounded to it first.
    pub cast: Option<Dtype>,
    /// Checks for groups of tensors.
    pub rules: Vec<Rule>,
}

/// Checks for one group of tensors: a `[[rule]]` of the policy file.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Rule {
    /// The tensors that it applies to.
    pub patterns: Vec<Pattern>,
    /// If any is set, these replace all earlier limits.
    pub limits: Limits,
    /// Whether the tensors are frozen; the last rule that says decides.
    pub frozen: Option<bool>,
    /// Whether they must have changed; the last rule that says decides.
    pub expect_changed: Option<bool>,
    /// The least `rel_l2` of those that must have changed; the last rule that says decides.
    pub min_rel_l2: Option<f64>,
    /// Added to what is allowed.
    pub allow: Vec<Allowance>,
}

impl Rule {
    /// Whether it demands something of its tensors, and does not just allow or lift.
    pub(crate) fn checks_something(&self) -> bool {
        self.frozen == Some(true)
            || self.expect_changed == Some(true)
            || self.min_rel_l2.is_some()
            || !self.limits.is_empty()
    }
}

impl Policy {
    /// Sets [`Self::cast`] from a name such as `bf16` or `float16`.
    ///
    /// # Errors
    /// If the name is not that of a float dtype.
    pub fn set_cast(&mut self, dtype: &str) -> Result<()> {
        self.cast = Some(parse_cast(dtype)?);
        Ok(())
    }

    /// Lays `other` over this policy, as flags are laid over a file: each limit that it sets
    /// replaces that limit, and its lists are added.
    pub fn merge(&mut self, other: Self) {
        for (limit, value) in other.limits.given() {
            self.limits.set(limit, value);
        }
        self.only.extend(other.only);
        self.ignore.extend(other.ignore);
        self.frozen.extend(other.frozen);
        self.expect_changed.extend(other.expect_changed);
        self.allow.extend(other.allow);
        self.deny.extend(other.deny);
        self.renames.extend(other.renames);
        self.maps.extend(other.maps);
        self.min_rel_l2 = other.min_rel_l2.or(self.min_rel_l2);
        self.before_prefix = other.before_prefix.or(self.before_prefix.take());
        self.after_prefix = other.after_prefix.or(self.after_prefix.take());
        self.cast = other.cast.or(self.cast.take());
        self.rules.extend(other.rules);
    }

    /// Whether it asks for anything but equality. Choosing, renaming and mapping tensors does not count.
    pub(crate) fn is_custom(&self) -> bool {
        self.setting_that_needs_values().is_some()
            || !self.allow.is_empty()
            || !self.deny.is_empty()
            || !self.rules.is_empty()
    }

    /// Whether the finding with this id fails the gate.
    pub(crate) fn denies_finding(&self, id: &str) -> bool {
        self.deny
            .iter()
            .any(|denial| denial.is_finding() && denial.name() == id)
    }

    /// Whether it denies a finding that only `--explain` looks for.
    pub(crate) fn needs_explain(&self) -> bool {
        self.deny.iter().any(|denial| denial.needs_explain())
    }

    /// Whether this limit is set anywhere: at the top level or in a rule.
    pub(crate) fn sets(&self, limit: Limit) -> bool {
        self.all_limits().any(|(given, _)| given == limit)
    }

    /// Every limit that is set, at the top level and then in each rule.
    fn all_limits(&self) -> impl Iterator<Item = (Limit, f64)> {
        let in_rules = self.rules.iter().flat_map(|rule| rule.limits.given());
        self.limits.given().chain(in_rules)
    }

    pub(crate) fn all_allowances(&self) -> impl Iterator<Item = &Allowance> {
        let in_rules = self.rules.iter().flat_map(|rule| &rule.allow);
        self.allow.iter().chain(in_rules)
    }

    fn expects_change(&self) -> bool {
        let in_a_rule = self
            .rules
            .iter()
            .any(|rule| rule.expect_changed == Some(true));
        in_a_rule || !self.expect_changed.is_empty()
    }

    /// Every `min-rel-l2`, at the top level and then in each rule.
    pub(crate) fn all_min_rel_l2(&self) -> impl Iterator<Item = f64> {
        let in_rules = self.rules.iter().filter_map(|rule| rule.min_rel_l2);
        self.min_rel_l2.into_iter().chain(in_rules)
    }

    /// The name of a setting that cannot be checked from headers alone, if there is one.
    pub(crate) fn setting_that_needs_values(&self) -> Option<&'static str> {
        let a_rule_freezes = self.rules.iter().any(|rule| rule.frozen == Some(true));
        let allows_tied = self
            .all_allowances()
            .any(|allowance| allowance.kind == Kind::Tied);

        if let Some((limit, _)) = self.all_limits().next() {
            Some(limit.name())
        } else if !self.frozen.is_empty() || a_rule_freezes {
            Some("frozen")
        } else if self.expects_change() {
            Some("expect-changed")
        } else if self.cast.is_some() {
            Some("cast")
        } else if self.deny.contains(&Denial::Nonfinite) {
            Some("deny nonfinite")
        } else if self.deny.iter().any(|denial| denial.is_finding()) {
            Some("deny FINDING")
        } else if allows_tied {
            Some("allow tied")
        } else {
            None
        }
    }

    /// Checks the values that a caller has put straight into the fields.
    pub(crate) fn validate(&self) -> Result<()> {
        if let Some(dtype) = &self.cast {
            parse_cast(dtype.name())?;
        }
        for (limit, value) in self.all_limits() {
            limit.check(value)?;
        }
        for value in self.all_min_rel_l2() {
            check_min_rel_l2(value)?;
            if !self.expects_change() {
                let cause =
                    "--min-rel-l2 holds for the tensors under --expect-changed, and there are none";
                return Err(Error::usage(cause, "add --expect-changed GLOB"));
            }
        }
        Ok(())
    }
}
