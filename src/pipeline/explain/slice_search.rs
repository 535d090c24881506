//! Finds where a tensor holds some values: as a run of its flat order, or as a slice of one axis.
//!
//! The tensor is scanned for a few of the values, and each place that has those is compared in full.

use super::arrangement::Along;
use super::changed_pair::same;
use super::stored_pair::Stored;
use crate::error::Result;
use crate::pipeline::content::{CHUNK_ELEMENTS, chunks};
use crate::view::View;

/// A place is tried if it has this many of the values in a row.
const CLUE_ELEMENTS: usize = 16;
/// The search along one axis gives up after this many places. Only many equal values lead it astray.
const MAX_TRIES: usize = 64;

/// `len` indices from `first` on, of an axis that has `of`.
pub(super) struct Slice {
    /// `None` for the flat order.
    pub axis: Option<usize>,
    pub first: u64,
    pub len: u64,
    pub of: u64,
}

/// The slice of `whole` that is the `count` values of `part`, in row-major order.
pub(super) fn find(whole: &Stored, part: &View, count: u64) -> Result<Option<Slice>> {
    let shape = whole.shape();
    if count > whole.elements() {
        return Ok(None);
    }
    if let Some(run) = find_along(whole, Along::flat(shape), part, count)? {
        return Ok(Some(run.in_rows(shape)));
    }
    for axis in 1..shape.len() {
        let along = Along::axis(shape, axis);
        // With nothing outside it, a slice is a run.
        if along.outer > 1
            && count.is_multiple_of(along.outer * along.inner)
            && let Some(mut slice) = find_along(whole, along, part, count)?
        {
            slice.axis = Some(axis);
            return Ok(Some(slice));
        }
    }
    Ok(None)
}

impl Slice {
    /// A run as a slice of the first axis, if it is whole rows.
    fn in_rows(self, shape: &[u64]) -> Self {
        let rows = Along::axis(shape, 0);
        if !self.first.is_multiple_of(rows.inner) || !self.len.is_multiple_of(rows.inner) {
            return self;
        }
        Self {
            axis: Some(0),
            first: self.first / rows.inner,
            len: self.len / rows.inner,
            of: rows.len,
        }
    }
}

fn find_along(whole: &Stored, along: Along, part: &View, count: u64) -> Result<Option<Slice>> {
    let run = count / along.outer;
    let len = run / along.inner;
    let clue = Clue::of(part, run)?;
    let mut tries = 0;
    for starts in chunks(0..along.sweep() - run + 1, CHUNK_ELEMENTS) {
        let read = starts.count + clue.values.len() - 1;
        let values = whole.view.take_f64(starts.start + clue.offset, read)?;
        for (start, window) in (starts.start..).zip(values.cast().windows(clue.values.len())) {
            if !clue.is(window) || !start.is_multiple_of(along.inner) {
                continue;
            }
            let first = start / along.inner;
            if along.slice(first, len, 1).gives(&whole.view, part)? {
                return Ok(Some(Slice {
                    axis: None,
                    first,
                    len,
                    of: along.len,
                }));
            }
            tries += 1;
            if tries == MAX_TRIES {
                return Ok(None);
            }
        }
    }
    Ok(None)
}

/// A few values from near the start of a part.
struct Clue {
    offset: u64,
    values: Vec<f64>,
}

impl Clue {
    /// It lies in the first `run` values, and past any stretch of one value, such as a padding row.
    fn of(part: &View, run: u64) -> Result<Self> {
        let opening = part.take_f64(0, run.min(CHUNK_ELEMENTS as u64) as usize)?;
        let opening = opening.cast::<f64>();
        let len = opening.len().min(CLUE_ELEMENTS);
        let first_other = opening.iter().position(|&value| !same(value, opening[0]));
        let offset = first_other.unwrap_or(0).min(opening.len() - len);
        Ok(Self {
            offset: offset as u64,
            values: opening[offset..][..len].to_vec(),
        })
    }

    fn is(&self, window: &[f64]) -> bool {
        let mut values = self.values.iter().zip(window);
        values.all(|(&own, &other)| same(own, other))
    }
}
