//! Reads a box of elements from a view, in few calls and in parts that fit the cache.
//!
//! Each part is read into a compact stage in the source's order, and rearranged from there.

use std::cmp::Reverse;

use super::axis::{Axis, element_count, row_major, source_span};
use super::copy::copy;
use crate::error::Result;
use crate::view::{Buffer, View};

/// Source bytes that are rearranged at once; they stay in the L2 cache.
pub(super) const STAGE_BYTES: u64 = 128 << 10;
/// Reading this many unwanted bytes costs less than another call.
pub(super) const GAP_BYTES: u64 = 4096;
/// About the most that one call reads, where it reads the gaps too. That stays in the L2 cache as well.
const MAX_SPAN_BYTES: u64 = 2 * STAGE_BYTES;

/// Fills `out` with the box whose first element is at `offset` in the source. Its target strides must
/// be row-major.
pub(super) fn gather(
    source: &View,
    offset: u64,
    mut axes: Vec<Axis>,
    out: &mut [u8],
) -> Result<()> {
    let gatherer = Gatherer {
        source,
        size: source.dtype().size() as u64,
    };
    axes.sort_by_key(|axis| Reverse(axis.source_stride));
    gatherer.gather(offset, &mut axes, out)
}

/// The longest source stride of a box, if the gaps along it are short enough to be read too.
pub(super) fn stride_across_read_gaps(mut axes: Vec<Axis>, element_size: u64) -> Option<u64> {
    axes.retain(|axis| axis.len > 1);
    axes.sort_by_key(|axis| Reverse(axis.source_stride));
    let (&outer, inner) = axes.split_first()?;
    has_short_gaps(outer, inner, element_size).then_some(outer.source_stride)
}

/// Whether it is cheaper to read on from one index of `outer` to the next than to skip there.
fn has_short_gaps(outer: Axis, inner: &[Axis], element_size: u64) -> bool {
    let gap = outer.source_stride.saturating_sub(source_span(inner));
    gap * element_size <= GAP_BYTES
}

/// Its methods take a box's axes in the source's order: the longest source stride first.
struct Gatherer<'a> {
    source: &'a View,
    /// The bytes in an element.
    size: u64,
}

impl Gatherer<'_> {
    /// Halves the box until it fits the stage. `axes` is as it was when this succeeds.
    fn gather(&self, offset: u64, axes: &mut [Axis], out: &mut [u8]) -> Result<()> {
        if element_count(axes) * self.size <= STAGE_BYTES {
            return self.gather_through_stage(offset, axes, out);
        }
        let outermost = axes
            .iter()
            .position(|axis| axis.len > 1)
            .expect("a large box has a long axis");
        let whole = axes[outermost];
        let middle = whole.len / 2;
        for half in [0..middle, middle..whole.len] {
            axes[outermost].len = half.end - half.start;
            let half_offset = offset + half.start * whole.source_stride;
            let half_out = &mut out[self.bytes(half.start * whole.target_stride)..];
            self.gather(half_offset, axes, half_out)?;
        }
        axes[outermost] = whole;
        Ok(())
    }

    /// Copies twice: from the source to a stage in the source's order, and from there to `out` in the
    /// view's. The stage's strides are the target strides of the first copy, and the source strides of
    /// the second.
    fn gather_through_stage(&self, offset: u64, axes: &[Axis], out: &mut [u8]) -> Result<()> {
        let stage_shape: Vec<u64> = axes.iter().map(|axis| axis.len).collect();
        let mut into_stage = axes.to_vec();
        let mut out_of_stage = axes.to_vec();
        for (index, stride) in row_major(&stage_shape).into_iter().enumerate() {
            into_stage[index].target_stride = stride;
            out_of_stage[index].source_stride = stride;
        }
        out_of_stage.sort_by_key(|axis| Reverse(axis.target_stride));

        let mut stage = Buffer::new(self.bytes(element_count(axes)));
        self.fill_stage(offset, &into_stage, &mut stage)?;
        copy(self.size, &out_of_stage, &stage, out);
        Ok(())
    }

    /// Reads a small box into `stage`, which it fills, in the source's order.
    fn fill_stage(&self, offset: u64, axes: &[Axis], stage: &mut [u8]) -> Result<()> {
        let is_one_run = axes
            .iter()
            .all(|axis| axis.len == 1 || axis.source_stride == axis.target_stride);
        if is_one_run {
            return self.source.read(offset, stage);
        }

        let outer = axes[0];
        let inner = &axes[1..];
        if has_short_gaps(outer, inner, self.size)
            && source_span(inner) * self.size <= MAX_SPAN_BYTES
        {
            return self.fill_stage_across_gaps(offset, axes, stage);
        }

        let parts = stage.chunks_mut(self.bytes(outer.target_stride));
        for (index, part) in (0..).zip(parts) {
            self.fill_stage(offset + index * outer.source_stride, inner, part)?;
        }
        Ok(())
    }

    /// Reads as many indices of the outermost axis at a time as [`MAX_SPAN_BYTES`] allows.
    fn fill_stage_across_gaps(&self, offset: u64, axes: &[Axis], stage: &mut [u8]) -> Result<()> {
        let outer = axes[0];
        // An axis that repeats its elements has a stride of 0, and one read serves it all.
        let that_fit = MAX_SPAN_BYTES.checked_div(outer.source_stride * self.size);
        let indices_per_read = that_fit.unwrap_or(outer.len).max(1);
        let mut part = axes.to_vec();
        for first in (0..outer.len).step_by(indices_per_read as usize) {
            part[0].len = indices_per_read.min(outer.len - first);
            let start = offset + first * outer.source_stride;
            let with_gaps = self.source.take(start, source_span(&part) as usize)?;
            copy(
                self.size,
                &part,
                &with_gaps,
                &mut stage[self.bytes(first * outer.target_stride)..],
            );
        }
        Ok(())
    }

    fn bytes(&self, elements: u64) -> usize {
        (elements * self.size) as usize
    }
}
