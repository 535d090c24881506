//! Tells a run that has diverged from one that holds infinity on purpose, as a mask does.

use crate::result::{Side, TensorDiff};

/// Whether AFTER has more NaN, or more infinite values, than BEFORE.
pub(super) fn has_more_nonfinite(tensor: &TensorDiff) -> bool {
    let before = tensor.before.as_ref();
    let after = tensor.after.as_ref();
    nan_count(after) > nan_count(before) || inf_count(after) > inf_count(before)
}

/// For a tensor of the comparison with the first checkpoint.
pub(super) fn has_diverged(tensor: &TensorDiff) -> bool {
    let nan = nan_count(tensor.after.as_ref());
    if tensor.before.is_none() {
        return nan > 0;
    }
    let is_all_nan = nan > 0 && Some(nan) == tensor.after.as_ref().map(Side::elements);
    is_all_nan || has_more_nonfinite(tensor)
}

pub(super) fn nan_count(side: Option<&Side>) -> u64 {
    side.and_then(|side| side.stats.as_ref())
        .map_or(0, |stats| stats.nan)
}

fn inf_count(side: Option<&Side>) -> u64 {
    side.and_then(|side| side.stats.as_ref())
        .map_or(0, |stats| stats.inf)
}
