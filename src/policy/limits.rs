//! How far a tensor's values may move.

use crate::catalog::Dtype;
use crate::error::{Error, Result};
use crate::kernel::{Bound, Tolerance};

/// The name of the one bound from below. It is no [`Limit`]: it lets no change pass.
pub(crate) const MIN_REL_L2: &str = "min-rel-l2";

/// The value of a limit that is a switch, such as `close`, where it is on.
const SWITCHED_ON: f64 = 1.0;
/// Limits and figures are compared as `f64`s, which tell whole numbers apart up to about here.
const MAX_STEPS: f64 = 9e15;

/// Tolerances on values. Any that is set replaces equality, and all that are set must hold.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct Limits {
    /// Every element has `|after − before| ≤ atol + rtol·|before|`.
    pub atol: Option<f64>,
    /// See [`Self::atol`]. Of the two, one that is not set is 0.
    pub rtol: Option<f64>,
    /// Every element meets the defaults of `torch.testing.assert_close` for the coarser dtype.
    pub close: bool,
    /// The most steps of the coarser dtype by which an element may move.
    pub max_ulps: Option<u64>,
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
    Close,
    MaxUlps,
    MaxRelL2,
    MinCosine,
    MaxChangedFraction,
    MaxMeanDelta,
    MaxStdDelta,
    AppliedWithin,
}

impl Limit {
    pub const ALL: [Self; 10] = [
        Self::Atol,
        Self::Rtol,
        Self::Close,
        Self::MaxUlps,
        Self::MaxRelL2,
        Self::MinCosine,
        Self::MaxChangedFraction,
        Self::MaxMeanDelta,
        Self::MaxStdDelta,
        Self::AppliedWithin,
    ];

    /// The name of its flag, of its key in a policy file, and of its rule in a report.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Atol => "atol",
            Self::Rtol => "rtol",
            Self::Close => "close",
            Self::MaxUlps => "max-ulps",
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

    /// Fails unless the limit can have this value.
    pub(super) fn check(self, value: f64) -> Result<()> {
        let (range, expected) = match self {
            Self::MinCosine => (-1.0..=1.0, "a number from -1 to 1"),
            Self::MaxChangedFraction => (0.0..=1.0, "a fraction from 0 to 1"),
            Self::MaxUlps => (0.0..=MAX_STEPS, "a whole number from 0 to 9e15"),
            _ => (0.0..=f64::MAX, "a finite number that is not negative"),
        };
        let is_part_of_a_step = self == Self::MaxUlps && value.fract() != 0.0;
        if !range.contains(&value) || is_part_of_a_step {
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

    pub(crate) fn get(self, limit: Limit) -> Option<f64> {
        match limit {
            Limit::Atol => self.atol,
            Limit::Rtol => self.rtol,
            Limit::Close => self.close.then_some(SWITCHED_ON),
            Limit::MaxUlps => self.max_ulps.map(|steps| steps as f64),
            Limit::MaxRelL2 => self.max_rel_l2,
            Limit::MinCosine => self.min_cosine,
            Limit::MaxChangedFraction => self.max_changed_fraction,
            Limit::MaxMeanDelta => self.max_mean_delta,
            Limit::MaxStdDelta => self.max_std_delta,
            Limit::AppliedWithin => self.applied_within,
        }
    }

    pub(super) fn set(&mut self, limit: Limit, value: f64) {
        match limit {
            Limit::Atol => self.atol = Some(value),
            Limit::Rtol => self.rtol = Some(value),
            Limit::Close => self.close = value == SWITCHED_ON,
            Limit::MaxUlps => self.max_ulps = Some(value as u64),
            Limit::MaxRelL2 => self.max_rel_l2 = Some(value),
            Limit::MinCosine => self.min_cosine = Some(value),
            Limit::MaxChangedFraction => self.max_changed_fraction = Some(value),
            Limit::MaxMeanDelta => self.max_mean_delta = Some(value),
            Limit::MaxStdDelta => self.max_std_delta = Some(value),
            Limit::AppliedWithin => self.applied_within = Some(value),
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

    /// What `atol`, `rtol` and `close` demand of each element of a pair with these dtypes.
    pub(crate) fn tolerance(&self, before: &Dtype, after: &Dtype) -> Option<Tolerance> {
        let given = (self.atol.is_some() || self.rtol.is_some()).then(|| Bound {
            atol: self.atol.unwrap_or(0.0),
            rtol: self.rtol.unwrap_or(0.0),
        });
        let close = self.close.then(|| Bound::close(before, after));
        Tolerance::of(given, close)
    }
}
