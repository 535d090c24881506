//! The vector kernel, written once for every instruction set.
//!
//! Everything here is `#[inline(always)]`, because code gets a target's instructions only when it
//! is inlined into `dispatch!`. A loop adds to each accumulator once: AVX2 has too few registers
//! for them all, and two dependent updates of a spilled one would set the pace.

use fearless_simd::{Simd, dispatch, prelude::*};

use super::lanes::Lane;
use super::{Gap, Moments, PairMoments, Tolerance, level};

/// The whole vectors of `values`, and the rest padded with zeros, which add nothing to a sum.
macro_rules! for_vectors {
    ($simd:ident, |$($vector:ident in $values:ident),+| $body:block) => {{
        let lanes = S::f32s::LEN;
        let len = [$($values.len()),+].into_iter().min().unwrap_or(0);
        $(let mut $vector = $values[..len].chunks_exact(lanes);)+
        while let ($(Some($vector),)+) = ($($vector.next(),)+) {
            $(let $vector = S::f32s::from_slice($simd, $vector);)+
            $body
        }
        if len % lanes != 0 {
            $(let $vector = padded($simd, $vector.remainder());)+
            $body
        }
    }};
}

#[inline(always)]
fn padded<S: Simd>(simd: S, rest: &[f32]) -> S::f32s {
    let mut vector = S::f32s::splat(simd, 0.0);
    vector.as_mut_slice()[..rest.len()].copy_from_slice(rest);
    vector
}

/// One side's running sums, extremes and zeros.
struct Side<S: Simd> {
    sum: S::f64s,
    squares: S::f64s,
    min: S::f32s,
    max: S::f32s,
    zeros: S::i32s,
}

impl<S: Simd> Side<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        let (zero, infinity) = (S::f64s::splat(simd, 0.0), S::f32s::splat(simd, f32::INFINITY));
        Self { sum: zero, squares: zero, min: infinity, max: -infinity, zeros: S::i32s::splat(simd, 0) }
    }

    /// Takes a vector in, and returns it widened.
    #[inline(always)]
    fn add(&mut self, values: S::f32s) -> (S::f64s, S::f64s) {
        self.min = self.min.min(values);
        self.max = self.max.max(values);
        self.zeros -= values.simd_eq(0.0).to_vector();
        let (low, high) = values.widen();
        self.sum += low + high;
        self.squares += low.mul_add(low, high * high);
        (low, high)
    }

    /// Takes in what whole vectors left over. `None` if an element was not finite.
    #[inline(always)]
    fn finish<T: Lane>(self, values: &[T]) -> Option<Moments> {
        let (mut sum, mut squares) = (self.sum.reduce_sum(), self.squares.reduce_sum());
        let (mut min, mut max, mut zeros) =
            (self.min.reduce_min(), self.max.reduce_max(), self.zeros.reduce_sum() as u64);
        for value in values.chunks_exact(S::f32s::LEN).remainder().iter().map(|value| value.get()) {
            (sum, squares) = (sum + f64::from(value), squares + f64::from(value).powi(2));
            (min, max, zeros) = (min.min(value), max.max(value), zeros + u64::from(value == 0.0));
        }
        let (mut pivot, mut offset) = (0.0, sum / values.len() as f64);
        let mut deviations = squares - sum * offset;
        if min == max {
            (pivot, offset, deviations) = (min.into(), 0.0, 0.0);
        } else if deviations < 1e-4 * squares {
            // The subtraction has cancelled more than four digits.
            pivot = f64::from(offset as f32);
            (offset, deviations) = centred(values, pivot);
        }
        let (min, max, finite) = (min.into(), max.into(), values.len() as u64);
        squares.is_finite().then_some(Moments {
            finite,
            pivot,
            offset,
            deviations,
            squares,
            min,
            max,
            zeros,
            ..Moments::default()
        })
    }
}

/// The mean's offset from `pivot`, the `f32` nearest to it, and the squared deviations.
#[inline(never)]
fn centred<T: Lane>(values: &[T], pivot: f64) -> (f64, f64) {
    let (mut sums, mut squares) = ([0.0; 8], [0.0; 8]);
    for chunk in values.chunks(8) {
        for ((sum, squares), value) in sums.iter_mut().zip(&mut squares).zip(chunk) {
            let shifted = f64::from(value.get()) - pivot;
            (*sum, *squares) = (*sum + shifted, *squares + shifted * shifted);
        }
    }
    let sum: f64 = sums.iter().sum();
    let offset = sum / values.len() as f64;
    (offset, squares.iter().sum::<f64>() - sum * offset)
}

/// `None` if an element is not finite.
#[inline(always)]
pub(super) fn describe<S: Simd, T: Lane>(simd: S, values: &[T]) -> Option<Moments> {
    let mut side = Side::new(simd);
    for vector in values.chunks_exact(S::f32s::LEN) {
        side.add(T::load(simd, vector));
    }
    side.finish(values)
}

