//! A tensor with one axis backwards, as NumPy's negative strides give it.

use super::{View, derived, pieces};

/// `source`, which has `shape`, with the indices of `axis` in the opposite order.
pub(crate) fn reversed(source: View, shape: &[u64], axis: usize) -> View {
    let len = shape[axis];
    // The elements that one index of the axis stands for, which keep their order.
    let slice_len: u64 = shape[axis + 1..].iter().product();
    let dtype = source.dtype().clone();
    let size = dtype.size();
    derived(source, dtype, move |source, start, out| {
        let count = out.len() / size;
        if slice_len == 1 {
            for piece in pieces(start, count, len) {
                let bytes = &mut out[piece.range().start * size..][..piece.len * size];
                let end = (piece.row + 1) * len - piece.column;
                source.read(end - piece.len as u64, bytes)?;
                reverse_elements(bytes, size);
            }
            return Ok(());
        }
        for piece in pieces(start, count, slice_len) {
            let index = piece.row % len;
            let mirrored = piece.row - index + (len - 1 - index);
            let bytes = &mut out[piece.range().start * size..][..piece.len * size];
            source.read(mirrored * slice_len + piece.column, bytes)?;
        }
        Ok(())
    })
}

fn reverse_elements(bytes: &mut [u8], size: usize) {
    bytes.reverse();
    for element in bytes.chunks_exact_mut(size) {
        element.reverse();
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::catalog::Dtype;
    use crate::view;

    #[test]
    fn any_range_has_the_elements_that_indexing_gives() {
        let rng = &mut Rng::with_seed(0);
        for _ in 0..300 {
            let shape: Vec<u64> = (0..rng.usize(1..=3)).map(|_| rng.u64(1..=5)).collect();
            let axis = rng.usize(..shape.len());
            // Each element of the source is its own position.
            let positions = Vec::from_iter(0..shape.iter().product::<u64>());
            let stride = view::row_major(&shape)[axis];
            let mirrored = |position: u64| {
                let index = position / stride % shape[axis];
                position - index * stride + (shape[axis] - 1 - index) * stride
            };
            let start = rng.usize(..positions.len());
            let end = rng.usize(start..=positions.len());

            let values = reversed(view::of(Dtype::U64, &positions), &shape, axis);

            let found = values.take(start as u64, end - start).unwrap();
            let expected = Vec::from_iter((start as u64..end as u64).map(mirrored));
            assert_eq!(found.cast::<u64>(), expected, "{shape:?} along {axis}");
        }
    }
}
