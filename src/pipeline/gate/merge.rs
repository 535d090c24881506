//! What `--applied-within` and `--expect-changed` make of a tensor that an adapter was merged into.

use crate::kernel::FloatFormat;
use crate::result::{Delta, TensorDiff};

/// A merge may compute its update in BF16, whose spacing is at most this share of a value.
const UPDATE_ROUNDING: f64 = 1.0 / 128.0;
/// From this `applied` on, AFTER is nearer to the merge than to the base.
const MOSTLY_APPLIED: f64 = 0.5;

/// What is left of AFTER − base when its part along the update is taken away, and how much rounding
/// can leave. Both are relative to the norm of the merged tensor.
pub(super) struct Unexplained {
    pub found: f64,
    pub limit: f64,
}

impl Unexplained {
    /// `None` if a figure that it needs is undefined.
    pub fn of(tensor: &TensorDiff) -> Option<Self> {
        let (merged, after) = tensor.sides()?;
        let delta = tensor.delta.as_ref()?;
        let merged_norm = merged.stats.as_ref()?.l2?;
        let update = delta.update_l2? / merged_norm;

        // AFTER − merged has a part along the update, and the rest is at right angles to that.
        let along_update = (delta.applied? - 1.0) * update;
        let found = (delta.rel_l2?.powi(2) - along_update.powi(2))
            .max(0.0)
            .sqrt();

        // Each side was rounded to AFTER's dtype, so they can be a step apart. A quantized AFTER has
        // no such step, and needs a tolerance of its own.
        let step = FloatFormat::of(&after.dtype).map_or(0.0, |format| format.spacing(1.0));
        Some(Self {
            found,
            limit: step + UPDATE_ROUNDING * update,
        })
    }
}

/// Whether AFTER took the update. `None` if the adapter changes none of this tensor's values.
pub(super) fn took_update(delta: &Delta) -> Option<bool> {
    Some(delta.applied? >= MOSTLY_APPLIED)
}
