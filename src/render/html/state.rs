//! How a page marks a tensor, and how notable it takes the tensor to be.

use serde::Serialize;

use crate::render::model::{Rank, Tier};
use crate::result::{Status, TensorDiff};

/// A tensor's status, unless it has a new NaN or infinity. The page shows these names as they are.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum State {
    Unchanged,
    Changed,
    Added,
    Removed,
    Reshaped,
    #[serde(rename = "not compared")]
    NotCompared,
    Nonfinite,
}

impl State {
    pub fn of(tensor: &TensorDiff) -> Self {
        if tensor.has_new_nonfinite() {
            return Self::Nonfinite;
        }
        match tensor.status {
            Status::Unchanged => Self::Unchanged,
            Status::Changed => Self::Changed,
            Status::Added => Self::Added,
            Status::Removed => Self::Removed,
            Status::Reshaped => Self::Reshaped,
            Status::NotCompared | Status::Unknown => Self::NotCompared,
        }
    }
}

/// Extends [`Rank::by_drift`], which orders the changed alone, to every tensor.
///
/// It differs in one way. The page colours a cell by drift, and draws integers and bytes, which
/// have none, alike. So here they tie, at a drift of 0.
pub(super) fn rank(tensor: &TensorDiff) -> Rank {
    match State::of(tensor) {
        State::Unchanged => Rank::of_tier(Tier::Unchanged),
        State::Changed if !tensor.counts_as_drift() => Rank::measured(0.0),
        State::Changed => Rank::by_drift(tensor),
        State::Added | State::Removed | State::Reshaped | State::NotCompared => {
            Rank::of_tier(Tier::Structural)
        }
        State::Nonfinite => Rank::of_tier(Tier::Nonfinite),
    }
}