/// `None` if an element is not finite. Positions and tolerances are left to the caller.
#[inline(always)]
pub(super) fn compare<S: Simd, X: Lane, Y: Lane>(simd: S, before: &[X], after: &[Y]) -> Option<PairMoments> {
    let (mut old, mut new, mut equal) = (Side::new(simd), Side::new(simd), S::i32s::splat(simd, 0));
    let [mut distances, mut squares, mut peak] = [S::f64s::splat(simd, 0.0); 3];
    let (xs, ys) = (before.chunks_exact(S::f32s::LEN), after.chunks_exact(S::f32s::LEN));
    let rest = xs.remainder().iter().zip(ys.remainder());
    for (x, y) in xs.zip(ys) {
        let (x, y) = (X::load(simd, x), Y::load(simd, y));
        equal -= x.simd_eq(y).to_vector();
        let ((x0, x1), (y0, y1)) = (old.add(x), new.add(y));
        let (low, high) = ((y0 - x0).abs(), (y1 - x1).abs());
        distances += low + high;
        squares += low.mul_add(low, high * high);
        peak = peak.max(low.max(high));
    }
    let (old, new) = (old.finish(before)?, new.finish(after)?);
    let mut gap = Gap {
        finite: old.finite,
        changed: old.finite - equal.reduce_sum() as u64,
        max_abs: peak.reduce_max(),
        distances: distances.reduce_sum(),
        squares: squares.reduce_sum(),
        before_squares: old.squares,
        after_squares: new.squares,
        ..Gap::default()
    };
    for distance in rest.map(|(x, y)| (f64::from(y.get()) - f64::from(x.get())).abs()) {
        gap.changed -= u64::from(distance == 0.0);
        (gap.max_abs, gap.distances, gap.squares) =
            (gap.max_abs.max(distance), gap.distances + distance, gap.squares + distance * distance);
    }
    // The inner product follows from the three sums of squares, unless one side drowns the other.
    gap.products = match old.squares.max(new.squares) / old.squares.min(new.squares) {
        ..1e6 => (old.squares + new.squares - gap.squares) / 2.0,
        _ if old.squares == 0.0 || new.squares == 0.0 => 0.0,
        _ => inner_product(before, after),
    };
    Some(PairMoments { before: old, after: new, gap })
}

#[inline(never)]
fn inner_product<X: Lane, Y: Lane>(before: &[X], after: &[Y]) -> f64 {
    before.iter().zip(after).map(|(x, y)| f64::from(x.get()) * f64::from(y.get())).sum()
}

#[inline(always)]
pub(super) fn count_outside<S: Simd>(
    simd: S,
    before: &[f32],
    after: &[f32],
    Tolerance { atol, rtol }: Tolerance,
) -> u64 {
    let mut count = S::i64s::splat(simd, 0);
    for_vectors!(simd, |x in before, y in after| {
        let ((x0, x1), (y0, y1)) = (x.widen(), y.widen());
        for (x, y) in [(x0, y0), (x1, y1)] {
            // Not fused, so that the bound is rounded as the plain kernel and NumPy round it.
            count -= (y - x).abs().simd_gt(x.abs() * rtol + atol).to_vector();
        }
    });
    count.reduce_sum() as u64
}

/// With D = merged − base, the sums of (after − base)·D and of D². `None` if an element is not finite.
#[inline(always)]
pub(super) fn applied<S: Simd>(simd: S, base: &[f32], merged: &[f32], after: &[f32]) -> Option<[f64; 2]> {
    let [mut along, mut squares] = [S::f64s::splat(simd, 0.0); 2];
    for_vectors!(simd, |b in base, m in merged, y in after| {
        let ((b0, b1), (m0, m1), (y0, y1)) = (b.widen(), m.widen(), y.widen());
        let (d0, d1) = (m0 - b0, m1 - b1);
        along += (y0 - b0).mul_add(d0, (y1 - b1) * d1);
        squares += d0.mul_add(d0, d1 * d1);
    });
    Some([along.reduce_sum(), squares.reduce_sum()]).filter(|[along, squares]| (along + squares).is_finite())
}

/// `out += scale · (weights × rows)`, where row `k` starts at `rows[k * stride]`.
pub(crate) fn add_product(out: &mut [f32], scale: f32, weights: &[f32], rows: &[f32], stride: usize) {
    #[inline(always)]
    fn tiles<S: Simd, const N: usize>(
        simd: S,
        out: &mut [f32],
        from: usize,
        scale: f32,
        weights: &[f32],
        rows: &[f32],
        stride: usize,
    ) -> usize {
        let lanes = S::f32s::LEN;
        let mut at = from;
        for tile in out[from..].chunks_exact_mut(N * lanes) {
            let mut sums = [S::f32s::splat(simd, 0.0); N];
            for (k, &weight) in weights.iter().enumerate() {
                for (sum, row) in sums.iter_mut().zip(rows[k * stride + at..][..N * lanes].chunks_exact(lanes)) {
                    *sum = S::f32s::from_slice(simd, row).mul_add(weight, *sum);
                }
            }
            for (sum, out) in sums.into_iter().zip(tile.chunks_exact_mut(lanes)) {
                (S::f32s::from_slice(simd, out) + sum * scale).store_slice(out);
            }
            at += N * lanes;
        }
        at
    }
    #[inline(always)]
    fn product<S: Simd>(simd: S, out: &mut [f32], scale: f32, weights: &[f32], rows: &[f32], stride: usize) {
        let done = tiles::<S, 8>(simd, out, 0, scale, weights, rows, stride);
        let done = tiles::<S, 1>(simd, out, done, scale, weights, rows, stride);
        // The rest takes the same vector steps, so that an element's value does not depend on its place.
        let rest = &mut out[done..];
        if !rest.is_empty() {
            let mut sum = S::f32s::splat(simd, 0.0);
            for (k, &weight) in weights.iter().enumerate() {
                sum = padded(simd, &rows[k * stride + done..][..rest.len()]).mul_add(weight, sum);
            }
            rest.iter_mut().zip(sum.as_slice()).for_each(|(out, sum)| *out += sum * scale);
        }
    }
    dispatch!(level(), simd => product(simd, out, scale, weights, rows, stride));
}
