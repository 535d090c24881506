//! Several tensors joined along an axis.

use std::ops::Range;
use std::sync::Arc;

use super::{Values, View, pieces};
use crate::catalog::Dtype;
use crate::error::Result;

/// A view, with the shape of its tensor.
pub(crate) struct Shaped<'a> {
    pub values: View,
    pub shape: &'a [u64],
}

/// The tensors joined along `axis`. They must be delivered as `dtype`, and their shapes may differ
/// in that axis alone.
///
/// To stack tensors, give each shape a first axis of length 1, and join them along that.
pub(crate) fn concatenated(tensors: Vec<Shaped>, axis: usize, dtype: Dtype) -> View {
    let mut parts = Vec::new();
    let mut columns: u64 = 0;
    for Shaped { values, shape } in tensors {
        debug_assert_eq!(*values.dtype(), dtype);
        let part = Part {
            values,
            first_column: columns,
            columns: shape[axis..].iter().product(),
        };
        columns = columns.saturating_add(part.columns);
        parts.push(part);
    }
    Arc::new(Concatenated {
        dtype,
        parts,
        columns,
    })
}

/// Matrices side by side. The axes before the joined one count as rows, and the rest as columns.
struct Concatenated {
    dtype: Dtype,
    parts: Vec<Part>,
    columns: u64,
}

struct Part {
    values: View,
    first_column: u64,
    columns: u64,
}

impl Concatenated {
    /// How many of the elements before `position` are `part`'s.
    fn count_before(&self, position: u64, part: &Part) -> u64 {
        let in_whole_rows = position / self.columns * part.columns;
        let in_last_row = (position % self.columns).saturating_sub(part.first_column);
        in_whole_rows + in_last_row.min(part.columns)
    }

    /// The parts that may have a share of `run`, which is not empty.
    fn parts_in(&self, run: Range<u64>) -> &[Part] {
        let last = run.end - 1;
        if run.start / self.columns != last / self.columns {
            return &self.parts;
        }
        let count_started = |position: u64| {
            let column = position % self.columns;
            self.parts
                .partition_point(|part| part.first_column <= column)
        };
        &self.parts[count_started(run.start) - 1..count_started(last)]
    }
}

impl Values for Concatenated {
    fn dtype(&self) -> &Dtype {
        &self.dtype
    }

    /// A part's share of any run is one run of that part, so it is read once, however narrow it is.
    fn read(&self, start: u64, out: &mut [u8]) -> Result<()> {
        if out.is_empty() {
            return Ok(());
        }
        let size = self.dtype.size();
        let end = start + (out.len() / size) as u64;
        for part in self.parts_in(start..end) {
            let first = self.count_before(start, part);
            let count = (self.count_before(end, part) - first) as usize;
            if count == 0 {
                continue;
            }
            if count * size == out.len() {
                return part.values.read(first, out);
            }
            let share = part.values.take(first, count)?;
            for piece in pieces(first, count, part.columns) {
                let position = piece.row * self.columns + part.first_column + piece.column;
                let len = piece.len * size;
                let from = &share[piece.range().start * size..][..len];
                out[(position - start) as usize * size..][..len].copy_from_slice(from);
            }
        }
        Ok(())
    }

    fn announce(&self) {
        for part in &self.parts {
            part.values.announce();
        }
    }

    fn announce_part(&self, elements: Range<u64>) {
        if elements.is_empty() {
            return;
        }
        for part in self.parts_in(elements.clone()) {
            let first = self.count_before(elements.start, part);
            let end = self.count_before(elements.end, part);
            if first < end {
                part.values.announce_part(first..end);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::view;

    /// A tensor of random elements, kept in memory.
    struct Dense {
        shape: Vec<u64>,
        elements: Vec<u32>,
    }

    impl Dense {
        fn random(rng: &mut Rng, shape: Vec<u64>) -> Self {
            let count: u64 = shape.iter().product();
            let elements = (0..count).map(|_| rng.u32(..)).collect();
            Self { shape, elements }
        }

        fn shaped(&self) -> Shaped<'_> {
            Shaped {
                values: view::of(Dtype::U32, &self.elements),
                shape: &self.shape,
            }
        }
    }

    /// The element at `position` of the joined tensor, found by its index along each axis.
    fn by_index(parts: &[Dense], axis: usize, shape: &[u64], position: u64) -> u32 {
        let axes = view::row_major(shape).into_iter().zip(shape);
        let mut index: Vec<u64> = axes.map(|(stride, len)| position / stride % len).collect();
        for part in parts {
            if index[axis] < part.shape[axis] {
                let axes = view::row_major(&part.shape).into_iter().zip(&index);
                let position: u64 = axes.map(|(stride, index)| stride * index).sum();
                return part.elements[position as usize];
            }
            index[axis] -= part.shape[axis];
        }
        panic!("{position} is past the end");
    }

    #[test]
    fn any_range_has_the_elements_that_indexing_gives() {
        let rng = &mut Rng::with_seed(0);
        for _ in 0..500 {
            let rank = rng.usize(1..=4);
            let axis = rng.usize(..rank);
            let mut shape: Vec<u64> = (0..rank).map(|_| rng.u64(1..=5)).collect();
            let mut parts = Vec::new();
            for _ in 0..rng.usize(1..=4) {
                shape[axis] = rng.u64(..=4);
                parts.push(Dense::random(rng, shape.clone()));
            }
            shape[axis] = parts.iter().map(|part| part.shape[axis]).sum();
            let total: u64 = shape.iter().product();
            let start = rng.u64(..=total);
            let end = rng.u64(start..=total);

            let values = concatenated(parts.iter().map(Dense::shaped).collect(), axis, Dtype::U32);

            let found = values.take(start, (end - start) as usize).unwrap();
            let expected: Vec<u32> = (start..end)
                .map(|position| by_index(&parts, axis, &shape, position))
                .collect();
            assert_eq!(found.cast::<u32>(), expected, "{shape:?} along {axis}");
        }
    }

    #[test]
    fn tensors_are_stacked_along_a_new_first_axis() {
        let tensors = [[1_u32, 2], [3, 4]].map(|elements| Shaped {
            values: view::of(Dtype::U32, &elements),
            shape: &[1, 2],
        });

        let stack = concatenated(tensors.into(), 0, Dtype::U32);

        assert_eq!(stack.take(0, 4).unwrap().cast::<u32>(), [1, 2, 3, 4]);
    }
}
