//! The views in which the two sides of a pair are compared, element for element.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use super::updates::Trained;
use crate::catalog::Dtype;
use crate::checkpoint::{Content, TensorRef};
use crate::kernel::FloatFormat;
use crate::pipeline::structure::{Arrangement, Change};
use crate::result::ComparedAs;
use crate::view::{self, View};

/// The two sides of a pair, in one shape.
pub(in crate::pipeline) struct LinedUp {
    pub before: View,
    pub after: View,
    /// BEFORE as it was without the adapter.
    pub unmerged: Option<View>,
    pub shape: Vec<u64>,
    /// `None` if the two had that shape already.
    pub compared_as: Option<ComparedAs>,
}

/// Why a pair's values are not compared.
pub(in crate::pipeline) enum Obstacle {
    /// Only headers were to be read.
    StructureOnly,
    Undecodable(Dtype),
    /// The reason is that of the reader or the transform.
    Uninterpretable(Arc<str>),
    NoSharedElements,
    /// A side is a fingerprint.
    NoElements,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::StructureOnly => f.write_str("only the structure was compared"),
            Self::Undecodable(dtype) => write!(f, "stdiff cannot decode {dtype}"),
            Self::Uninterpretable(reason) => f.write_str(reason),
            Self::NoElements => f.write_str("a fingerprint has no elements to line up"),
            Self::NoSharedElements => {
                f.write_str("the two shapes share no elements that can be lined up")
            }
        }
    }
}

/// Lines up a pair whose shapes differ by `change`.
///
/// `--cast` and `--base` are applied here and not by a transform, because they go by a tensor's partner.
pub(in crate::pipeline) fn line_up(
    before: TensorRef,
    after: TensorRef,
    change: &Change,
    cast: Option<&Dtype>,
) -> Result<LinedUp, Obstacle> {
    // Against a fingerprint, the better reason is that of the side which was not decoded.
    let (before_values, after_values) = match (values(before), values(after)) {
        (Err(Obstacle::NoElements), Err(obstacle)) => return Err(obstacle),
        (before, after) => (before?, after?),
    };
    let arrangement = match change {
        Change::Reshaped(way) => Some(way.as_ref().ok_or(Obstacle::NoSharedElements)?),
        _ => None,
    };
    let shape = compared_shape(before, after, change).into_owned();

    let rounding = rounding(before, after, cast);
    let arrange_before = |mut values: View| {
        // An adapter may have put integers in the place of floats.
        if let Some(format) = rounding
            && values.dtype().can_be_rounded()
        {
            values = view::rounded(values, format);
        }
        match arrangement {
            Some(Arrangement::Overlap) => corner(values, before.shape(), &shape),
            Some(Arrangement::Permuted(order)) => permuted(values, before.shape(), order),
            Some(Arrangement::Flat) | None => values,
        }
    };
    let mut pair = LinedUp {
        before: arrange_before(before_values),
        unmerged: before.history.unmerged.clone().map(arrange_before),
        after: match arrangement {
            Some(Arrangement::Overlap) => corner(after_values, after.shape(), &shape),
            _ => after_values,
        },
        shape,
        compared_as: arrangement.map(Arrangement::compared_as),
    };
    if let Some(trained) = Trained::of(before, after) {
        let updates = trained.updates(pair.before, pair.after);
        pair.before = updates.before;
        pair.after = updates.after;
    }
    Ok(pair)
}

fn values(tensor: TensorRef) -> Result<View, Obstacle> {
    match tensor.content {
        Content::Values(values) => Ok(values.clone()),
        Content::Bytes(_) => Err(Obstacle::Undecodable(tensor.dtype().clone())),
        Content::Digest(_) => Err(Obstacle::NoElements),
        Content::Unknown(reason) => Err(Obstacle::Uninterpretable(reason.clone())),
        Content::Composite(weight) => Err(Obstacle::Uninterpretable(weight.reason.clone())),
    }
}

/// The format that BEFORE is rounded to first: AFTER's, where a merge or a cast would have stored it so.
pub(super) fn rounding(
    before: TensorRef,
    after: TensorRef,
    cast: Option<&Dtype>,
) -> Option<FloatFormat> {
    let was_merged = before.history.is_adapted();
    let was_cast = cast == Some(after.dtype());
    if (was_merged || was_cast) && before.dtype().can_be_rounded() {
        return FloatFormat::of(after.dtype());
    }
    None
}

/// The shape in which [`line_up`] gives a pair.
pub(super) fn compared_shape<'a>(
    before: TensorRef,
    after: TensorRef<'a>,
    change: &Change,
) -> Cow<'a, [u64]> {
    match change {
        Change::Reshaped(Some(Arrangement::Overlap)) => {
            shared_shape(before.shape(), after.shape()).into()
        }
        _ => after.shape().into(),
    }
}

fn shared_shape(before: &[u64], after: &[u64]) -> Vec<u64> {
    before
        .iter()
        .zip(after)
        .map(|(&before, &after)| before.min(after))
        .collect()
}

/// The leading `part` along each axis of a tensor whose shape is `whole`.
fn corner(values: View, whole: &[u64], part: &[u64]) -> View {
    view::strided(values, 0, part, &view::row_major(whole))
}

/// A tensor of `shape`, with its axes in `order`.
fn permuted(values: View, shape: &[u64], order: &[usize]) -> View {
    let reorder = |of_each_axis: &[u64]| -> Vec<u64> {
        order.iter().map(|&axis| of_each_axis[axis]).collect()
    };
    view::strided(
        values,
        0,
        &reorder(shape),
        &reorder(&view::row_major(shape)),
    )
}
