//! Which tensors are compared, and the checks that hold for each.
//!
//! Flags and the policy file build the same [`Policy`].

mod file;
mod kinds;
mod limits;

use std::path::Path;

use crate::names::{Pattern, Rename};
pub use kinds::{Allowance, Denial, Kind};
pub use limits::Limits;

use crate::catalog::Dtype;
use crate::error::{Error, Result};
use crate::kernel::FloatFormat;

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
    /// Differences that pass.
    pub allow: Vec<Allowance>,
    /// Further things that fail.
    pub deny: Vec<Denial>,
    /// Rewrites of BEFORE's names, applied in order. The pairs that they give are no violation.
    pub renames: Vec<Rename>,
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
    /// Added to what is allowed.
    pub allow: Vec<Allowance>,
}

/// All that the policy says of one tensor.
#[derive(Default)]
pub(crate) struct Checks {
    pub limits: Limits,
    pub frozen: bool,
    pub expect_changed: bool,
    allowed: u16,
}

impl Checks {
    pub fn allows(&self, kind: Kind) -> bool {
        self.allowed & (1 << kind as u16) != 0
    }
}

/// A tensor's name on each side that has it.
#[derive(Clone, Copy)]
pub(crate) struct Names<'a>(pub Option<&'a str>, pub Option<&'a str>);

impl Names<'_> {
    pub fn fit(self, pattern: &Pattern) -> bool {
        let Self(before, after) = self;
        [before, after.filter(|_| after != before)]
            .into_iter()
            .flatten()
            .any(|name| pattern.matches(name))
    }

    pub fn fit_any(self, patterns: &[Pattern]) -> bool {
        patterns.iter().any(|pattern| self.fit(pattern))
    }
}

/// A float dtype to round to, in any case and under its torch name too.
pub(crate) fn parse_cast(text: &str) -> Result<Dtype> {
    let name = text.to_uppercase().replace('-', "_");
    let name = name
        .replace("BFLOAT", "BF")
        .replace("FLOAT", "F")
        .replace("FP", "F");
    let dtype = Dtype::from_name(if name == "F8_E4M3FN" {
        "F8_E4M3"
    } else {
        &name
    });
    match FloatFormat::of(&dtype) {
        Some(_) => Ok(dtype),
        None => Err(Error::usage(
            format!("cannot cast to \"{text}\""),
            "use a float dtype: bf16, f16, f32, f8_e4m3, f8_e5m2",
        )),
    }
}

impl Policy {
    /// Reads a policy file.
    ///
    /// # Errors
    /// If the file cannot be read, or has an unknown key or a bad value. The error names the line.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        use std::io::Read;
        const MAX_BYTES: u64 = 1 << 20;
        let (path, mut bytes) = (path.as_ref(), Vec::new());
        let read = std::fs::File::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        if read.map_err(|error| Error::from(error).in_file(path.display()))? as u64 > MAX_BYTES {
            return Err(
                Error::limit("a policy file may have 1 MiB at most").in_file(path.display())
            );
        }
        file::parse(&path.display().to_string(), &crate::text::decode(&bytes))
    }

    /// Parses the text of a policy file.
    ///
    /// # Errors
    /// As [`Self::from_file`].
    pub fn from_toml(text: &str) -> Result<Self> {
        file::parse("policy", text)
    }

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
        self.limits.replace_with(other.limits);
        self.only.extend(other.only);
        self.ignore.extend(other.ignore);
        self.frozen.extend(other.frozen);
        self.expect_changed.extend(other.expect_changed);
        self.allow.extend(other.allow);
        self.deny.extend(other.deny);
        self.renames.extend(other.renames);
        self.cast = other.cast.or(self.cast.take());
        self.rules.extend(other.rules);
    }

    /// Whether it asks for anything but equality. Choosing and renaming tensors does not count.
    pub(crate) fn is_custom(&self) -> bool {
        self.needs_values().is_some()
            || !(self.allow.is_empty() && self.deny.is_empty() && self.rules.is_empty())
    }

    pub(crate) fn all_limits(&self) -> impl Iterator<Item = Limits> {
        std::iter::once(self.limits).chain(self.rules.iter().map(|rule| rule.limits))
    }

    pub(crate) fn all_allowances(&self) -> impl Iterator<Item = &Allowance> {
        self.allow
            .iter()
            .chain(self.rules.iter().flat_map(|rule| &rule.allow))
    }

    /// The name of a setting that cannot be checked from headers alone, if there is one.
    pub(crate) fn needs_values(&self) -> Option<&'static str> {
        let in_rules = |said: fn(&Rule) -> Option<bool>| {
            self.rules.iter().any(|rule| said(rule) == Some(true))
        };
        let settings = [
            (
                "frozen",
                !self.frozen.is_empty() || in_rules(|rule| rule.frozen),
            ),
            (
                "expect-changed",
                !self.expect_changed.is_empty() || in_rules(|rule| rule.expect_changed),
            ),
            ("cast", self.cast.is_some()),
            ("deny nonfinite", self.deny.contains(&Denial::Nonfinite)),
            (
                "allow tied",
                self.all_allowances()
                    .any(|allowance| allowance.kind == Kind::Tied),
            ),
        ];
        let limit = self
            .all_limits()
            .find_map(|limits| limits.given().first().map(|(name, _)| *name));
        limit.or(settings
            .into_iter()
            .find_map(|(name, given)| given.then_some(name)))
    }

    pub(crate) fn validate(&self) -> Result<()> {
        self.cast
            .iter()
            .try_for_each(|dtype| parse_cast(dtype.name()).map(drop))?;
        self.all_limits().try_for_each(Limits::validate)
    }

    pub(crate) fn selects(&self, names: Names) -> bool {
        (self.only.is_empty() || names.fit_any(&self.only)) && !names.fit_any(&self.ignore)
    }

    pub(crate) fn checks(&self, names: Names) -> Checks {
        let allowed = |allowances: &[Allowance]| {
            let holding = allowances.iter().filter(|allowance| {
                allowance
                    .pattern
                    .as_ref()
                    .is_none_or(|pattern| names.fit(pattern))
            });
            holding.fold(0, |kinds, allowance| kinds | 1 << allowance.kind as u16)
        };
        let mut checks = Checks {
            limits: self.limits,
            allowed: allowed(&self.allow),
            ..Checks::default()
        };
        for rule in self
            .rules
            .iter()
            .filter(|rule| names.fit_any(&rule.patterns))
        {
            if !rule.limits.is_empty() {
                checks.limits = rule.limits;
            }
            checks.frozen = rule.frozen.unwrap_or(checks.frozen);
            checks.expect_changed = rule.expect_changed.unwrap_or(checks.expect_changed);
            checks.allowed |= allowed(&rule.allow);
        }
        checks.frozen |= names.fit_any(&self.frozen);
        checks.expect_changed |= names.fit_any(&self.expect_changed);
        checks
    }
}
