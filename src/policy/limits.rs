//! How far a tensor's values may move.

use crate::error::{Error, Result};
use crate::kernel::Tolerance;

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

impl Limits {
    /// Each limit under the name of its flag.
    pub(super) fn slots(&mut self) -> [(&'static str, &mut Option<f64>); 8] {
        [
            ("atol", &mut self.atol),
            ("rtol", &mut self.rtol),
            ("max-rel-l2", &mut self.max_rel_l2),
            ("min-cosine", &mut self.min_cosine),
            ("max-changed-fraction", &mut self.max_changed_fraction),
            ("max-mean-delta", &mut self.max_mean_delta),
            ("max-std-delta", &mut self.max_std_delta),
            ("applied-within", &mut self.applied_within),
        ]
    }

    /// The limits that are set, by name.
    pub(crate) fn given(mut self) -> Vec<(&'static str, f64)> {
        self.slots()
            .into_iter()
            .filter_map(|(name, value)| Some((name, (*value)?)))
            .collect()
    }

    /// The bound on each element, if `atol` or `rtol` is set.
    pub(crate) fn tolerance(&self) -> Option<Tolerance> {
        self.atol.or(self.rtol).map(|_| Tolerance {
            atol: self.atol.unwrap_or(0.0),
            rtol: self.rtol.unwrap_or(0.0),
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Takes over every limit that `other` sets.
    pub(super) fn replace_with(&mut self, mut other: Self) {
        for ((_, own), (_, given)) in self.slots().into_iter().zip(other.slots()) {
            *own = given.or(*own);
        }
    }

    pub(super) fn validate(self) -> Result<()> {
        self.given()
            .into_iter()
            .try_for_each(|(name, value)| check(name, value))
    }
}

pub(super) fn check(name: &str, value: f64) -> Result<()> {
    let (range, expected) = match name {
        "min-cosine" => (-1.0..=1.0, "a number from -1 to 1"),
        "max-changed-fraction" => (0.0..=1.0, "a fraction from 0 to 1"),
        _ => (0.0..=f64::MAX, "a finite number that is not negative"),
    };
    if range.contains(&value) {
        return Ok(());
    }
    Err(Error::usage(
        format!("{name} cannot be {value}"),
        format!("give {expected}"),
    ))
}
