//! Floating-point formats: the spacing of their values, and rounding to them.

use half::bf16;

use super::cpu::vectorized;
use crate::catalog::Dtype;

/// What an `f64` adds to its exponent to store it. It is also the largest exponent.
const F64_BIAS: i32 = 1023;

/// A signed binary float format with subnormals.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct FloatFormat {
    /// Stored mantissa bits.
    pub mantissa: i32,
    /// The exponent of the smallest normal number.
    pub(super) min_exponent: i32,
    /// The largest finite value.
    pub(super) max: f64,
}

impl FloatFormat {
    pub const F32: Self = Self::new(23, -126, f32::MAX as f64);
    const F64: Self = Self::new(52, -1022, f64::MAX);

    const fn new(mantissa: i32, min_exponent: i32, max: f64) -> Self {
        Self {
            mantissa,
            min_exponent,
            max,
        }
    }

    /// Whether it has fewer digits than an `f32`, in which such values are computed.
    pub fn is_narrower_than_f32(self) -> bool {
        self.mantissa < Self::F32.mantissa
    }

    /// The format of a real float dtype. `F8_E8M0` has none, as it has no sign and no mantissa.
    pub fn of(dtype: &Dtype) -> Option<Self> {
        let format = match dtype {
            Dtype::F64 => Self::F64,
            Dtype::F32 => Self::F32,
            Dtype::BF16 => Self::new(7, -126, bf16::MAX.to_f64()),
            Dtype::F16 => Self::new(10, -14, 65504.0),
            Dtype::F8E4M3 => Self::new(3, -6, 448.0),
            Dtype::F8E5M2 => Self::new(2, -14, 57344.0),
            Dtype::F8E4M3Fnuz => Self::new(3, -7, 240.0),
            Dtype::F8E5M2Fnuz => Self::new(2, -15, 57344.0),
            Dtype::F6E2M3 => Self::new(3, 0, 7.5),
            Dtype::F6E3M2 => Self::new(2, -2, 28.0),
            Dtype::F4 => Self::new(1, 0, 6.0),
            _ => return None,
        };
        Some(format)
    }

    /// The distance between this format's values around `value`.
    #[inline(always)]
    pub fn spacing(self, value: f64) -> f64 {
        power_of_two(self.exponent(value) - self.mantissa)
    }

    /// The exponent that this format would give `value`, if it had no largest one.
    #[inline(always)]
    pub(super) fn exponent(self, value: f64) -> i32 {
        let stored_exponent = value.abs().to_bits() >> Self::F64.mantissa;
        (stored_exponent as i32 - F64_BIAS).clamp(self.min_exponent, F64_BIAS)
    }

    /// The nearest value, ties to even. `None` if that overflows, or `value` is not finite.
    pub fn round(self, value: f64) -> Option<f64> {
        let spacing = self.spacing(value);
        let rounded = (value / spacing).round_ties_even() * spacing;
        if rounded.abs() <= self.max {
            Some(rounded)
        } else {
            None
        }
    }

    /// The nearest value that is no further from zero than the finite `value`.
    pub fn round_toward_zero(self, value: f64) -> f64 {
        let spacing = self.spacing(value);
        ((value / spacing).trunc() * spacing).clamp(-self.max, self.max)
    }

    /// Rounds in place, as [`Self::round`] does. What would overflow is left as it is.
    pub fn round_all(self, values: &mut [f32]) {
        if self.mantissa >= Self::F32.mantissa {
            return;
        }
        let rounder = Rounder::to(self);
        vectorized(
            #[inline(always)]
            move || {
                for value in values {
                    *value = rounder.round(*value);
                }
            },
        );
    }
}

/// Two to the power of `exponent`, exactly. The result must be within the range of `f64`.
#[inline(always)]
pub(super) fn power_of_two(exponent: i32) -> f64 {
    let format = FloatFormat::F64;
    if exponent >= format.min_exponent {
        return f64::from_bits(((exponent + F64_BIAS) as u64) << format.mantissa);
    }
    let smallest_subnormal = format.min_exponent - format.mantissa;
    f64::from_bits(1 << (exponent - smallest_subnormal))
}

