//! What `--applied-within` and `--expect-changed` make of a tensor that an adapter was merged into.

use crate::kernel::FloatFormat;
use crate::result::{Delta, TensorDiff};

/// A merge may compute its update in BF16, whose spacing is at most this share of a value.
const UPDATE_ROUNDING: f64 = 1.0 / 128.0;
/// From this `applied` on, AFTER is nearer to the merge than to the base.
const MOSTLY_APPLIED: f64 = 0.5;

/// A part of AFTER's change that the update does not explain, and how large it may be.
pub(super) struct Unexplained {
    pub found: f64,
    pub limit: f64,
}

impl Unexplained {
    /// What is left of AFTER − base when its part along the update is taken away, relative to the
    /// norm of the merged tensor. It may be rounding.
    ///
    /// `None` if a figure that it needs is undefined.
    pub fn in_norm(tensor: &TensorDiff) -> Option<Self> {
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

    /// The worst single element, which a large tensor's norm would hide. It may be as far from the
    /// merge as `applied_within` lets the update's largest element be.
    pub fn in_one_element(tensor: &TensorDiff, applied_within: f64) -> Option<Self> {
        Some(Self {
            found: tensor.delta.as_ref()?.max_residual?,
            limit: applied_within + UPDATE_ROUNDING,
        })
    }
}

/// Whether AFTER took the update. `None` if the adapter changes none of this tensor's values.
pub(super) fn took_update(delta: &Delta) -> Option<bool> {
    Some(delta.applied? >= MOSTLY_APPLIED)
}
