//! Floating-point formats: their values, their spacing and rounding to them.

use std::sync::LazyLock;

use super::vectorized;
use crate::catalog::Dtype;

/// A signed binary float format with subnormals.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct FloatFormat {
    /// Stored mantissa bits.
    pub mantissa: i32,
    /// The exponent of the smallest normal number.
    min_exponent: i32,
    max: f64,
}

fn power_of_two(exponent: i32) -> f64 {
    match exponent {
        -1022.. => f64::from_bits(((exponent + 1023) as u64) << 52),
        _ => f64::from_bits(1 << (exponent + 1074)),
    }
}

impl FloatFormat {
    pub const F32: Self = Self {
        mantissa: 23,
        min_exponent: -126,
        max: f32::MAX as f64,
    };

    pub fn of(dtype: &Dtype) -> Option<Self> {
        let (mantissa, min_exponent, max) = match dtype {
            Dtype::F64 => (52, -1022, f64::MAX),
            Dtype::F32 => return Some(Self::F32),
            Dtype::BF16 => (7, -126, half::bf16::MAX.to_f64()),
            Dtype::F16 => (10, -14, 65504.0),
            Dtype::F8E4M3 => (3, -6, 448.0),
            Dtype::F8E5M2 => (2, -14, 57344.0),
            Dtype::F8E4M3Fnuz => (3, -7, 240.0),
            Dtype::F8E5M2Fnuz => (2, -15, 57344.0),
            Dtype::F6E2M3 => (3, 0, 7.5),
            Dtype::F6E3M2 => (2, -2, 28.0),
            Dtype::F4 => (1, 0, 6.0),
            _ => return None,
        };
        Some(Self {
            mantissa,
            min_exponent,
            max,
        })
    }

    /// The distance between this format's values around `x`.
    #[inline]
    pub fn spacing(self, x: f64) -> f64 {
        let exponent = ((x.to_bits() >> 52) & 0x7ff) as i32 - 1023;
        power_of_two(exponent.clamp(self.min_exponent, 1023) - self.mantissa)
    }

    /// The nearest value, ties to even. `None` if that overflows, or `x` is not finite.
    pub fn round(self, x: f64) -> Option<f64> {
        let spacing = self.spacing(x);
        Some((x / spacing).round_ties_even() * spacing).filter(|rounded| rounded.abs() <= self.max)
    }

    /// Rounds in place, as [`Self::round`] does. What would overflow is left as it is.
    pub fn round_all(self, values: &mut [f32]) {
        if self.mantissa >= 23 {
            return;
        }
        let dropped = 23 - self.mantissa as u32;
        let smallest_normal = power_of_two(self.min_exponent) as f32;
        // Adding this pushes the bits that a subnormal cannot keep off the end of an `f32`.
        let shifter = power_of_two(self.min_exponent + dropped as i32) as f32;
        let max = self.max as f32;
        vectorized(
            #[inline(always)]
            move || {
                for value in values {
                    let size = value.abs();
                    let bits = size.to_bits();
                    let nudged =
                        bits.wrapping_add((1 << (dropped - 1)) - 1 + ((bits >> dropped) & 1));
                    let normal = f32::from_bits(nudged >> dropped << dropped);
                    let rounded = if size < smallest_normal {
                        (size + shifter) - shifter
                    } else {
                        normal
                    };
                    // A mask, because a branch here keeps the loop from being vectorized.
                    let fits = u32::from((rounded <= max) & (size < f32::INFINITY)).wrapping_neg();
                    *value = f32::from_bits(value.to_bits() ^ ((bits ^ rounded.to_bits()) & fits));
                }
            },
        );
    }
}

fn decode(dtype: &Dtype, code: u8) -> f32 {
    let (Some(format), Some(bits)) = (FloatFormat::of(dtype), dtype.bits()) else {
        return if code == 0xff {
            f32::NAN
        } else {
            power_of_two(i32::from(code) - 127) as f32
        };
    };
    let sign = 1 << (bits - 1);
    let size = code & (sign - 1);
    let (exponent, fraction) = (
        i32::from(size >> format.mantissa),
        size & ((1 << format.mantissa) - 1),
    );
    let steps = u32::from(fraction)
        + if exponent > 0 {
            1 << format.mantissa
        } else {
            0
        };
    let value = f64::from(steps)
        * power_of_two(exponent.max(1) - 1 + format.min_exponent - format.mantissa);
    let value = match dtype {
        Dtype::F8E4M3Fnuz | Dtype::F8E5M2Fnuz if code == 0x80 => f32::NAN,
        Dtype::F8E5M2 if size == 0x7c => f32::INFINITY,
        _ if value > format.max => f32::NAN,
        _ => value as f32,
    };
    if code & sign == 0 { value } else { -value }
}

/// The value of every code, for a float dtype of 8 bits or fewer.
pub(crate) fn code_table(dtype: &Dtype) -> Option<&'static [f32; 256]> {
    use Dtype::*;
    static SMALL: [Dtype; 8] = [
        F4, F6E2M3, F6E3M2, F8E4M3, F8E5M2, F8E4M3Fnuz, F8E5M2Fnuz, F8E8M0,
    ];
    static TABLES: LazyLock<[[f32; 256]; 8]> = LazyLock::new(|| {
        SMALL
            .each_ref()
            .map(|dtype| std::array::from_fn(|code| decode(dtype, code as u8)))
    });
    SMALL
        .iter()
        .position(|small| small == dtype)
        .map(|index| &TABLES[index])
}
