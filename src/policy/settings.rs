//! The one definition of each setting of a policy. Flags, the keys of a policy file and Python's
//! keywords are all made from these.

use std::str::FromStr;

use super::limits::check_min_rel_l2;
use super::{Allowance, Limit, Limits, MIN_REL_L2, Policy};
use crate::error::{Error, Result};

/// What turns a [`SettingKind::Switch`] on.
pub(crate) const ON: &str = "true";

/// An option of a comparison, for a front end to offer. [`Settings`](crate::Settings) lists and takes them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setting {
    /// That of its flag and of its key in a policy file, such as `max-rel-l2`.
    pub name: &'static str,
    /// What it takes.
    pub kind: SettingKind,
    /// What its help calls its value, such as `GLOB`. A switch has none.
    pub value_name: &'static str,
    /// One line, without a full stop.
    pub help: &'static str,
}

/// What a [`Setting`] takes. Each value is given as text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum SettingKind {
    /// `true`. It is off unless it is given.
    Switch,
    /// A whole number.
    Count,
    /// Any number.
    Number,
    /// A number, or a percentage such as `5%`.
    Share,
    /// One text.
    Text,
    /// Any number of texts, which are given one at a time.
    List,
    /// A path or an address.
    Path,
}

/// A setting, and what it does to a policy.
pub(crate) struct PolicySetting {
    pub setting: Setting,
    effect: Effect,
}

enum Effect {
    Limit(Limit),
    Other(fn(&mut Policy, &str) -> Result<()>),
}

pub(crate) static POLICY_SETTINGS: [PolicySetting; 21] = {
    use SettingKind::{Count, List, Number, Share, Switch, Text};
    [
        other(
            Setting::new(
                "only",
                List,
                "GLOB",
                "Take only these tensors, by either side's name",
            ),
            |policy, text| push(&mut policy.only, text),
        ),
        other(
            Setting::new("ignore", List, "GLOB", "Leave these tensors out"),
            |policy, text| push(&mut policy.ignore, text),
        ),
        other(
            Setting::new(
                "before-prefix",
                Text,
                "PREFIX",
                "Compare only BEFORE's tensors that start with this, under the rest of their names",
            ),
            |policy, text| replace(&mut policy.before_prefix, text),
        ),
        other(
            Setting::new(
                "after-prefix",
                Text,
                "PREFIX",
                "The same for AFTER, such as `ema.`",
            ),
            |policy, text| replace(&mut policy.after_prefix, text),
        ),
        other(
            Setting::new(
                "rename",
                List,
                "REGEX=TEXT",
                "Rewrite BEFORE's names for alignment, in order, with $1 for groups",
            ),
            |policy, text| push(&mut policy.renames, text),
        ),
        other(
            Setting::new(
                "cast",
                Text,
                "DTYPE",
                "Where AFTER is stored as DTYPE, round BEFORE to it first",
            ),
            Policy::set_cast,
        ),
        limit(
            Limit::Atol,
            Number,
            "A",
            "Every element has |after − before| ≤ A + R·|before|",
        ),
        limit(
            Limit::Rtol,
            Share,
            "R",
            "The R of --atol; whichever is not given is 0",
        ),
        limit(
            Limit::Close,
            Switch,
            "",
            "Every element meets torch.testing.assert_close's defaults for the coarser dtype",
        ),
        limit(
            Limit::MaxUlps,
            Count,
            "N",
            "No element moved by more than N steps of the coarser dtype",
        ),
        limit(
            Limit::MaxRelL2,
            Share,
            "X",
            "Each tensor has ‖after − before‖ / ‖before‖ ≤ X, such as 0.05 or 5%",
        ),
        limit(
            Limit::MinCosine,
            Share,
            "X",
            "Each tensor's cosine with its former self is at least X",
        ),
        limit(
            Limit::MaxChangedFraction,
            Share,
            "F",
            "At most this fraction of each tensor's elements changed",
        ),
        limit(
            Limit::MaxMeanDelta,
            Number,
            "X",
            "Each tensor's mean moved by at most X",
        ),
        limit(
            Limit::MaxStdDelta,
            Number,
            "X",
            "Each tensor's standard deviation moved by at most X",
        ),
        limit(
            Limit::AppliedWithin,
            Share,
            "X",
            "With --lora: the share of the update that AFTER holds is within X of 1",
        ),
        other(
            Setting::new(
                "frozen",
                List,
                "GLOB",
                "These tensors keep their shape and values, whatever else is allowed",
            ),
            |policy, text| push(&mut policy.frozen, text),
        ),
        other(
            Setting::new("expect-changed", List, "GLOB", "These tensors did change"),
            |policy, text| push(&mut policy.expect_changed, text),
        ),
        other(
            Setting::new(
                MIN_REL_L2,
                Share,
                "X",
                "Those that are expected to change have ‖after − before‖ / ‖before‖ ≥ X",
            ),
            set_min_rel_l2,
        ),
        other(
            Setting::new(
                "allow",
                List,
                "KIND[:GLOB]",
                "Let pass: added, removed, tied, reshaped, retyped, renamed, changed, nonfinite, \
                 not-compared, malformed or metadata. Bare kinds may be a comma list",
            ),
            allow,
        ),
        other(
            Setting::new(
                "deny",
                List,
                "KIND",
                "Also fail on changed `metadata`, on `nonfinite` values that both sides have, or on \
                 a finding by its id, such as `zeroed` or `low-rank`",
            ),
            deny,
        ),
    ]
};

