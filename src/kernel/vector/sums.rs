//! The sum of some values and the sum of their squares, in `f64`.

use fearless_simd::{Simd, prelude::*};

#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    pub sum: f64,
    pub squares: f64,
}

impl Sums {
    #[inline(always)]
    pub fn add(&mut self, value: f64) {
        self.sum += value;
        self.squares += value * value;
    }

    #[inline(always)]
    pub fn merge(&mut self, other: Self) {
        self.sum += other.sum;
        self.squares += other.squares;
    }
}

/// Running [`Sums`], a set for each lane.
pub(super) struct VectorSums<S: Simd> {
    sum: S::f64s,
    squares: S::f64s,
}

impl<S: Simd> VectorSums<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self {
            sum: S::f64s::splat(simd, 0.0),
            squares: S::f64s::splat(simd, 0.0),
        }
    }

    /// Adds the two halves that a vector of `f32` was widened to.
    #[inline(always)]
    pub fn add(&mut self, low: S::f64s, high: S::f64s) {
        self.sum += low + high;
        self.squares = high.mul_add(high, low.mul_add(low, self.squares));
    }

    /// Adds up the lanes.
    #[inline(always)]
    pub fn reduce(self) -> Sums {
        Sums {
            sum: self.sum.reduce_sum(),
            squares: self.squares.reduce_sum(),
        }
    }
}
