//! A typed run of little-endian elements, and its conversion to numbers.

use bytemuck::{Pod, cast_slice};
use half::{bf16, f16};

use super::lanes::Lane;
use super::{code_table, vectorized};
use crate::catalog::Dtype;

/// Elements of one plain dtype of 8 bits or more, aligned to their size.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Elements<'a> {
    pub dtype: &'a Dtype,
    pub bytes: &'a [u8],
}

/// Any element, exactly.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Number {
    pub re: f64,
    pub im: f64,
    /// What rounding a 64-bit integer to `re` left out.
    pub rest: f64,
}

impl Number {
    fn real(re: impl Into<f64>) -> Self {
        Self {
            re: re.into(),
            im: 0.0,
            rest: 0.0,
        }
    }

    fn integer(value: i128, re: f64) -> Self {
        let rest = if re.abs() < 9e15 {
            0.0
        } else {
            (value - re as i128) as f64
        };
        Self { re, im: 0.0, rest }
    }

    pub fn is_finite(self) -> bool {
        self.re.is_finite() && self.im.is_finite()
    }

    pub fn is_nan(self) -> bool {
        self.re.is_nan() || self.im.is_nan()
    }

    pub fn magnitude(self) -> f64 {
        if self.im == 0.0 {
            self.re.abs()
        } else {
            self.re.hypot(self.im)
        }
    }

    /// Equality by value, where NaN equals NaN.
    pub fn same(self, other: Self) -> bool {
        self == other || (self.is_nan() && other.is_nan())
    }

    /// `other − self`.
    pub fn step_to(self, other: Self) -> Self {
        Self {
            re: (other.re - self.re) + (other.rest - self.rest),
            im: other.im - self.im,
            rest: 0.0,
        }
    }

    /// The modulus of the difference, if both are finite.
    pub fn distance(self, other: Self) -> Option<f64> {
        (self.is_finite() && other.is_finite()).then(|| self.step_to(other).magnitude())
    }
}

#[inline(always)]
fn widen<T: Pod>(bytes: &[u8], out: &mut [f32], convert: impl Fn(T) -> f32) {
    vectorized(
        #[inline(always)]
        || {
            out.iter_mut()
                .zip(cast_slice(bytes))
                .for_each(|(out, &value)| *out = convert(value))
        },
    );
}

/// The table's entry for each code. Eight codes come in one load, which leaves the load ports to the table.
pub(crate) fn look_up(codes: &[u8], table: &[f32; 256], out: &mut [f32]) {
    let ((words, rest), (vectors, out_rest)) = (codes.as_chunks::<8>(), out.as_chunks_mut::<8>());
    for (vector, word) in vectors.iter_mut().zip(words) {
        let word = u64::from_le_bytes(*word);
        *vector = std::array::from_fn(|lane| table[usize::from((word >> (8 * lane)) as u8)]);
    }
    out_rest
        .iter_mut()
        .zip(rest)
        .for_each(|(out, &code)| *out = table[usize::from(code)]);
}

impl<'a> Elements<'a> {
    pub fn len(self) -> usize {
        self.bytes.len() / self.dtype.size()
    }

    /// Runs of at most `len` elements, each with the position of its first.
    pub fn blocks(self, len: usize) -> impl Iterator<Item = (u64, Self)> {
        let blocks = self.bytes.chunks(len * self.dtype.size()).enumerate();
        blocks.map(move |(index, bytes)| ((index * len) as u64, Self { bytes, ..self }))
    }

    pub fn numbers(self) -> impl Iterator<Item = Number> + Clone {
        let table = code_table(self.dtype);
        (0..self.len()).map(move |index| match table {
            Some(table) => Number::real(table[usize::from(self.bytes[index])]),
            None => self.number(index),
        })
    }

    #[inline]
    fn get<T: Pod>(self, index: usize) -> T {
        bytemuck::pod_read_unaligned(&self.bytes[index * size_of::<T>()..][..size_of::<T>()])
    }

    #[inline]
    fn number(self, index: usize) -> Number {
        match self.dtype {
            Dtype::F64 => Number::real(self.get::<f64>(index)),
            Dtype::F32 => Number::real(self.get::<f32>(index)),
            Dtype::F16 => Number::real(self.get::<f16>(index)),
            Dtype::BF16 => Number::real(self.get::<bf16>(index).get()),
            Dtype::I8 => Number::real(self.get::<i8>(index)),
            Dtype::U16 => Number::real(self.get::<u16>(index)),
            Dtype::I16 => Number::real(self.get::<i16>(index)),
            Dtype::U32 => Number::real(self.get::<u32>(index)),
            Dtype::I32 => Number::real(self.get::<i32>(index)),
            Dtype::U64 => {
                Number::integer(self.get::<u64>(index).into(), self.get::<u64>(index) as f64)
            }
            Dtype::I64 => {
                Number::integer(self.get::<i64>(index).into(), self.get::<i64>(index) as f64)
            }
            Dtype::C64 => {
                let [re, im] = self.get::<[f32; 2]>(index).map(f64::from);
                Number { re, im, rest: 0.0 }
            }
            Dtype::C128 => {
                let [re, im] = self.get(index);
                Number { re, im, rest: 0.0 }
            }
            _ => Number::real(self.bytes[index]),
        }
    }

    /// Whether every value of this dtype is an `f32`.
    pub fn fits_f32(dtype: &Dtype) -> bool {
        *dtype == Dtype::F32 || dtype.size() <= 2
    }

    /// The elements as `f32`, if their dtype loses nothing by that. `room` must be long enough.
    pub fn exact_f32<'b>(self, room: &'b mut [f32]) -> Option<&'b [f32]>
    where
        'a: 'b,
    {
        if *self.dtype == Dtype::F32 {
            return Some(cast_slice(self.bytes));
        }
        Self::fits_f32(self.dtype).then(|| {
            let out = &mut room[..self.len()];
            self.write_f32(out);
            &*out
        })
    }

    /// Converts to `f32`, rounding wider types and taking the real part of complex ones.
    pub fn write_f32(self, out: &mut [f32]) {
        match self.dtype {
            Dtype::F32 => out.copy_from_slice(cast_slice(self.bytes)),
            Dtype::BF16 => widen(self.bytes, out, bf16::get),
            Dtype::F16 => super::lanes::widen_halves(cast_slice(self.bytes), out),
            Dtype::U8 | Dtype::Bool => widen::<u8>(self.bytes, out, f32::from),
            Dtype::I8 => widen::<i8>(self.bytes, out, f32::from),
            Dtype::U16 => widen::<u16>(self.bytes, out, f32::from),
            Dtype::I16 => widen::<i16>(self.bytes, out, f32::from),
            _ => match code_table(self.dtype) {
                Some(table) => look_up(self.bytes, table, out),
                None => out
                    .iter_mut()
                    .zip(self.numbers())
                    .for_each(|(out, number)| *out = number.re as f32),
            },
        }
    }
}