impl Setting {
    pub(crate) const fn new(
        name: &'static str,
        kind: SettingKind,
        value_name: &'static str,
        help: &'static str,
    ) -> Self {
        Self {
            name,
            kind,
            value_name,
            help,
        }
    }

    /// Fails unless `text` turns a switch on.
    pub(crate) fn require_on(&self, text: &str) -> Result<()> {
        if text == ON {
            return Ok(());
        }
        let cause = format!("{} cannot be {text}", self.name);
        Err(Error::usage(cause, "leave it out, or give true"))
    }

    fn number(&self, text: &str) -> Result<f64> {
        if self.kind == SettingKind::Share {
            return Limits::parse_share(text).map_err(|error| error.of_setting(self.name));
        }
        if text.trim_end().ends_with('%') {
            return Err(Error::usage(
                format!("{} is no share, and cannot be {text}", self.name),
                "give a plain number, or use rtol or max-rel-l2",
            ));
        }
        let cause = || format!("{}: \"{text}\" is not a number", self.name);
        let number = text.trim().parse();
        number.map_err(|_| Error::usage(cause(), "give a plain number"))
    }
}

impl PolicySetting {
    pub fn named(name: &str) -> Option<&'static Self> {
        let mut settings = POLICY_SETTINGS.iter();
        settings.find(|known| known.setting.name == name)
    }

    pub fn apply(&self, policy: &mut Policy, text: &str) -> Result<()> {
        match self.effect {
            Effect::Other(apply) => apply(policy, text),
            Effect::Limit(Limit::Close) => {
                self.setting.require_on(text)?;
                policy.limits.close = true;
                Ok(())
            }
            Effect::Limit(limit) => {
                let value = self.setting.number(text)?;
                limit.check(value)?;
                policy.limits.set(limit, value);
                Ok(())
            }
        }
    }
}

const fn limit(
    limit: Limit,
    kind: SettingKind,
    value_name: &'static str,
    help: &'static str,
) -> PolicySetting {
    PolicySetting {
        setting: Setting::new(limit.name(), kind, value_name, help),
        effect: Effect::Limit(limit),
    }
}

const fn other(setting: Setting, apply: fn(&mut Policy, &str) -> Result<()>) -> PolicySetting {
    PolicySetting {
        setting,
        effect: Effect::Other(apply),
    }
}

fn push<T: FromStr<Err = Error>>(list: &mut Vec<T>, text: &str) -> Result<()> {
    list.push(text.parse()?);
    Ok(())
}

fn replace(field: &mut Option<String>, text: &str) -> Result<()> {
    *field = Some(text.to_owned());
    Ok(())
}

fn set_min_rel_l2(policy: &mut Policy, text: &str) -> Result<()> {
    let value = Limits::parse_share(text).map_err(|error| error.of_setting(MIN_REL_L2))?;
    check_min_rel_l2(value)?;
    policy.min_rel_l2 = Some(value);
    Ok(())
}

fn allow(policy: &mut Policy, text: &str) -> Result<()> {
    policy.allow.extend(Allowance::parse_list(text)?);
    Ok(())
}

fn deny(policy: &mut Policy, text: &str) -> Result<()> {
    for denial in text.split(',') {
        push(&mut policy.deny, denial)?;
    }
    Ok(())
}
