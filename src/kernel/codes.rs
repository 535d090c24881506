//! One-byte codes and the values that they stand for, such as those of the 4-, 6- and 8-bit floats.

use std::array;
use std::sync::LazyLock;

use super::cpu::vectorized;
use super::float::{FloatFormat, power_of_two};
use crate::catalog::Dtype;

/// The value of each one-byte code.
pub(crate) type CodeTable = [f32; 256];

/// The float dtypes of 8 bits or fewer.
static SMALL_FLOATS: [Dtype; 8] = [
    Dtype::F4,
    Dtype::F6E2M3,
    Dtype::F6E3M2,
    Dtype::F8E4M3,
    Dtype::F8E5M2,
    Dtype::F8E4M3Fnuz,
    Dtype::F8E5M2Fnuz,
    Dtype::F8E8M0,
];

/// The FNUZ formats have one NaN, in the place of −0.
const FNUZ_NAN: u8 = 0x80;
/// Without its sign bit. E5M2 is the only small format with infinities.
const E5M2_INFINITY: u8 = 0x7c;
const E4M3_NAN: u8 = 0x7f;
const E4M3_MANTISSA_BITS: u32 = 3;
const E4M3_BIAS: u32 = 7;
const E5M2_MANTISSA_BITS: u32 = 2;
const E5M2_BIAS: u32 = 15;
const FP8_SIGN: u8 = 0x80;
const E8M0_NAN: u8 = 0xff;
const E8M0_BIAS: i32 = 127;

/// The value of every code, for a float dtype of 8 bits or fewer.
pub(crate) fn code_table(dtype: &Dtype) -> Option<&'static CodeTable> {
    static TABLES: LazyLock<[CodeTable; 8]> =
        LazyLock::new(|| SMALL_FLOATS.each_ref().map(build_table));
    let index = SMALL_FLOATS.iter().position(|small| small == dtype)?;
    Some(&TABLES[index])
}

/// Writes the table's entry for each code.
pub(crate) fn look_up(codes: &[u8], table: &CodeTable, out: &mut [f32]) {
    // Eight codes come in one load, which leaves the load ports to the table.
    let (words, codes_rest) = codes.as_chunks::<8>();
    let (vectors, out_rest) = out.as_chunks_mut::<8>();
    for (vector, word) in vectors.iter_mut().zip(words) {
        let word = u64::from_le_bytes(*word);
        *vector = array::from_fn(|lane| {
            let code = (word >> (8 * lane)) as u8;
            table[usize::from(code)]
        });
    }
    for (value, &code) in out_rest.iter_mut().zip(codes_rest) {
        *value = table[usize::from(code)];
    }
}

/// Writes the value of each code of a dtype that has a [`code_table`].
pub(crate) fn decode_small_floats(dtype: &Dtype, codes: &[u8], out: &mut [f32]) {
    match dtype {
        Dtype::F8E4M3 => decode_each(codes, out, decode_e4m3),
        Dtype::F8E5M2 => decode_each(codes, out, decode_e5m2),
        _ => look_up(
            codes,
            code_table(dtype).expect("a small float has a table"),
            out,
        ),
    }
}

/// Arithmetic is vectorized, where a look-up is not.
#[inline(always)]
fn decode_each(codes: &[u8], out: &mut [f32], decode: impl Fn(u8) -> f32) {
    vectorized(
        #[inline(always)]
        || {
            for (value, &code) in out.iter_mut().zip(codes) {
                *value = decode(code);
            }
        },
    );
}

#[inline(always)]
fn decode_e4m3(code: u8) -> f32 {
    let magnitude = match code & !FP8_SIGN {
        E4M3_NAN => f32::NAN,
        unsigned => finite_fp8::<E4M3_MANTISSA_BITS, E4M3_BIAS>(unsigned),
    };
    with_sign_of(code, magnitude)
}

#[inline(always)]
fn decode_e5m2(code: u8) -> f32 {
    let magnitude = match code & !FP8_SIGN {
        unsigned @ ..E5M2_INFINITY => finite_fp8::<E5M2_MANTISSA_BITS, E5M2_BIAS>(unsigned),
        E5M2_INFINITY => f32::INFINITY,
        _ => f32::NAN,
    };
    with_sign_of(code, magnitude)
}

/// The value of a code without its sign, in a format with so many bits of mantissa and this exponent bias.
#[inline(always)]
fn finite_fp8<const MANTISSA: u32, const BIAS: u32>(unsigned: u8) -> f32 {
    const F32_MANTISSA: u32 = 23;
    const F32_BIAS: u32 = 127;
    let unsigned = u32::from(unsigned);
    let is_subnormal = unsigned < 1 << MANTISSA;
    if is_subnormal {
        let step = f32::from_bits((F32_BIAS + 1 - BIAS - MANTISSA) << F32_MANTISSA);
        return unsigned as f32 * step;
    }
    f32::from_bits((unsigned << (F32_MANTISSA - MANTISSA)) + ((F32_BIAS - BIAS) << F32_MANTISSA))
}