/// Rounds an `f32` to a narrower format, in steps that vectorize.
#[derive(Clone, Copy)]
struct Rounder {
    /// How many of an `f32`'s mantissa bits the format lacks.
    dropped: u32,
    smallest_normal: f32,
    /// Adding this pushes the bits that a subnormal cannot keep off the end of an `f32`.
    shifter: f32,
    max: f32,
}

impl Rounder {
    fn to(format: FloatFormat) -> Self {
        let dropped = FloatFormat::F32.mantissa - format.mantissa;
        Self {
            dropped: dropped as u32,
            smallest_normal: power_of_two(format.min_exponent) as f32,
            shifter: power_of_two(format.min_exponent + dropped) as f32,
            max: format.max as f32,
        }
    }

    #[inline(always)]
    fn round(self, value: f32) -> f32 {
        let magnitude = value.abs();
        let as_normal = self.round_mantissa(magnitude);
        let rounded = if magnitude < self.smallest_normal {
            (magnitude + self.shifter) - self.shifter
        } else {
            as_normal
        };
        // A mask, because a branch here keeps the loop from being vectorized.
        let fits = (rounded <= self.max) & (magnitude < f32::INFINITY);
        let mask = u32::from(fits).wrapping_neg();
        let changed_bits = magnitude.to_bits() ^ rounded.to_bits();
        f32::from_bits(value.to_bits() ^ (changed_bits & mask))
    }

    /// Adds just under half a step, or half a step if the last bit to be kept is odd, and truncates.
    /// So a tie goes to the even side.
    #[inline(always)]
    fn round_mantissa(self, magnitude: f32) -> f32 {
        let bits = magnitude.to_bits();
        let half_step = 1 << (self.dropped - 1);
        let last_kept = (bits >> self.dropped) & 1;
        let nudged = bits.wrapping_add(half_step - 1 + last_kept);
        f32::from_bits(nudged >> self.dropped << self.dropped)
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use half::f16;

    use super::*;

    /// Any bit patterns. Half of them have few low bits, so that ties are common.
    fn samples() -> Vec<f32> {
        let mut rng = Rng::with_seed(1);
        let mut sample = || {
            let bits = rng.u32(..);
            let mask = rng.choice([!0, !0xfff]).unwrap();
            f32::from_bits(bits & mask)
        };
        (0..200_000).map(|_| sample()).collect()
    }

    fn round_to(dtype: &Dtype, value: f32) -> Option<f32> {
        let rounded = FloatFormat::of(dtype).unwrap().round(value.into())?;
        Some(rounded as f32)
    }

    #[test]
    fn rounding_a_slice_matches_rounding_each_value() {
        let values = samples();
        for dtype in [
            Dtype::BF16,
            Dtype::F16,
            Dtype::F8E4M3,
            Dtype::F8E5M2,
            Dtype::F8E5M2Fnuz,
            Dtype::F4,
        ] {
            let mut rounded = values.clone();
            FloatFormat::of(&dtype).unwrap().round_all(&mut rounded);
            for (&value, found) in values.iter().zip(rounded) {
                let expected = round_to(&dtype, value).unwrap_or(value);
                assert_eq!(found.to_bits(), expected.to_bits(), "{dtype} {value}");
            }
        }
    }

    #[test]
    fn rounding_to_16_bits_matches_the_half_crate() {
        let if_finite = |value: f32| Some(value).filter(|value| value.is_finite());
        for value in samples() {
            let as_bf16 = bf16::from_f32(value).to_f32();
            assert_eq!(round_to(&Dtype::BF16, value), if_finite(as_bf16));
            let as_f16 = f16::from_f32(value).to_f32();
            assert_eq!(round_to(&Dtype::F16, value), if_finite(as_f16));
        }
    }
}
