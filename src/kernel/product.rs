//! The product of a row and a matrix, which is one row of a LoRA update.

use fearless_simd::{Simd, dispatch, prelude::*};

use super::cpu::level;
use super::lane::load_padded;

/// Vectors of output that are summed at once. Their sums take half of AVX2's sixteen registers.
const TILE_VECTORS: usize = 8;

/// `out += scale · (weights × rows)`, where row `k` starts at `rows[k * stride]`.
pub(crate) fn add_product(
    out: &mut [f32],
    scale: f32,
    weights: &[f32],
    rows: &[f32],
    stride: usize,
) {
    let product = Product {
        scale,
        weights,
        rows,
        stride,
    };
    dispatch!(level(), simd => product.add_to(simd, out));
}

#[derive(Clone, Copy)]
struct Product<'a> {
    scale: f32,
    weights: &'a [f32],
    rows: &'a [f32],
    stride: usize,
}

impl<'a> Product<'a> {
    #[inline(always)]
    fn add_to<S: Simd>(self, simd: S, out: &mut [f32]) {
        let done = self.add_tiles::<S, TILE_VECTORS>(simd, out, 0);
        let done = self.add_tiles::<S, 1>(simd, out, done);
        if done < out.len() {
            self.add_rest(simd, &mut out[done..], done);
        }
    }

    /// Adds as many tiles of `N` vectors as fit from `first_column` on. Returns the column after them.
    #[inline(always)]
    fn add_tiles<S: Simd, const N: usize>(
        self,
        simd: S,
        out: &mut [f32],
        first_column: usize,
    ) -> usize {
        let lanes = S::f32s::LEN;
        let mut column = first_column;
        for tile in out[first_column..].chunks_exact_mut(N * lanes) {
            let mut sums = [S::f32s::splat(simd, 0.0); N];
            for (row, &weight) in self.weights.iter().enumerate() {
                let values = self.row_part(row, column, N * lanes);
                let weight = S::f32s::splat(simd, weight);
                // By index, so that the loop is unrolled and the sums stay in registers.
                for index in 0..N {
                    let vector = S::f32s::from_slice(simd, &values[index * lanes..][..lanes]);
                    sums[index] = vector.mul_add(weight, sums[index]);
                }
            }
            for index in 0..N {
                let target = &mut tile[index * lanes..][..lanes];
                let updated = S::f32s::from_slice(simd, target) + sums[index] * self.scale;
                updated.store_slice(target);
            }
            column += N * lanes;
        }
        column
    }

    /// Adds the columns that do not fill a vector. They take the same vector steps, so that an
    /// element's value does not depend on its place.
    #[inline(always)]
    fn add_rest<S: Simd>(self, simd: S, rest: &mut [f32], first_column: usize) {
        let mut sums = S::f32s::splat(simd, 0.0);
        for (row, &weight) in self.weights.iter().enumerate() {
            let vector = load_padded(simd, self.row_part(row, first_column, rest.len()));
            sums = vector.mul_add(weight, sums);
        }
        for (value, sum) in rest.iter_mut().zip(sums.as_slice()) {
            *value += sum * self.scale;
        }
    }

    #[inline(always)]
    fn row_part(self, row: usize, first_column: usize, len: usize) -> &'a [f32] {
        &self.rows[row * self.stride + first_column..][..len]
    }
}
