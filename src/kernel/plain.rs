//! The plain kernel: one element at a time, for any dtype and any value.
//!
//! It is the careful path at run time, and the oracle of the vector kernel in tests.

use super::{Difference, Elements, Moments, Number, PairMoments, Tolerance};

/// What statistics are taken of: the value, or a complex one's magnitude.
fn scalar(number: Number, complex: bool) -> f64 {
    if complex {
        number.magnitude()
    } else {
        number.re
    }
}

pub(super) fn describe(values: Elements, start: u64) -> Moments {
    let complex = values.dtype.is_complex();
    let mut moments = Moments::default();
    let mut shifted = Vec::with_capacity(values.len());
    for (position, number) in (start..).zip(values.numbers()) {
        let value = scalar(number, complex);
        if !number.is_finite() {
            *if value.is_nan() {
                &mut moments.nan
            } else {
                &mut moments.inf
            } += 1;
            moments.first_nonfinite.get_or_insert(position);
            continue;
        }
        if shifted.is_empty() {
            moments.pivot = value;
        }
        shifted.push((value - moments.pivot) + number.rest);
        moments.squares += value * value;
        moments.min = moments.min.min(value);
        moments.max = moments.max.max(value);
        moments.zeros += u64::from(value == 0.0);
    }
    moments.finite = shifted.len() as u64;
    if moments.finite > 0 {
        moments.offset = shifted.iter().sum::<f64>() / shifted.len() as f64;
        moments.deviations = shifted
            .iter()
            .map(|value| (value - moments.offset).powi(2))
            .sum();
    }
    moments
}

/// Everything but the positions of the largest difference and of the first one outside.
pub(super) fn compare(
    before: Elements,
    after: Elements,
    start: u64,
    tolerance: Option<Tolerance>,
) -> PairMoments {
    let mut difference = Difference::default();
    for (x, y) in before.numbers().zip(after.numbers()) {
        let differs = u64::from(!x.same(y));
        difference.changed += differs;
        let Some(distance) = x.distance(y) else {
            difference.nonfinite_changed += differs;
            continue;
        };
        difference.finite += 1;
        difference.max_abs = difference.max_abs.max(distance);
        difference.distances += distance;
        difference.squares += distance * distance;
        difference.before_squares += x.re * x.re + x.im * x.im;
        difference.after_squares += y.re * y.re + y.im * y.im;
        difference.products += x.re * y.re + x.im * y.im;
        difference.outside +=
            u64::from(tolerance.is_some_and(|limit| limit.is_broken(distance, x.magnitude())));
    }
    PairMoments {
        before: describe(before, start),
        after: describe(after, start),
        difference,
    }
}

pub(super) fn first_outside(
    before: Elements,
    after: Elements,
    start: u64,
    tolerance: Tolerance,
) -> Option<super::moments::Outside> {
    let mut pairs = (start..).zip(before.numbers().zip(after.numbers()));
    let (position, (x, y)) = pairs.find(|(_, (x, y))| {
        x.distance(*y)
            .is_some_and(|distance| tolerance.is_broken(distance, x.magnitude()))
    })?;
    Some(super::moments::Outside {
        position,
        before: scalar(x, before.dtype.is_complex()),
        after: scalar(y, after.dtype.is_complex()),
    })
}

pub(super) fn applied(base: Elements, merged: Elements, after: Elements) -> [f64; 2] {
    let triples = base
        .numbers()
        .zip(merged.numbers())
        .zip(after.numbers())
        .map(|((b, m), y)| [b.re, m.re, y.re]);
    let finite = triples.filter(|triple| triple.iter().all(|value| value.is_finite()));
    finite.fold([0.0; 2], |[along, squares], [b, m, y]| {
        [along + (y - b) * (m - b), squares + (m - b) * (m - b)]
    })
}
