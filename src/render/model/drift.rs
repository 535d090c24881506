//! A tensor's relative L2 distance as every report writes it.

use super::numbers;
use crate::result::TensorDiff;

/// Stands for a drift where NaN or infinity came or went.
pub(super) const NONFINITE: &str = "NaN/inf";

/// The figure, or what stands in its way.
pub fn drift_text(tensor: &TensorDiff) -> String {
    if !tensor.has_figures() {
        "bytes".into()
    } else if tensor.nonfinite_moved() {
        NONFINITE.into()
    } else if tensor.is_integer() {
        "integer".into()
    } else if tensor.rel_l2().is_none() && was_all_zeros(tensor) {
        "from 0".into()
    } else {
        numbers::drift(tensor.rel_l2(), tensor.estimate.as_deref())
    }
}

pub(super) fn was_all_zeros(tensor: &TensorDiff) -> bool {
    let stats = tensor.before.as_ref().and_then(|side| side.stats.as_ref());
    stats.is_some_and(|stats| stats.l2 == Some(0.0))
}
