//! Copies a box of elements from one layout in memory to another.

use super::axis::Axis;

/// Copies elements of `size` bytes. It is fastest if the last axis is contiguous in the target.
pub(super) fn copy(size: u64, axes: &[Axis], source: &[u8], target: &mut [u8]) {
    match size {
        1 => copy_sized::<1>(axes, source, target),
        2 => copy_sized::<2>(axes, source, target),
        4 => copy_sized::<4>(axes, source, target),
        8 => copy_sized::<8>(axes, source, target),
        // `C128` is the only wider dtype.
        _ => copy_sized::<16>(axes, source, target),
    }
}

fn copy_sized<const SIZE: usize>(axes: &[Axis], source: &[u8], target: &mut [u8]) {
    let (source, _) = source.as_chunks::<SIZE>();
    let (target, _) = target.as_chunks_mut::<SIZE>();
    copy_elements(axes, source, target);
}

fn copy_elements<T: Copy>(axes: &[Axis], source: &[T], target: &mut [T]) {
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
