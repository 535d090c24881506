//! The vector kernel, written once for every instruction set.
//!
//! Everything here is `#[inline(always)]`, because code gets a target's instructions only when it
//! is inlined into `dispatch!`. Sums and extremes are separate loops: together they need more
//! registers than AVX2 has.

use std::any::TypeId;

use fearless_simd::{Simd, dispatch, prelude::*};

use super::lanes::Lane;
use super::marks::{Marks, equal, marks};
use super::{Difference, Moments, PairMoments, Tolerance, level};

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

/// One side's running sums.
struct Sums<S: Simd> {
    sum: S::f64s,
    squares: S::f64s,
}

impl<S: Simd> Sums<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self {
            sum: S::f64s::splat(simd, 0.0),
            squares: S::f64s::splat(simd, 0.0),
        }
    }

    #[inline(always)]
    fn add(&mut self, low: S::f64s, high: S::f64s) {
        self.sum += low + high;
        self.squares = high.mul_add(high, low.mul_add(low, self.squares));
    }

    #[inline(always)]
    fn reduce(self) -> [f64; 2] {
        [self.sum.reduce_sum(), self.squares.reduce_sum()]
    }
}

/// Splits off what does not fill a vector of 16-bit lanes.
#[inline(always)]
fn split<S: Simd, T>(values: &[T]) -> (&[T], &[T]) {
    values.split_at(values.len() - values.len() % S::u16s::LEN)
}

