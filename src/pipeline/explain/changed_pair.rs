//! What a detector is given, and what it answers.

use crate::catalog::Dtype;
use crate::error::Result;
use crate::kernel::FloatFormat;
use crate::pipeline::content::{Chunk, chunks};
use crate::pipeline::measure::{LinedUp, Measured, line_up};
use crate::result::{ComparedAs, Delta, Finding, Side, TensorDiff};

/// The first read is small, because that is where nearly every wrong idea fails.
const FIRST_READ_ELEMENTS: usize = 256;
/// Later reads take 128 KiB of each side as `f64`.
const READ_ELEMENTS: usize = 1 << 14;

/// What a detector makes of one pair.
pub(super) enum Detection {
    RuledOut,
    Found(Finding),
    /// The check, named by its finding's id, would take too much memory.
    TooLarge {
        check: &'static str,
    },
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

    /// Whether `holds` for all the values, which it gets in order, a chunk at a time.
    pub fn all(&self, mut holds: impl FnMut(Values) -> bool) -> Result<bool> {
        let end = self.delta.compared;
        let first_end = end.min(FIRST_READ_ELEMENTS as u64);
        let reads =
            chunks(0..first_end, FIRST_READ_ELEMENTS).chain(chunks(first_end..end, READ_ELEMENTS));
        for Chunk { start, count } in reads {
            let before = self.views.before.take_f64(start, count)?;
            let after = self.views.after.take_f64(start, count)?;
            if !holds(Values {
                start,
                before: before.cast(),
                after: after.cast(),
            }) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Equality as a comparison has it, in which NaN equals NaN.
pub(super) fn same(before: f64, after: f64) -> bool {
    before == after || (before.is_nan() && after.is_nan())
}
