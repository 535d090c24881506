//! A changed pair, as the detectors see it.

use crate::catalog::Dtype;
use crate::error::Result;
use crate::kernel::FloatFormat;
use crate::pipeline::measure::{Aligned, Row};
use crate::result::{ComparedAs, Delta, Side, TensorDiff};

pub(super) struct Pair<'a> {
    pub diff: &'a TensorDiff,
    pub delta: &'a Delta,
    pub before: &'a Side,
    pub after: &'a Side,
    pub views: Aligned,
}

impl<'a> Pair<'a> {
    /// `None` where there is nothing to explain, or `zeroed` has said it.
    pub fn new(row: &'a Row, cast: Option<&Dtype>) -> Option<Self> {
        let (diff, (before, after)) = (&row.diff, row.diff.sides()?);
        let delta = diff.delta.as_ref().filter(|delta| {
            delta.changed > 0 || diff.compared_as == Some(ComparedAs::Transposed)
        })?;
        if before.dtype.is_complex()
            || after.dtype.is_complex()
            || after.stats.as_ref()?.zeros == after.elements()
        {
            return None;
        }
        Some(Self {
            diff,
            delta,
            before,
            after,
            views: row.aligned(cast).ok()?,
        })
    }

    pub fn bytes(&self) -> u64 {
        self.delta.compared
            * (self.views.before.dtype().size() + self.views.after.dtype().size()) as u64
    }

    /// Rows along the first axis, and the elements in each.
    pub fn matrix(&self) -> (u64, u64) {
        let rows = self.views.shape.first().copied().unwrap_or(1);
        (rows, self.delta.compared / rows)
    }

    /// The format that AFTER was rounded to, for a pair of floats in which only finite values changed.
    pub fn rounding(&self) -> Option<FloatFormat> {
        FloatFormat::of(&self.after.dtype)
            .filter(|_| !self.before.dtype.is_integer() && self.delta.nonfinite_changed == 0)
    }

    /// Whether `holds` for every chunk, given its start and both sides' values.
    ///
    /// The first chunk is small, because that is where nearly every wrong idea fails.
    pub fn all(&self, mut holds: impl FnMut(u64, &[f64], &[f64]) -> bool) -> Result<bool> {
        let (mut start, mut step) = (0, 256);
        while start < self.delta.compared {
            let count = step.min(self.delta.compared - start);
            let (before, after) = (
                self.views.before.take_f64(start, count as usize)?,
                self.views.after.take_f64(start, count as usize)?,
            );
            if !holds(start, before.cast(), after.cast()) {
                return Ok(false);
            }
            (start, step) = (start + count, 1 << 14);
        }
        Ok(true)
    }
}

pub(super) fn same(x: f64, y: f64) -> bool {
    x == y || (x.is_nan() && y.is_nan())
}
