//! Finishes what the lens saw into the lists of a close-up.

use super::Subject;
use crate::kernel::{ChangedElement, Number, RankedSlices, Sightings, Slice};
use crate::pipeline::measure::{Squares, unravel};
use crate::result::{Closeup, MovedElement, MovedSlice, NonfiniteElement, Slices, finite};

/// The one figure that stands for a value.
type Scalar = fn(Number) -> f64;

pub(super) fn record(closeup: &mut Closeup, subject: &Subject, seen: Sightings) {
    let shape = &subject.shape;
    let mut sides = closeup.tensor.before.iter().chain(&closeup.tensor.after);
    let scalar: Scalar = if sides.any(|side| side.dtype.is_complex()) {
        Number::magnitude
    } else {
        |number| number.re
    };
    for element in &seen.largest {
        closeup.largest.push(moved_element(element, shape, scalar));
    }
    for element in &seen.nonfinite {
        closeup.nonfinite.push(NonfiniteElement {
            index: unravel(element.position, shape),
            before: format!("{:?}", scalar(element.before)),
            after: format!("{:?}", scalar(element.after)),
        });
    }

    // In the order of the subject's focus. What has heads has an axis too.
    let mut by_cut = seen.slices.iter().map(|ranked| slices(ranked, shape));
    closeup.slices = by_cut.next();
    closeup.heads = by_cut.next();
    if let (Some(slices), Some(heads)) = (&mut closeup.heads, &subject.heads) {
        for slice in &mut slices.top {
            slice.label = heads.label(slice.index);
        }
    }
}

fn moved_element(element: &ChangedElement, shape: &[u64], scalar: Scalar) -> MovedElement {
    MovedElement {
        index: unravel(element.position, shape),
        before: scalar(element.before),
        after: scalar(element.after),
        delta: finite(scalar(element.after.minus(element.before))),
    }
}

fn slices(ranked: &RankedSlices, shape: &[u64]) -> Slices {
    let cut = ranked.cut;
    Slices {
        axis: cut.axis,
        count: cut.count,
        width: shape[cut.axis] / cut.count,
        changed: ranked.changed,
        top: ranked.top.iter().map(moved_slice).collect(),
    }
}

fn moved_slice(slice: &Slice) -> MovedSlice {
    let squares = Squares {
        distances: slice.squares,
        before: slice.before_squares,
    };
    MovedSlice {
        index: slice.index,
        label: None,
        l2: squares.l2(slice.max_abs),
        rel_l2: squares.rel_l2(slice.max_abs),
    }
}
