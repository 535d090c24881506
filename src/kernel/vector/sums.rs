//! The sum of some values and the sum of their squares, in `f64`, and counts by lane.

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

/// The sums of each finite value minus `pivot`. It is rarely needed, so it is compiled once and not inlined.
#[inline(never)]
pub(super) fn sum_shifted(values: &[f64], pivot: f64) -> Sums {
    let mut sums = Sums::default();
    for value in values.iter().filter(|value| value.is_finite()) {
        sums.add(value - pivot);
    }
    sums
}

/// How many lanes a condition has held in.
#[derive(Clone, Copy)]
pub(super) struct Count<S: Simd> {
    by_lane: S::i64s,
}

impl<S: Simd> Count<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let by_lane = S::i64s::splat(simd, 0);
        Self { by_lane }
    }

    #[inline(always)]
    pub fn add(&mut self, holds: S::mask64s) {
        self.by_lane -= holds.to_vector();
    }

    #[inline(always)]
    pub fn total(self) -> u64 {
        self.by_lane.reduce_sum() as u64
    }
}
