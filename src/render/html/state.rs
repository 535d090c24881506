//! How a page marks a tensor, and how notable it takes the tensor to be.

use serde::Serialize;

use crate::result::{Status, TensorDiff};

/// The severities that are not a drift. Drift is squeezed into 0..=1, so that the states that are
/// worse than any drift can lie above it.
const UNCHANGED_SEVERITY: f64 = -1.0;
const STRUCTURAL_SEVERITY: f64 = 2.0;
const NONFINITE_SEVERITY: f64 = 3.0;

/// More than the whole range of severities: with this added, a tensor outranks all without it.
pub(super) const SEVERITY_SPAN: f64 = NONFINITE_SEVERITY - UNCHANGED_SEVERITY + 1.0;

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
            Status::NotCompared => Self::NotCompared,
        }
    }
}

/// Higher is more notable.
pub(super) fn severity(tensor: &TensorDiff) -> f64 {
    match State::of(tensor) {
        State::Unchanged => UNCHANGED_SEVERITY,
        State::Changed => squeezed_drift(tensor),
        State::Added | State::Removed | State::Reshaped | State::NotCompared => STRUCTURAL_SEVERITY,
        State::Nonfinite => NONFINITE_SEVERITY,
    }
}

/// 0 for integers and bytes, which have no drift; 1 for floats whose drift is undefined.
fn squeezed_drift(tensor: &TensorDiff) -> f64 {
    let Some(delta) = tensor.drift() else {
        return 0.0;
    };
    match delta.rel_l2 {
        Some(drift) => drift / (1.0 + drift),
        None => 1.0,
    }
}
