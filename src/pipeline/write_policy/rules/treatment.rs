//! The least that a policy has to grant one tensor.

use std::cmp::Ordering;

use crate::catalog::Dtype;
use crate::error::{Error, Result};
use crate::names::Pattern;
use crate::policy::{Kind, Rule};
use crate::result::{RenamedBy, Side, Status, TensorDiff};

#[derive(Clone, PartialEq)]
pub(super) struct Treatment {
    pub values: Values,
    /// The differences besides those of its values.
    pub allowed: Vec<Kind>,
}

/// What is demanded of a tensor's values, from the most to the least.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Values {
    Frozen,
    /// Equal, though it is reshaped or has an adapter's update, which `frozen` forbids.
    Equal,
    /// A `max-rel-l2`.
    Within(f64),
    /// A leftover that equals a tensor which stayed.
    Tied,
    /// A single integer, such as `num_batches_tracked`.
    Counter,
    /// It changed from all zeros.
    FromZeros,
    /// It changed, and cannot be decoded or is out of `f64`'s range.
    Undefined,
    /// Any other leftover.
    Unpaired,
}

impl Treatment {
    /// A limit is this tensor's own drift. `cast` is the policy's.
    ///
    /// # Errors
    /// If it would need `nonfinite` or `not-compared`.
    pub fn of(tensor: &TensorDiff, cast: Option<&Dtype>) -> Result<Self> {
        refuse_unchecked(tensor).map_err(|error| error.of_tensor(&tensor.name))?;
        let Some((before, after)) = tensor.sides() else {
            return Ok(Self::of_leftover(tensor));
        };
        let mut allowed = Vec::new();
        if tensor.status == Status::Reshaped {
            allowed.push(Kind::Reshaped);
        }
        let was_cast = cast == Some(&after.dtype) && before.dtype.can_be_rounded();
        if tensor.is_retyped() && !was_cast {
            allowed.push(Kind::Retyped);
        }
        // Only a pair that no rename or map could name is left like this.
        if matches!(
            tensor.renamed_by,
            Some(RenamedBy::Rule | RenamedBy::Content)
        ) {
            allowed.push(Kind::Renamed);
        }
        Ok(Self {
            values: Values::of_pair(tensor, before),
            allowed,
        })
    }

    fn of_leftover(tensor: &TensorDiff) -> Self {
        let (values, kind) = match tensor.status {
            _ if tensor.tied_to.is_some() => (Values::Tied, Kind::Tied),
            Status::Added => (Values::Unpaired, Kind::Added),
            _ => (Values::Unpaired, Kind::Removed),
        };
        Self {
            values,
            allowed: vec![kind],
        }
    }

    pub fn order(&self, other: &Self) -> Ordering {
        let by_values = self
            .values
            .partial_cmp(&other.values)
            .expect("no limit is NaN");
        let own_kinds = self.allowed.iter().map(|kind| kind.name());
        by_values.then_with(|| own_kinds.cmp(other.allowed.iter().map(|kind| kind.name())))
    }

    /// `None` if it is what the gate demands anyway.
    pub fn rule(&self, patterns: Vec<Pattern>) -> Option<Rule> {
        let mut rule = Rule {
            patterns,
            allow: self.allowed.iter().map(|&kind| kind.into()).collect(),
            ..Rule::default()
        };
        match self.values {
            Values::Frozen => rule.frozen = Some(true),
            Values::Within(limit) => rule.limits.max_rel_l2 = Some(limit),
            Values::Counter | Values::FromZeros | Values::Undefined => {
                rule.allow.push(Kind::Changed.into());
            }
            Values::Equal | Values::Tied | Values::Unpaired => {}
        }
        (rule.checks_something() || !rule.allow.is_empty()).then_some(rule)
    }
}

impl Values {
    fn of_pair(tensor: &TensorDiff, before: &Side) -> Self {
        if !tensor.moved() {
            let can_be_frozen = tensor.status == Status::Unchanged && !tensor.adapted;
            return if can_be_frozen {
                Self::Frozen
            } else {
                Self::Equal
            };
        }
        if tensor.is_integer() && before.elements() == 1 {
            return Self::Counter;
        }
        match tensor.highest_rel_l2() {
            Some(drift) => Self::Within(drift),
            None if before.is_all_zeros() => Self::FromZeros,
            None => Self::Undefined,
        }
    }
}

fn refuse_unchecked(tensor: &TensorDiff) -> Result<()> {
    if tensor.has_new_nonfinite() {
        return Err(Error::usage(
            "no policy is written for NaN or infinity that is new, moved or gone",
            "use a healthy pair, or leave this tensor out with --ignore",
        ));
    }
    if matches!(tensor.status, Status::NotCompared | Status::Reshaped) && !tensor.has_figures() {
        let reason = tensor.reason.as_deref().unwrap_or("they cannot be decoded");
        return Err(Error::usage(
            format!("no policy is written for values that were not compared: {reason}"),
            "leave this tensor out with --ignore, or write a [[map]] for it",
        ));
    }
    Ok(())
}
