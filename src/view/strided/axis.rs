//! The axes of a copy from one layout to another. A slice of them describes a box of elements.

/// One axis of a copy, with its strides in elements.
#[derive(Debug, Clone, Copy)]
pub(super) struct Axis {
    pub len: u64,
    pub source_stride: u64,
    pub target_stride: u64,
}

/// The strides of a contiguous tensor.
pub(crate) fn row_major(shape: &[u64]) -> Vec<u64> {
    (0..shape.len())
        .map(|axis| shape[axis + 1..].iter().product())
        .collect()
}

/// How many elements a box holds.
pub(super) fn element_count(axes: &[Axis]) -> u64 {
    axes.iter().map(|axis| axis.len).product()
}

/// How many elements of the source lie from a box's first to its last.
pub(super) fn source_span(axes: &[Axis]) -> u64 {
    let reach = |axis: &Axis| (axis.len - 1) * axis.source_stride;
    1 + axes.iter().map(reach).sum::<u64>()
}
