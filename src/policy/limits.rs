//! How far a tensor's values may move.

use crate::error::{Error, Result};
use crate::kernel::Tolerance;

/// The name of the one bound from below. It is no [`Limit`]: it lets no change pass.
pub(crate) const MIN_REL_L2: &str = "min-rel-l2";

/// Tolerances on values. Any that is set replaces equality, and all that are set must hold.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct Limits {
    /// Every element has `|after − before| ≤ atol + rtol·|before|`.
    pub atol: Option<f64>,
    /// See [`Self::atol`]. Of the two, one that is not set is 0.
    pub rtol: Option<f64>,
    /// The most for `‖after − before‖ / ‖before‖`.
    pub max_rel_l2: Option<f64>,
    /// The least cosine between before and after.
    pub min_cosine: Option<f64>,
    /// The largest share of elements that may change.
    pub max_changed_fraction: Option<f64>,
    /// How far the mean may move, either way.
    pub max_mean_delta: Option<f64>,
    /// How far the standard deviation may move, either way.
    pub max_std_delta: Option<f64>,
    /// For the tensors that an adapter touches: how far `applied` may be from 1.
    pub applied_within: Option<f64>,
}

/// One field of [`Limits`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Limit {
    Atol,
    Rtol,
    MaxRelL2,
    MinCosine,
    MaxChangedFraction,
    MaxMeanDelta,
    MaxStdDelta,
    AppliedWithin,
}

impl Limit {
    pub const ALL: [Self; 8] = [
        Self::Atol,
        Self::Rtol,
        Self::MaxRelL2,
        Self::MinCosine,
        Self::MaxChangedFraction,
        Self::MaxMeanDelta,
        Self::MaxStdDelta,
        Self::AppliedWithin,
    ];

    /// The name of its flag, of its key in a policy file, and of its rule in a report.
    pub fn name(self) -> &'static str {
        match self {
            Self::Atol => "atol",
            Self::Rtol => "rtol",
            Self::MaxRelL2 => "max-rel-l2",
            Self::MinCosine => "min-cosine",
            Self::MaxChangedFraction => "max-changed-fraction",
            Self::MaxMeanDelta => "max-mean-delta",
            Self::MaxStdDelta => "max-std-delta",
            Self::AppliedWithin => "applied-within",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|limit| limit.name() == name)
    }

    /// Whether it is a share of something, and so may be written as a percentage.
    pub(super) fn is_relative(self) -> bool {
        !matches!(self, Self::Atol | Self::MaxMeanDelta | Self::MaxStdDelta)
    }

    /// Fails unless the limit can have this value.
    pub(super) fn check(self, value: f64) -> Result<()> {
        let (range, expected) = match self {
            Self::MinCosine => (-1.0..=1.0, "a number from -1 to 1"),
            Self::MaxChangedFraction => (0.0..=1.0, "a fraction from 0 to 1"),
            _ => (0.0..=f64::MAX, "a finite number that is not negative"),
        };
        if !range.contains(&value) {
            return Err(Error::usage(
                format!("{} cannot be {value}", self.name()),
                format!("give {expected}"),
            ));
        }
        Ok(())
    }
}

pub(super) fn check_min_rel_l2(value: f64) -> Result<()> {
    if !(0.0..=f64::MAX).contains(&value) {
        let cause = format!("{MIN_REL_L2} cannot be {value}");
        return Err(Error::usage(
            cause,
            "give a finite number that is not negative",
        ));
    }
    Ok(())
}

impl Limits {
    /// Parses a relative limit as flags and policy files take it: `0.05` or `5%`.
    ///
    /// # Errors
    /// If the text is neither.
    pub fn parse_share(text: &str) -> Result<f64> {
        // Moving the decimal point, unlike dividing, gives just the number that `0.07` is.
        let number = match text.trim().strip_suffix('%') {
            Some(percent) => format!("{}e-2", percent.trim_end()),
            None => text.trim().to_owned(),
        };
        number.parse().map_err(|_| {
            Error::usage(
                format!("\"{text}\" is not a number or a percentage"),
                "write it as 0.05 or 5%",
            )
        })
    }

    pub(crate) fn get(mut self, limit: Limit) -> Option<f64> {
        *self.field(limit)
    }

    pub(super) fn set(&mut self, limit: Limit, value: f64) {
        *self.field(limit) = Some(value);
    }

    fn field(&mut self, limit: Limit) -> &mut Option<f64> {
        match limit {
            Limit::Atol => &mut self.atol,
            Limit::Rtol => &mut self.rtol,
            Limit::MaxRelL2 => &mut self.max_rel_l2,
            Limit::MinCosine => &mut self.min_cosine,
            Limit::MaxChangedFraction => &mut self.max_changed_fraction,
            Limit::MaxMeanDelta => &mut self.max_mean_delta,
            Limit::MaxStdDelta => &mut self.max_std_delta,
            Limit::AppliedWithin => &mut self.applied_within,
        }
    }

    /// The limits that are set, with their values.
    pub(crate) fn given(self) -> impl Iterator<Item = (Limit, f64)> {
        Limit::ALL
            .into_iter()
            .filter_map(move |limit| Some((limit, self.get(limit)?)))
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The bound on each element, if `atol` or `rtol` is set.
    pub(crate) fn tolerance(&self) -> Option<Tolerance> {
        if self.atol.is_none() && self.rtol.is_none() {
            return None;
        }
        Some(Tolerance {
            atol: self.atol.unwrap_or(0.0),
            rtol: self.rtol.unwrap_or(0.0),
        })
    }
}
