//! Which of two tensors is the worse: the order that every report sorts by.

use std::cmp::Ordering;

use crate::names::roles;
use crate::result::TensorDiff;

/// Where a tensor or a row stands: by its tier, then by its amount. The greater is the worse.
#[derive(Clone, Copy)]
pub struct Rank {
    pub tier: Tier,
    pub amount: f64,
}

/// In rising order of what deserves attention.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    Unchanged,
    /// Integers come last of what changed, where a step counter cannot drown the weights.
    Integer,
    /// An optimizer's moments move by their whole size in a few steps, and so rank below any weight.
    TrainerState,
    /// Compared as bytes, so there is no figure.
    Bytes,
    Measured,
    /// Added, removed, reshaped or not compared.
    Structural,
    Nonfinite,
}

impl Rank {
    pub fn of_tier(tier: Tier) -> Self {
        Self { tier, amount: 0.0 }
    }

    pub fn measured(amount: f64) -> Self {
        Self {
            tier: Tier::Measured,
            amount,
        }
    }

    /// For a changed tensor. A drift that is undefined is worse than any.
    pub fn by_drift(tensor: &TensorDiff) -> Self {
        if !tensor.has_figures() {
            return Self::of_tier(Tier::Bytes);
        }
        if tensor.nonfinite_moved() {
            return Self::of_tier(Tier::Nonfinite);
        }
        if tensor.is_integer() {
            return Self::of_tier(Tier::Integer);
        }
        Self {
            tier: if roles::is_trainer_state(&tensor.name) {
                Tier::TrainerState
            } else {
                Tier::Measured
            },
            amount: tensor.rel_l2().unwrap_or(f64::INFINITY),
        }
    }
}

impl Ord for Rank {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_tier = self.tier.cmp(&other.tier);
        by_tier.then(self.amount.total_cmp(&other.amount))
    }
}

impl PartialOrd for Rank {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Rank {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Rank {}
