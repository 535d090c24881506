//! What a detector is given, and what it answers.

use std::cmp;
use std::ops::Range;

use serde_json::Value;

use crate::catalog::Dtype;
use crate::error::Result;
use crate::kernel::FloatFormat;
use crate::pipeline::measure::{LinedUp, Measured, line_up};
use crate::result::{ComparedAs, Delta, Finding, Side, TensorDiff};

/// The first read is small, because that is where nearly every wrong idea fails.
const FIRST_READ_ELEMENTS: usize = 256;
/// Each later one is this many times as large, up to 128 KiB of each side as `f64`.
const READ_GROWTH: usize = 4;
const MAX_READ_ELEMENTS: usize = 1 << 14;
/// Training moves values by less than this share of their size. Replacing them moves them by more.
const MAX_MILD_DRIFT: f64 = 0.5;
/// An update that rounding swallows nearly everywhere still leaves a few changes of up to this many steps.
const MAX_ROUNDING_STEPS: f64 = 4.0;

/// What a detector makes of one pair.
pub(super) enum Detection {
    RuledOut,
    Found(Finding),
    /// The check, named by its finding's id, would take too much memory.
    TooLarge {
        check: &'static str,
    },
}

impl Detection {
    pub fn found(id: &str, message: impl Into<String>, detail: Value) -> Self {
        Self::Found(Finding::new(id, message, detail))
    }
}

/// A pair of real tensors whose values or axes differ.
pub(super) struct ChangedPair<'a> {
    pub diff: &'a TensorDiff,
    pub delta: &'a Delta,
    pub before: &'a Side,
    pub after: &'a Side,
    /// The two sides as they were compared.
    pub views: LinedUp,
}

/// Both sides' values from element `start` on.
pub(super) struct Values<'a> {
    pub start: u64,
    pub before: &'a [f64],
    pub after: &'a [f64],
}

/// An element whose two values differ.
#[derive(Clone, Copy)]
pub(super) struct Change {
    pub position: u64,
    pub before: f64,
    pub after: f64,
}

impl Values<'_> {
    pub fn changes(&self) -> impl Iterator<Item = Change> {
        let elements = (self.start..).zip(self.before.iter().zip(self.after));
        elements
            .map(|(position, (&before, &after))| Change {
                position,
                before,
                after,
            })
            .filter(|change| !same(change.before, change.after))
    }
}

impl Change {
    pub fn distance(&self) -> f64 {
        (self.after - self.before).abs()
    }
}

impl<'a> ChangedPair<'a> {
    /// `None` where there is nothing to explain, or `zeroed` has said it.
    pub fn new(measured: &'a Measured, cast: Option<&Dtype>) -> Option<Self> {
        let diff = &measured.diff;
        let (before, after) = diff.sides()?;
        let delta = diff.delta.as_ref()?;
        let differs = delta.changed > 0 || diff.compared_as == Some(ComparedAs::Transposed);
        let is_complex = before.dtype.is_complex() || after.dtype.is_complex();
        if !differs || is_complex || after.is_all_zeros() {
            return None;
        }
        let tensors = measured.tensors;
        let views = line_up(
            tensors.before?,
            tensors.after?,
            &measured.structure.change,
            cast,
        )
        .ok()?;
        Some(Self {
            diff,
            delta,
            before,
            after,
            views,
        })
    }

    /// The bytes in one pass over both sides.
    pub fn bytes(&self) -> u64 {
        let bytes_per_element = self.views.before.dtype().size() + self.views.after.dtype().size();
        self.delta.compared * bytes_per_element as u64
    }

    /// The length of the first axis.
    pub fn rows(&self) -> u64 {
        self.views.shape.first().copied().unwrap_or(1)
    }

    /// The elements in each row.
    pub fn columns(&self) -> u64 {
        self.delta.compared / self.rows()
    }

    /// The format that AFTER was rounded to, for a pair of floats in which only finite values changed.
    pub fn rounding(&self) -> Option<FloatFormat> {
        if self.before.dtype.is_integer() || self.delta.nonfinite_changed > 0 {
            return None;
        }
        FloatFormat::of(&self.after.dtype)
    }

    /// As [`Self::rounding`], for the side with fewer digits. A quantized side's steps are unknown.
    pub fn coarser_format(&self) -> Option<FloatFormat> {
        let after = self.rounding()?;
        let before = FloatFormat::of(&self.before.dtype)?;
        Some(cmp::min_by_key(before, after, |format| format.mantissa))
    }

    /// Whether a change is more than a few steps of `format`, at its own size and at the tensor's.
    pub fn exceeds_rounding(&self, change: Change, format: FloatFormat) -> bool {
        let norm = self.before.stats.as_ref().and_then(|stats| stats.l2);
        let typical = norm.unwrap_or(0.0) / (self.before.elements() as f64).sqrt();
        let step = format.spacing(typical.max(change.before.abs()));
        change.distance() > MAX_ROUNDING_STEPS * step
    }

    /// Whether the change is of the size that training gives, if it all lies in `count` elements.
    pub fn is_mild_within(&self, count: u64) -> bool {
        let share = count as f64 / self.delta.compared as f64;
        let is_small = |drift| drift < MAX_MILD_DRIFT * share.sqrt();
        self.delta.nonfinite_changed == 0 && self.delta.rel_l2.is_some_and(is_small)
    }

    pub fn is_unchanged_in(&self, elements: Range<u64>) -> Result<bool> {
        self.all_in(elements, |values| values.changes().next().is_none())
    }

    /// Whether `holds` for all the values, which it gets in order, a chunk at a time.
    pub fn all(&self, holds: impl FnMut(Values) -> bool) -> Result<bool> {
        self.all_in(0..self.delta.compared, holds)
    }

    /// As [`Self::all`], for some of the elements.
    pub fn all_in(
        &self,
        elements: Range<u64>,
        mut holds: impl FnMut(Values) -> bool,
    ) -> Result<bool> {
        let mut start = elements.start;
        let mut read_elements = FIRST_READ_ELEMENTS;
        while start < elements.end {
            let count = (elements.end - start).min(read_elements as u64) as usize;
            let before = self.views.before.take_f64(start, count)?;
            let after = self.views.after.take_f64(start, count)?;
            if !holds(Values {
                start,
                before: before.cast(),
                after: after.cast(),
            }) {
                return Ok(false);
            }
            start += count as u64;
            read_elements = (read_elements * READ_GROWTH).min(MAX_READ_ELEMENTS);
        }
        Ok(true)
    }
}

/// Equality as a comparison has it, in which NaN equals NaN.
pub(super) fn same(before: f64, after: f64) -> bool {
    before == after || (before.is_nan() && after.is_nan())
}
