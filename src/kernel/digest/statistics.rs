//! The statistics of a block, to the same last digit on every CPU.
//!
//! The vector kernel has as many partial sums as its vectors have lanes. Here their number is fixed,
//! and the compiler spreads them over whatever vectors there are.

use crate::kernel::Moments;

/// Element i goes into partial sum i mod 16.
const LANES: usize = 16;

/// `None` if an element is not finite. There is at least one.
#[inline(always)]
pub(super) fn describe(values: &[f32]) -> Option<Moments> {
    // The pivot is one of the elements, so the deviations keep at least 1/4096 of the squares.
    let pivot = values[0];
    let shifted = ShiftedSums::of(values, pivot.into());
    if !shifted.squares.is_finite() {
        return None;
    }
    let count = values.len() as f64;
    let offset = shifted.sum / count;
    let deviations = shifted.squares - shifted.sum * offset;
    let mean = f64::from(pivot) + offset;
    let extremes = Extremes::of(values);
    Some(Moments {
        finite: values.len() as u64,
        pivot: pivot.into(),
        offset,
        deviations,
        squares: deviations + count * mean * mean,
        min: extremes.min.into(),
        max: extremes.max.into(),
        zeros: extremes.zeros.into(),
        ..Moments::default()
    })
}

/// Of each value minus a pivot.
struct ShiftedSums {
    sum: f64,
    squares: f64,
}

impl ShiftedSums {
    #[inline(always)]
    fn of(values: &[f32], pivot: f64) -> Self {
        let mut sums = [0.0; LANES];
        let mut squares = [0.0; LANES];
        let (whole, rest) = values.as_chunks::<LANES>();
        for chunk in whole {
            add_shifted(chunk, pivot, &mut sums, &mut squares);
        }
        add_shifted(rest, pivot, &mut sums, &mut squares);
        Self {
            sum: sums.iter().sum(),
            squares: squares.iter().sum(),
        }
    }
}

#[inline(always)]
fn add_shifted(values: &[f32], pivot: f64, sums: &mut [f64; LANES], squares: &mut [f64; LANES]) {
    for ((&value, sum), square) in values.iter().zip(sums).zip(squares) {
        let shifted = f64::from(value) - pivot;
        *sum += shifted;
        *square += shifted * shifted;
    }
}

struct Extremes {
    min: f32,
    max: f32,
    zeros: u32,
}

impl Extremes {
    /// It goes by integers, whose minimum and maximum the compiler may take in any order.
    #[inline(always)]
    fn of(values: &[f32]) -> Self {
        let mut min = i32::MAX;
        let mut max = i32::MIN;
        let mut zeros = 0;
        for value in values {
            let key = flip_if_negative(value.to_bits().cast_signed());
            min = min.min(key);
            max = max.max(key);
            zeros += u32::from(*value == 0.0);
        }
        let float = |key| f32::from_bits(flip_if_negative(key).cast_unsigned());
        Self {
            min: float(min),
            max: float(max),
            zeros,
        }
    }
}

/// Turns a float's bits into an integer that sorts as the float does, and back.
#[inline(always)]
fn flip_if_negative(bits: i32) -> i32 {
    if bits < 0 { bits ^ i32::MAX } else { bits }
}
