//! The vector kernel, written once for every instruction set.
//!
//! Everything here is `#[inline(always)]`, because code gets a target's instructions only when it
//! is inlined into `dispatch!`. Sums and extremes are separate loops: together they need more
//! registers than AVX2 has.

use fearless_simd::{Simd, dispatch, prelude::*};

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

#[derive(Clone, Copy)]
struct Extremes<S: Simd> {
    min: S::f32s,
    max: S::f32s,
    zeros: S::i32s,
}

impl<S: Simd> Extremes<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        let splat = |value| S::f32s::splat(simd, value);
        Self { min: splat(f32::INFINITY), max: splat(f32::NEG_INFINITY), zeros: S::i32s::splat(simd, 0) }
    }

    #[inline(always)]
    fn add(&mut self, values: S::f32s) {
        self.min = self.min.min(values);
        self.max = self.max.max(values);
        self.zeros -= values.simd_eq(0.0).to_vector();
    }

    /// Takes in what whole vectors left over, and the sums.
    #[inline(always)]
    fn finish(self, simd: S, values: &[f32], sum: f64, squares: f64) -> Moments {
        let (mut min, mut max, mut zeros) = (self.min.reduce_min(), self.max.reduce_max(), lane_sum::<S>(self.zeros));
        for &value in values.chunks_exact(S::f32s::LEN).remainder() {
            (min, max, zeros) = (min.min(value), max.max(value), zeros + u64::from(value == 0.0));
        }
        let count = values.len() as f64;
        let (mut pivot, mut offset) = (0.0, sum / count);
        let mut deviations = squares - sum * offset;
        // Past this point the subtraction above has cancelled more than four digits.
        if min == max {
            (pivot, offset, deviations) = (min.into(), 0.0, 0.0);
        } else if deviations < 1e-4 * squares {
            pivot = f64::from(offset as f32);
            (offset, deviations) = centred(simd, values, pivot);
        }
        let (min, max, finite) = (min.into(), max.into(), values.len() as u64);
        Moments { finite, pivot, offset, deviations, squares, min, max, zeros, ..Moments::default() }
    }
}

#[inline(always)]
fn lane_sum<S: Simd>(counts: S::i32s) -> u64 {
    counts.reduce_sum() as u64
}

/// The mean's offset from `pivot`, the `f32` nearest to it, and the squared deviations.
#[inline(always)]
fn centred<S: Simd>(simd: S, values: &[f32], pivot: f64) -> (f64, f64) {
    let [mut sum, mut squares] = [S::f64s::splat(simd, 0.0); 2];
    let whole = values.chunks_exact(S::f32s::LEN);
    let rest = whole.remainder();
    for vector in whole {
        let (low, high) = S::f32s::from_slice(simd, vector).widen();
        let (low, high) = (low - pivot, high - pivot);
        sum += low + high;
        squares += low.mul_add(low, high * high);
    }
    let (mut sum, mut squares) = (sum.reduce_sum(), squares.reduce_sum());
    for value in rest.iter().map(|&value| f64::from(value) - pivot) {
        (sum, squares) = (sum + value, squares + value * value);
    }
    let offset = sum / values.len() as f64;
    (offset, squares - sum * offset)
}

/// `None` if an element is not finite.
#[inline(always)]
pub(super) fn describe<S: Simd>(simd: S, values: &[f32]) -> Option<Moments> {
    let [mut sum, mut squares] = [S::f64s::splat(simd, 0.0); 2];
    for_vectors!(simd, |x in values| {
        let (low, high) = x.widen();
        sum += low + high;
        squares += low.mul_add(low, high * high);
    });
    let (sum, squares) = (sum.reduce_sum(), squares.reduce_sum());
    if !squares.is_finite() {
        return None;
    }
    let mut extremes = Extremes::new(simd);
    for vector in values.chunks_exact(S::f32s::LEN) {
        extremes.add(S::f32s::from_slice(simd, vector));
    }
    Some(extremes.finish(simd, values, sum, squares))
}

/// `None` if an element is not finite. Positions are left for the caller to find.
#[inline(always)]
pub(super) fn compare<S: Simd>(
    simd: S,
    before: &[f32],
    after: &[f32],
    tolerance: Option<Tolerance>,
) -> Option<PairMoments> {
    let [mut sx, mut sy, mut xx, mut yy, mut xy, mut sd, mut dd, mut peak] = [S::f64s::splat(simd, 0.0); 8];
    for_vectors!(simd, |x in before, y in after| {
        let ((x0, x1), (y0, y1)) = (x.widen(), y.widen());
        for (x, y) in [(x0, y0), (x1, y1)] {
            let distance = (y - x).abs();
            sx += x;
            sy += y;
            sd += distance;
            xx = x.mul_add(x, xx);
            yy = y.mul_add(y, yy);
            xy = x.mul_add(y, xy);
            dd = distance.mul_add(distance, dd);
            peak = peak.max(distance);
        }
    });
    let (before_squares, after_squares) = (xx.reduce_sum(), yy.reduce_sum());
    if !(before_squares + after_squares).is_finite() {
        return None;
    }

    let (mut old, mut new, mut equal) = (Extremes::new(simd), Extremes::new(simd), S::i32s::splat(simd, 0));
    let (xs, ys) = (before.chunks_exact(S::f32s::LEN), after.chunks_exact(S::f32s::LEN));
    let equal_rest = xs.remainder().iter().zip(ys.remainder()).filter(|(x, y)| x == y).count() as u64;
    for (x, y) in xs.zip(ys) {
        let (x, y) = (S::f32s::from_slice(simd, x), S::f32s::from_slice(simd, y));
        old.add(x);
        new.add(y);
        equal -= x.simd_eq(y).to_vector();
    }

    let (finite, max_abs) = (before.len() as u64, peak.reduce_max());
    let outside = match tolerance {
        Some(tolerance) if max_abs > tolerance.atol => count_outside(simd, before, after, tolerance),
        _ => 0,
    };
    Some(PairMoments {
        before: old.finish(simd, before, sx.reduce_sum(), before_squares),
        after: new.finish(simd, after, sy.reduce_sum(), after_squares),
        gap: Gap {
            finite,
            changed: finite - lane_sum::<S>(equal) - equal_rest,
            max_abs,
            distances: sd.reduce_sum(),
            squares: dd.reduce_sum(),
            before_squares,
            after_squares,
            products: xy.reduce_sum(),
            outside,
            ..Gap::default()
        },
    })
}

#[inline(always)]
fn count_outside<S: Simd>(simd: S, before: &[f32], after: &[f32], Tolerance { atol, rtol }: Tolerance) -> u64 {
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
