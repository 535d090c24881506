//! The statistics of one block of one tensor.

use fearless_simd::{Level, Simd, dispatch, prelude::*};

use super::central::with_sums;
use super::extremes::Extremes;
use super::floats::Floats;
use super::sums::{Sums, VectorSums};
use crate::kernel::Moments;
use crate::kernel::lane::Lane;

/// Independent sums in the second pass, so that an addition need not wait for the last.
const SECOND_PASS_SUMS: usize = 8;

/// `None` if an element is not finite.
pub(crate) fn describe(level: Level, values: Floats) -> Option<Moments> {
    match values {
        Floats::F32(values) => describe_slice(level, values),
        Floats::BF16(values) => describe_slice(level, values),
        Floats::F16(values) => describe_slice(level, values),
    }
}

fn describe_slice<T: Lane>(level: Level, values: &[T]) -> Option<Moments> {
    dispatch!(level, simd => finish(simd, values, sum_whole_vectors(simd, values)))
}

#[inline(always)]
fn sum_whole_vectors<S: Simd, T: Lane>(simd: S, values: &[T]) -> Sums {
    // Two sets of sums, because one would wait for its own last addition.
    let mut first_sums = VectorSums::new(simd);
    let mut second_sums = VectorSums::new(simd);
    for chunk in values.chunks_exact(S::u16s::LEN) {
        let [first, second] = T::load_two::<S, T>(simd, chunk);
        let (low, high) = first.widen();
        first_sums.add(low, high);
        let (low, high) = second.widen();
        second_sums.add(low, high);
    }
    let mut sums = first_sums.reduce();
    sums.merge(second_sums.reduce());
    sums
}

/// Splits off what does not fill a vector of 16-bit lanes. The sums and extremes take that many
/// values at a step, whatever their type.
#[inline(always)]
pub(super) fn split_whole_vectors<S: Simd, T>(values: &[T]) -> (&[T], &[T]) {
    values.split_at(values.len() - values.len() % S::u16s::LEN)
}

/// One side's statistics, from the sums over its whole vectors. `None` if an element is not finite.
#[inline(always)]
pub(super) fn finish<S: Simd, T: Lane>(simd: S, values: &[T], mut sums: Sums) -> Option<Moments> {
    let (whole, rest) = split_whole_vectors::<S, T>(values);
    let mut extremes = Extremes::of(simd, whole);
    for value in rest {
        sums.add(value.as_f32().into());
        extremes.add(value.as_f32());
    }
    let moments = Moments {
        finite: values.len() as u64,
        min: extremes.min.into(),
        max: extremes.max.into(),
        zeros: extremes.zeros,
        ..Moments::default()
    };
    with_sums(moments, sums, |pivot| sum_shifted(values, pivot))
}

/// The sums of each value minus `pivot`. It is rarely needed, so it is compiled once and not inlined.
#[inline(never)]
fn sum_shifted<T: Lane>(values: &[T], pivot: f64) -> Sums {
    let mut sums = [0.0; SECOND_PASS_SUMS];
    let mut squares = [0.0; SECOND_PASS_SUMS];
    for chunk in values.chunks(SECOND_PASS_SUMS) {
        for ((sum, square), value) in sums.iter_mut().zip(&mut squares).zip(chunk) {
            let shifted = f64::from(value.as_f32()) - pivot;
            *sum += shifted;
            *square += shifted * shifted;
        }
    }
    Sums {
        sum: sums.iter().sum(),
        squares: squares.iter().sum(),
    }
}
