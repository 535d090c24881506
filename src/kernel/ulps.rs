//! Distances in units in the last place: how many steps of a dtype lie between two values.
//!
//! A value's *ordinal* is its place among the dtype's values, counted from zero in both directions.
//! The count goes on past the largest value, so one that would overflow is as far away as it looks.

use super::block::{Pair, with_scratch};
use super::cpu::vectorized;
use super::elements::Elements;
use super::float::{FloatFormat, power_of_two};
use super::number::Number;
use crate::catalog::Dtype;

/// The values that a dtype can hold, as far as steps between them go.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Precision {
    Float(FloatFormat),
    Integer,
}

impl Precision {
    /// That of the coarser dtype. `None` unless both are real floats, or both are integers.
    pub fn coarser(before: &Dtype, after: &Dtype) -> Option<Self> {
        if before.is_integer() && after.is_integer() {
            return Some(Self::Integer);
        }
        let before = FloatFormat::of(before)?;
        let after = FloatFormat::of(after)?;
        // Of two formats with as many digits, the one that ends sooner near zero is coarser there.
        let fineness = |format: &FloatFormat| (format.mantissa, -format.min_exponent);
        Some(Self::Float(std::cmp::min_by_key(before, after, fineness)))
    }

    /// `None` for NaN and infinity.
    fn ordinal(self, number: Number) -> Option<i128> {
        match self {
            _ if !number.is_finite() => None,
            Self::Integer => number.as_integer(),
            Self::Float(format) => Some(float_ordinal(format, number.re)),
        }
    }
}

fn float_ordinal(format: FloatFormat, value: f64) -> i128 {
    let octaves = i128::from(format.exponent(value) - format.min_exponent);
    let significand = (value.abs() / format.spacing(value)).round_ties_even() as i128;
    let ordinal = (octaves << format.mantissa) + significand;
    if value < 0.0 { -ordinal } else { ordinal }
}

/// The most steps between two finite elements at one position, once both are rounded to `precision`.
pub(crate) fn max_ulps(before: Elements, after: Elements, precision: Precision) -> u64 {
    if before == after {
        return 0;
    }
    let pair = Pair {
        before,
        after,
        start: 0,
    };
    let in_each_block = pair.blocks().map(|block| {
        vector_max_ulps(block, precision).unwrap_or_else(|| plain_max_ulps(block, precision))
    });
    in_each_block.max().unwrap_or(0)
}

fn plain_max_ulps(block: Pair, precision: Precision) -> u64 {
    let mut most = 0;
    for (before, after) in block.numbers() {
        if let Some(before) = precision.ordinal(before)
            && let Some(after) = precision.ordinal(after)
        {
            most = most.max(before.abs_diff(after));
        }
    }
    u64::try_from(most).unwrap_or(u64::MAX)
}

/// `None` unless the block's values, and the precision, are floats within `f32`.
fn vector_max_ulps(block: Pair, precision: Precision) -> Option<u64> {
    let Precision::Float(format) = precision else {
        return None;
    };
    let ordinals = Ordinals::of(format)?;
    with_scratch(|scratch| {
        let before = block.before.exact_f32(&mut scratch.before)?;
        let after = block.after.exact_f32(&mut scratch.after)?;
        let most = vectorized(
            #[inline(always)]
            move || {
                let mut most = 0;
                for (&before, &after) in before.iter().zip(after) {
                    most = most.max(ordinals.distance(before, after));
                }
                most
            },
        );
        Some(most.into())
    })
}

/// Gives the ordinal of an `f32` from its bits, in steps that vectorize.
#[derive(Clone, Copy)]
struct Ordinals {
    /// How many of an `f32`'s mantissa bits the format lacks.
    dropped: u32,
    smallest_normal: f32,
    /// Its last bit is worth one step between the format's subnormals.
    shifter: f32,
}

impl Ordinals {
    fn of(format: FloatFormat) -> Option<Self> {
        let dropped = FloatFormat::F32.mantissa - format.mantissa;
        Some(Self {
            dropped: u32::try_from(dropped).ok()?,
            smallest_normal: power_of_two(format.min_exponent) as f32,
            shifter: power_of_two(format.min_exponent + dropped) as f32,
        })
    }

    /// 0 unless both are finite.
    #[inline(always)]
    fn distance(self, before: f32, after: f32) -> u32 {
        // A mask, because a branch here keeps the loop from being vectorized.
        let mask = u32::from(before.is_finite() & after.is_finite()).wrapping_neg();
        self.ordinal(before).abs_diff(self.ordinal(after)) & mask
    }

    #[inline(always)]
    fn ordinal(self, value: f32) -> i32 {
        // The part of a value up to the smallest normal number lies on even steps. Above that,
        // floats count as their bits do.
        let size = value.abs();
        let subnormal_part = size.min(self.smallest_normal);
        // The addition rounds it to whole steps, and leaves their number in the sum's lowest bits.
        let shifted = subnormal_part + self.shifter;
        let subnormal_steps = shifted.to_bits() - self.shifter.to_bits();
        let normal_bits = size
            .to_bits()
            .saturating_sub(self.smallest_normal.to_bits());
        let steps = (subnormal_steps + self.drop_bits(normal_bits)) as i32;
        if value < 0.0 { -steps } else { steps }
    }

    /// Shifts the bits that the format lacks away, rounding to the nearest and ties to even.
    #[inline(always)]
    fn drop_bits(self, bits: u32) -> u32 {
        let kept = bits >> self.dropped;
        let step = 1 << self.dropped;
        let rest = bits & (step - 1);
        let is_past_half = 2 * rest > step;
        let is_tie_at_odd = (2 * rest == step) & (kept & 1 == 1);
        let rounds_up = is_past_half | is_tie_at_odd;
        kept + u32::from(rounds_up)
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use half::{bf16, f16};

    use super::*;

    fn format(dtype: Dtype) -> FloatFormat {
        FloatFormat::of(&dtype).unwrap()
    }

    #[test]
    fn the_ordinal_of_a_stored_value_is_its_bits() {
        for bits in 0..f16::INFINITY.to_bits() {
            let value = f16::from_bits(bits).to_f64();
            assert_eq!(float_ordinal(format(Dtype::F16), value), bits.into());
        }
        for bits in 0..bf16::INFINITY.to_bits() {
            let value = bf16::from_bits(bits).to_f64();
            assert_eq!(
                float_ordinal(format(Dtype::BF16), -value),
                -i128::from(bits)
            );
        }
        for value in [5e-324, 1e-310, 1.5, f64::MAX] {
            assert_eq!(
                float_ordinal(format(Dtype::F64), value),
                value.to_bits().into()
            );
        }
    }

    #[test]
    fn ordinals_from_bits_match_the_plain_ones() {
        let mut rng = Rng::with_seed(1);
        for dtype in [
            Dtype::F32,
            Dtype::BF16,
            Dtype::F16,
            Dtype::F8E5M2,
            Dtype::F4,
        ] {
            let format = format(dtype);
            let ordinals = Ordinals::of(format).unwrap();
            for _ in 0..50_000 {
                // With few low bits, ties are common.
                let mask = rng.choice([!0, !0xfff, !0xf_ffff]).unwrap();
                let value = f32::from_bits(rng.u32(..) & mask);
                if value.is_finite() {
                    let expected = float_ordinal(format, value.into());
                    assert_eq!(i128::from(ordinals.ordinal(value)), expected, "{value:e}");
                }
            }
        }
    }
}
