//! Finishes what the lens saw into the lists of a close-up.

use super::Subject;
use crate::kernel::{ChangedElement, Number, RankedSlices, Sightings, Slice};
use crate::pipeline::measure::{Squares, unravel};
use crate::result::{Closeup, MovedElement, MovedSlice, NonfiniteElement, Slices, finite};

pub(super) fn record(closeup: &mut Closeup, subject: &Subject, seen: Sightings) {
    let shape = &subject.shape;
    for element in &seen.largest {
        closeup.largest.push(moved_element(element, shape));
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

fn moved_element(element: &ChangedElement, shape: &[u64]) -> MovedElement {
    MovedElement {
        index: unravel(element.position, shape),
        before: scalar(element.before),
        after: scalar(element.after),
        delta: finite(scalar(element.after.minus(element.before))),
    }
}

/// A real number, or the magnitude of one that is not.
fn scalar(number: Number) -> f64 {
    if number.im == 0.0 {
        number.re
    } else {
        number.magnitude()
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
