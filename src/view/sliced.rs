//! Some consecutive indices of one axis of a tensor.

use std::ops::Range;
use std::sync::Arc;

use super::{Values, View, row_major, strided};
use crate::catalog::Dtype;
use crate::error::Result;

/// The `indices` along `axis` of a tensor of `shape`, which must have them.
pub(crate) fn sliced(source: View, shape: &[u64], axis: usize, indices: Range<u64>) -> View {
    let strides = row_major(shape);
    let mut shape = shape.to_vec();
    shape[axis] = indices.end - indices.start;
    let start = indices.start * strides[axis];
    let is_one_run = shape[..axis].iter().all(|&len| len == 1);
    if !is_one_run {
        return strided(source, start, &shape, &strides);
    }
    let count: u64 = shape.iter().product();
    Arc::new(Run {
        source,
        elements: start..start + count,
    })
}

/// It announces its own elements alone, as a tensor may be cut into hundreds of slices.
struct Run {
    source: View,
    elements: Range<u64>,
}

impl Values for Run {
    fn dtype(&self) -> &Dtype {
        self.source.dtype()
    }

    fn read(&self, start: u64, out: &mut [u8]) -> Result<()> {
        self.source.read(self.elements.start + start, out)
    }

    fn announce(&self) {
        self.source.announce_part(self.elements.clone());
    }

    fn announce_part(&self, part: Range<u64>) {
        let offset = self.elements.start;
        self.source
            .announce_part(offset + part.start..offset + part.end);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use fastrand::Rng;

    use super::*;
    use crate::store::Store;
    use crate::view;

    #[test]
    fn any_slice_has_the_elements_that_indexing_gives() {
        let rng = &mut Rng::with_seed(0);
        for _ in 0..500 {
            let rank = rng.usize(1..=4);
            let axis = rng.usize(..rank);
            let shape: Vec<u64> = (0..rank).map(|_| rng.u64(1..=5)).collect();
            let first = rng.u64(..=shape[axis]);
            let indices = first..rng.u64(first..=shape[axis]);
            // Each element of the source is its own position.
            let positions: Vec<u64> = (0..shape.iter().product()).collect();
            let source = view::of(Dtype::U64, &positions);
            let stride: u64 = shape[axis + 1..].iter().product();
            let mut expected = positions;
            expected.retain(|position| indices.contains(&(position / stride % shape[axis])));
            let start = rng.usize(..=expected.len());
            let end = rng.usize(start..=expected.len());

            let values = sliced(source, &shape, axis, indices.clone());

            let found = values.take(start as u64, end - start).unwrap();
            let case = format!("{indices:?} of {shape:?} along {axis}");
            assert_eq!(found.cast::<u64>(), &expected[start..end], "{case}");
        }
    }

    /// A store that keeps the last range that was announced.
    #[derive(Default)]
    struct Listener(Mutex<Range<u64>>);

    impl Store for Listener {
        fn name(&self) -> &str {
            "listener"
        }

        fn len(&self) -> u64 {
            u64::MAX
        }

        fn read(&self, _offset: u64, _out: &mut [u8]) -> Result<()> {
            Ok(())
        }

        fn announce(&self, range: Range<u64>) {
            *self.0.lock().unwrap() = range;
        }
    }

    #[test]
    fn a_slice_of_a_slice_announces_its_own_bytes() {
        let store = Arc::new(Listener::default());
        let whole = view::stored(store.clone(), 100..196, &Dtype::F32);
        let matrix = sliced(whole, &[2, 4, 3], 0, 1..2);

        sliced(matrix, &[4, 3], 0, 1..3).announce();

        assert_eq!(*store.0.lock().unwrap(), 160..184);
    }
}
