//! Transposes a matrix in memory, a square of vectors at a time.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fearless_simd::{Simd, dispatch, prelude::*, u8x16, u16x8, u32x4};

use super::cpu::level;

/// Element `row · target_stride + column` of the target is element `column · source_stride + row`
/// of the source.
#[derive(Clone, Copy)]
pub(crate) struct Transpose {
    /// Of the target.
    pub rows: usize,
    pub columns: usize,
    pub source_stride: usize,
    pub target_stride: usize,
}

impl Transpose {
    /// `T` is an integer, or an array of them.
    pub fn run<T: Pod>(self, source: &[T], target: &mut [T]) {
        // Wider vectors would gain little: their shuffles cross lanes, and memory is the limit.
        let side = dispatch!(level(), simd => match size_of::<T>() {
            1 => self.squares::<_, u8x16<_>, 16>(simd, cast_slice(source), cast_slice_mut(target)),
            2 => self.squares::<_, u16x8<_>, 8>(simd, cast_slice(source), cast_slice_mut(target)),
            4 => self.squares::<_, u32x4<_>, 4>(simd, cast_slice(source), cast_slice_mut(target)),
            _ => None,
        });

        let in_squares = |len: usize| side.map_or(0, |side| len - len % side);
        for row in 0..self.rows {
            let first_column = if row < in_squares(self.rows) {
                in_squares(self.columns)
            } else {
                0
            };
            for column in first_column..self.columns {
                target[row * self.target_stride + column] =
                    source[column * self.source_stride + row];
            }
        }
    }

    /// Copies all the whole squares of `SIDE` vectors of `SIDE` elements, and returns that side.
    #[inline(always)]
    fn squares<S: Simd, V: SimdBase<S>, const SIDE: usize>(
        self,
        simd: S,
        source: &[V::Element],
        target: &mut [V::Element],
    ) -> Option<usize> {
        for row in (0..self.rows / SIDE).map(|square| square * SIDE) {
            for column in (0..self.columns / SIDE).map(|square| square * SIDE) {
                let load = |index: usize| {
                    let start = (column + index) * self.source_stride + row;
                    V::from_slice(simd, &source[start..start + SIDE])
                };
                let mut square = [load(0); SIDE];
                for (index, vector) in square.iter_mut().enumerate() {
                    *vector = load(index);
                }
                for _ in 0..SIDE.ilog2() {
                    square = interleave_halves(square);
                }
                for (index, vector) in square.iter().enumerate() {
                    let start = (row + index) * self.target_stride + column;
                    vector.store_slice(&mut target[start..start + SIDE]);
                }
            }
        }
        Some(SIDE)
    }
}

/// A perfect shuffle, which rotates the bits of each element's position by one. After as many as a
/// row's number has bits, the row and the column have changed places.
#[inline(always)]
fn interleave_halves<S: Simd, V: SimdBase<S>, const SIDE: usize>(square: [V; SIDE]) -> [V; SIDE] {
    let mut shuffled = square;
    for index in 0..SIDE / 2 {
        let (low, high) = square[index].interleave(square[index + SIDE / 2]);
        shuffled[2 * index] = low;
        shuffled[2 * index + 1] = high;
    }
    shuffled
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn check<T: Pod + PartialEq>(rng: &mut Rng) {
        let rows = rng.usize(1..50);
        let columns = rng.usize(1..50);
        let layout = Transpose {
            rows,
            columns,
            source_stride: rows + rng.usize(..3),
            target_stride: columns + rng.usize(..3),
        };
        let mut source = vec![T::zeroed(); columns * layout.source_stride];
        rng.fill(cast_slice_mut(&mut source));
        let mut expected = vec![T::zeroed(); rows * layout.target_stride];
        let mut found = expected.clone();
        for row in 0..rows {
            for column in 0..columns {
                expected[row * layout.target_stride + column] =
                    source[column * layout.source_stride + row];
            }
        }

        layout.run(&source, &mut found);

        assert!(found == expected, "{rows} × {columns}");
    }

    #[test]
    fn every_width_and_shape_is_transposed_as_indexing_does() {
        let rng = &mut Rng::with_seed(0);
        for _ in 0..50 {
            check::<u8>(rng);
            check::<u16>(rng);
            check::<u32>(rng);
            check::<u64>(rng);
        }
    }
}
