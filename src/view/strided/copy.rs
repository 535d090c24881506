//! Copies a box of elements from one layout in memory to another.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::axis::Axis;
use crate::kernel::Transpose;

/// Copies elements of `size` bytes. It is fastest if the last axis is contiguous in the target.
pub(super) fn copy(size: u64, axes: &[Axis], source: &[u8], target: &mut [u8]) {
    let axes = &in_copying_order(axes);
    match size {
        1 => copy_as::<u8>(axes, source, target),
        2 => copy_as::<u16>(axes, source, target),
        4 => copy_as::<u32>(axes, source, target),
        8 => copy_as::<u64>(axes, source, target),
        // `C128` is the only wider dtype.
        _ => copy_as::<[u64; 2]>(axes, source, target),
    }
}

/// The axis that is contiguous in the source goes last but one, so that the last two are a transpose.
fn in_copying_order(axes: &[Axis]) -> Vec<Axis> {
    let mut axes = axes.to_vec();
    axes.retain(|axis| axis.len > 1);
    if let Some((_, outer)) = axes.split_last_mut()
        && let Some(index) = outer.iter().position(|axis| axis.source_stride == 1)
    {
        outer[index..].rotate_left(1);
    }
    axes
}

fn copy_as<T: Pod>(axes: &[Axis], source: &[u8], target: &mut [u8]) {
    copy_elements::<T>(axes, cast_slice(source), cast_slice_mut(target));
}

fn copy_elements<T: Pod>(axes: &[Axis], source: &[T], target: &mut [T]) {
    let Some((&outer, inner)) = axes.split_first() else {
        target[0] = source[0];
        return;
    };
    let len = outer.len as usize;
    let source_stride = outer.source_stride as usize;
    let target_stride = outer.target_stride as usize;
    if inner.is_empty() && target_stride == 1 {
        copy_row(source, source_stride, &mut target[..len]);
        return;
    }
    if let [last] = inner
        && last.target_stride == 1
        && source_stride == 1
    {
        let transpose = Transpose {
            rows: len,
            columns: last.len as usize,
            source_stride: last.source_stride as usize,
            target_stride,
        };
        transpose.run(source, target);
        return;
    }
    for index in 0..len {
        copy_elements(
            inner,
            &source[index * source_stride..],
            &mut target[index * target_stride..],
        );
    }
}

/// Fills `row` with every `stride`th element of the source.
fn copy_row<T: Copy>(source: &[T], stride: usize, row: &mut [T]) {
    if stride == 1 {
        row.copy_from_slice(&source[..row.len()]);
        return;
    }
    for (index, element) in row.iter_mut().enumerate() {
        *element = source[index * stride];
    }
}