/// One side's statistics, from the sums over its whole vectors. `None` if an element is not finite.
#[inline(always)]
fn finish<S: Simd, T: Lane>(
    simd: S,
    values: &[T],
    [mut sum, mut squares]: [f64; 2],
) -> Option<Moments> {
    let (whole, rest) = split::<S, T>(values);
    let Marks {
        mut min,
        mut max,
        mut zeros,
    } = marks(simd, whole);
    for value in rest.iter().map(|value| value.get()) {
        (sum, squares) = (sum + f64::from(value), squares + f64::from(value).powi(2));
        (min, max, zeros) = (
            min.min(value),
            max.max(value),
            zeros + u64::from(value == 0.0),
        );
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
    // Two sets of sums, because one would wait for its own last addition.
    let (mut first, mut second) = (Sums::new(simd), Sums::new(simd));
    for vectors in values.chunks_exact(S::u16s::LEN) {
        let [(a, b), (c, d)] = T::load_two::<S, T>(simd, vectors).map(
            #[inline(always)]
            |vector| vector.widen(),
        );
        first.add(a, b);
        second.add(c, d);
    }
    let (first, second) = (first.reduce(), second.reduce());
    finish(simd, values, [first[0] + second[0], first[1] + second[1]])
}

/// `None` if an element is not finite. Positions and tolerances are left to the caller.
#[inline(always)]
pub(super) fn compare<S: Simd, X: Lane, Y: Lane>(
    simd: S,
    before: &[X],
    after: &[Y],
) -> Option<PairMoments> {
    let (mut old, mut new, mut apart, mut peak) = (
        Sums::new(simd),
        Sums::new(simd),
        Sums::new(simd),
        S::f64s::splat(simd, 0.0),
    );
    let ((xs, x_rest), (ys, y_rest)) = (split::<S, X>(before), split::<S, Y>(after));
    for (x, y) in xs
        .chunks_exact(S::u16s::LEN)
        .zip(ys.chunks_exact(S::u16s::LEN))
    {
        let (x, y) = (X::load_two::<S, Y>(simd, x), Y::load_two::<S, X>(simd, y));
        for half in 0..2 {
            let ((x0, x1), (y0, y1)) = (x[half].widen(), y[half].widen());
            let (low, high) = ((y0 - x0).abs(), (y1 - x1).abs());
            old.add(x0, x1);
            new.add(y0, y1);
            apart.add(low, high);
            peak = peak.max(low.max(high));
        }
    }
    let (old, new, [distances, squares], max_abs) = (
        old.reduce(),
        new.reduce(),
        apart.reduce(),
        peak.reduce_max(),
    );
    let (old, new) = (finish(simd, before, old)?, finish(simd, after, new)?);
    // 0 and −0 are the only equal finite values whose bits differ.
    let by_bits = size_of::<X>() == 2
        && TypeId::of::<X>() == TypeId::of::<Y>()
        && old.zeros.min(new.zeros) == 0;
    let (finite, changed) = (old.finite, old.finite - equal(simd, xs, ys, by_bits));
    let mut difference = Difference {
        finite,
        changed,
        max_abs,
        distances,
        squares,
        before_squares: old.squares,
        after_squares: new.squares,
        ..Difference::default()
    };
    let rest = x_rest.iter().zip(y_rest);
    for distance in rest.map(|(x, y)| (f64::from(y.get()) - f64::from(x.get())).abs()) {
        difference.changed -= u64::from(distance == 0.0);
        (difference.max_abs, difference.distances, difference.squares) = (
            difference.max_abs.max(distance),
            difference.distances + distance,
            difference.squares + distance * distance,
        );
    }
    // The inner product follows from the three sums of squares, unless one side drowns the other.
    difference.products = match old.squares.max(new.squares) / old.squares.min(new.squares) {
        ..1e6 => (old.squares + new.squares - difference.squares) / 2.0,
        _ if old.squares == 0.0 || new.squares == 0.0 => 0.0,
        _ => inner_product(before, after),
    };
    Some(PairMoments {
        before: old,
        after: new,
        difference,
    })
}

#[inline(never)]
fn inner_product<X: Lane, Y: Lane>(before: &[X], after: &[Y]) -> f64 {
    before
        .iter()
        .zip(after)
        .map(|(x, y)| f64::from(x.get()) * f64::from(y.get()))
        .sum()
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
pub(super) fn applied<S: Simd>(
    simd: S,
    base: &[f32],
    merged: &[f32],
    after: &[f32],
) -> Option<[f64; 2]> {
    let [mut along, mut squares] = [S::f64s::splat(simd, 0.0); 2];
    for_vectors!(simd, |b in base, m in merged, y in after| {
        let ((b0, b1), (m0, m1), (y0, y1)) = (b.widen(), m.widen(), y.widen());
        let (d0, d1) = (m0 - b0, m1 - b1);
        along += (y0 - b0).mul_add(d0, (y1 - b1) * d1);
        squares += d0.mul_add(d0, d1 * d1);
    });
    Some([along.reduce_sum(), squares.reduce_sum()])
        .filter(|[along, squares]| (along + squares).is_finite())
}

/// `out += scale · (weights × rows)`, where row `k` starts at `rows[k * stride]`.
pub(crate) fn add_product(
    out: &mut [f32],
    scale: f32,
    weights: &[f32],
    rows: &[f32],
    stride: usize,
) {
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
                let (row, weight) = (
                    &rows[k * stride + at..][..N * lanes],
                    S::f32s::splat(simd, weight),
                );
                // By index, so that the loop is unrolled and the sums stay in registers.
                for j in 0..N {
                    sums[j] = S::f32s::from_slice(simd, &row[j * lanes..][..lanes])
                        .mul_add(weight, sums[j]);
                }
            }
            for j in 0..N {
                let out = &mut tile[j * lanes..][..lanes];
                (S::f32s::from_slice(simd, out) + sums[j] * scale).store_slice(out);
            }
            at += N * lanes;
        }
        at
    }
    #[inline(always)]
    fn product<S: Simd>(
        simd: S,
        out: &mut [f32],
        scale: f32,
        weights: &[f32],
        rows: &[f32],
        stride: usize,
    ) {
        let done = tiles::<S, 8>(simd, out, 0, scale, weights, rows, stride);
        let done = tiles::<S, 1>(simd, out, done, scale, weights, rows, stride);
        // The rest takes the same vector steps, so that an element's value does not depend on its place.
        let rest = &mut out[done..];
        if !rest.is_empty() {
            let mut sum = S::f32s::splat(simd, 0.0);
            for (k, &weight) in weights.iter().enumerate() {
                sum = padded(simd, &rows[k * stride + done..][..rest.len()]).mul_add(weight, sum);
            }
            rest.iter_mut()
                .zip(sum.as_slice())
                .for_each(|(out, sum)| *out += sum * scale);
        }
    }
    dispatch!(level(), simd => product(simd, out, scale, weights, rows, stride));
}
