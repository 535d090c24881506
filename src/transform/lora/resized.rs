//! What a tensor held without the adapter, where the adapter has it in another shape.

use super::module::Part;
use crate::catalog::{Dtype, resized_axis};
use crate::checkpoint::Tensor;
use crate::view::{self, Shaped, View};

/// `base`'s values, in the shape of the `part` that takes its place.
///
/// The part's own values fill what `base` lacks, so new rows are no share of the update. They are
/// far larger than what training did to the old rows, and would hide a merge that skipped that.
pub(super) fn unmerged_values(base: &Tensor, part: &Part) -> View {
    let own = view::map_floats(part.values.clone(), clear_nonfinite);
    let (Some(values), Some(axis)) = (base.values(), resized_axis(base.shape(), &part.shape))
    else {
        return own;
    };
    let values = view::as_f32(values.clone());
    let old_len = base.shape()[axis];
    let new_len = part.shape[axis];
    if new_len < old_len {
        return view::sliced(values, base.shape(), axis, 0..new_len);
    }

    let mut gained_shape = part.shape.clone();
    gained_shape[axis] = new_len - old_len;
    let kept = Shaped {
        values,
        shape: base.shape(),
    };
    let gained = Shaped {
        values: view::sliced(own, &part.shape, axis, old_len..new_len),
        shape: &gained_shape,
    };
    view::concatenated(vec![kept, gained], axis, Dtype::F32)
}

/// A NaN or an infinity that comes with the adapter has to count as new.
fn clear_nonfinite(values: &mut [f32]) {
    for value in values {
        if !value.is_finite() {
            *value = 0.0;
        }
    }
}