#[inline(always)]
fn with_sign_of(code: u8, magnitude: f32) -> f32 {
    let sign = u32::from(code & FP8_SIGN) << (u32::BITS - u8::BITS);
    f32::from_bits(magnitude.to_bits() | sign)
}

fn build_table(dtype: &Dtype) -> CodeTable {
    match dtype {
        Dtype::F8E8M0 => array::from_fn(|code| decode_e8m0(code as u8)),
        _ => array::from_fn(|code| decode_signed(dtype, code as u8)),
    }
}

/// An E8M0 code is an exponent and nothing else.
fn decode_e8m0(code: u8) -> f32 {
    if code == E8M0_NAN {
        return f32::NAN;
    }
    power_of_two(i32::from(code) - E8M0_BIAS) as f32
}

/// Decodes a sign, an exponent and a mantissa. Bits above the dtype's width are ignored.
fn decode_signed(dtype: &Dtype, code: u8) -> f32 {
    let format = FloatFormat::of(dtype).expect("a small float has a format");
    let bits = dtype.bits().expect("a small float has a width");
    let sign_bit = 1 << (bits - 1);
    let unsigned = code & (sign_bit - 1);
    let magnitude = match dtype {
        Dtype::F8E4M3Fnuz | Dtype::F8E5M2Fnuz if code == FNUZ_NAN => f32::NAN,
        Dtype::F8E5M2 if unsigned == E5M2_INFINITY => f32::INFINITY,
        _ => decode_magnitude(format, unsigned),
    };
    if code & sign_bit == 0 {
        magnitude
    } else {
        -magnitude
    }
}

/// Decodes an exponent and a mantissa. The codes past the format's largest value are NaN.
fn decode_magnitude(format: FloatFormat, code: u8) -> f32 {
    let implicit_one = 1 << format.mantissa;
    let stored_exponent = i32::from(code >> format.mantissa);
    let mut significand = code & (implicit_one - 1);
    let mut exponent = format.min_exponent;
    let is_normal = stored_exponent > 0;
    if is_normal {
        significand += implicit_one;
        exponent += stored_exponent - 1;
    }
    let magnitude = f64::from(significand) * power_of_two(exponent - format.mantissa);
    if magnitude > format.max {
        f32::NAN
    } else {
        magnitude as f32
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn value(dtype: Dtype, code: usize) -> f32 {
        code_table(&dtype).unwrap()[code]
    }

    #[test]
    fn small_floats_have_their_published_values() {
        assert_eq!(
            code_table(&Dtype::F4).unwrap()[..9],
            [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, -0.0]
        );
        assert_eq!(value(Dtype::F6E2M3, 0x1f), 7.5);
        assert_eq!(value(Dtype::F6E3M2, 0x3f), -28.0);
        assert_eq!(value(Dtype::F8E4M3, 0x7e), 448.0);
        assert_eq!(value(Dtype::F8E4M3, 0x01), 2f32.powi(-9));
        assert_eq!(value(Dtype::F8E5M2, 0xfc), f32::NEG_INFINITY);
        assert_eq!(value(Dtype::F8E5M2, 0x7b), 57344.0);
        assert_eq!(value(Dtype::F8E4M3Fnuz, 0x7f), 240.0);
        assert_eq!(value(Dtype::F8E8M0, 0x80), 2.0);
    }

    #[test]
    fn small_floats_have_their_published_nans() {
        assert!(value(Dtype::F8E4M3, 0xff).is_nan());
        assert!(value(Dtype::F8E5M2, 0x7d).is_nan());
        assert!(value(Dtype::F8E5M2Fnuz, 0x80).is_nan());
        assert!(value(Dtype::F8E8M0, 0xff).is_nan());
    }

    #[test]
    fn arithmetic_gives_every_code_the_value_that_its_table_has() {
        let codes = Vec::from_iter(0..=u8::MAX);
        for dtype in &SMALL_FLOATS {
            let mut found = [0.0; 256];
            decode_small_floats(dtype, &codes, &mut found);
            let expected = code_table(dtype).unwrap();
            assert_eq!(
                found.map(f32::to_bits),
                expected.map(f32::to_bits),
                "{dtype}"
            );
        }
    }

    #[test]
    fn rounding_to_a_small_float_gives_one_of_its_values() {
        let mut rng = Rng::with_seed(1);
        for dtype in [Dtype::F8E4M3, Dtype::F8E5M2, Dtype::F8E5M2Fnuz, Dtype::F4] {
            let format = FloatFormat::of(&dtype).unwrap();
            let table = code_table(&dtype).unwrap();
            for _ in 0..200_000 {
                // Half of the values have few low bits, so that some are ties.
                let mask = rng.choice([!0, !0xfff]).unwrap();
                let value = f32::from_bits(rng.u32(..) & mask);
                if let Some(rounded) = format.round(value.into()) {
                    assert!(table.contains(&(rounded as f32)), "{dtype} {value}");
                }
            }
        }
    }
}
