//! Pairs that are compared by what training did to them: `--updates` and `--base`.

use crate::checkpoint::{Base, TensorRef, Update};
use crate::pipeline::pairing::Tensors;
use crate::result::MeasuredAs;
use crate::view::{self, Differences, View};

/// A pair of real floats in one shape, at least one of which has a namesake in the base.
pub(super) struct Trained<'a> {
    base: &'a View,
    /// What an adapter added, on a side that is one.
    added_before: Option<&'a View>,
    added_after: Option<&'a View>,
}

impl<'a> Trained<'a> {
    pub fn of(before: TensorRef<'a>, after: TensorRef<'a>) -> Option<Self> {
        let is_real = |tensor: TensorRef| tensor.dtype().can_be_rounded();
        if before.shape() != after.shape() || !is_real(before) || !is_real(after) {
            return None;
        }
        let before = base_of(before);
        let after = base_of(after);
        Some(Self {
            base: &before.or(after)?.values,
            added_before: before.and_then(|base| base.added.as_ref()),
            added_after: after.and_then(|base| base.added.as_ref()),
        })
    }

    /// The update of each side, whose values these are.
    pub fn updates(&self, before: View, after: View) -> Differences {
        if self.added_before.is_none() && self.added_after.is_none() {
            return view::both_minus(before, after, self.base.clone());
        }
        let update = |added: Option<&View>, values| match added {
            Some(added) => added.clone(),
            None => view::minus(values, self.base.clone()),
        };
        Differences {
            before: update(self.added_before, before),
            after: update(self.added_after, after),
        }
    }
}

/// What a row's figures are of. `None` unless the comparison is of updates.
pub(super) fn measured_as(tensors: Tensors) -> Option<MeasuredAs> {
    let update = tensors.before.or(tensors.after)?.history.update.as_ref()?;
    let is_trained = match (tensors.before, tensors.after) {
        (Some(before), Some(after)) => Trained::of(before, after).is_some(),
        _ => false,
    };
    if is_trained || matches!(update, Update::Itself) {
        Some(MeasuredAs::Update)
    } else {
        Some(MeasuredAs::Weight)
    }
}

fn base_of(tensor: TensorRef<'_>) -> Option<&Base> {
    match &tensor.history.update {
        Some(Update::Since(base)) => Some(base),
        _ => None,
    }
}
