//! A typed run of little-endian elements, and its conversion to numbers.

use bytemuck::{Pod, cast_slice, pod_read_unaligned};
use half::{bf16, f16};

use super::codes::{code_table, decode_small_floats};
use super::cpu::vectorized;
use super::lane::{Lane, widen_f16};
use super::number::Number;
use crate::catalog::Dtype;

/// 2⁵². Two integers below this, and their difference, are all `f64`s.
const SMALL_INTEGERS: f64 = (1u64 << 52) as f64;

/// Elements of one plain dtype of 8 bits or more, aligned to their size.
///
/// Two runs are `==` if they have the same dtype and the same bytes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Elements<'a> {
    pub dtype: &'a Dtype,
    pub bytes: &'a [u8],
}

impl<'a> Elements<'a> {
    pub fn len(self) -> usize {
        self.bytes.len() / self.dtype.size()
    }

    /// Runs of `len` elements. The last may be shorter.
    pub fn chunks(self, len: usize) -> impl Iterator<Item = Self> {
        let chunks = self.bytes.chunks(len * self.dtype.size());
        chunks.map(move |bytes| Self { bytes, ..self })
    }

    /// Each element, exactly.
    pub fn numbers(self) -> impl Iterator<Item = Number> + Clone {
        let table = code_table(self.dtype);
        (0..self.len()).map(move |index| match table {
            Some(table) => Number::real(table[usize::from(self.bytes[index])]),
            None => self.number(index),
        })
    }

    /// One element of a dtype that has no code table.
    #[inline]
    fn number(self, index: usize) -> Number {
        match self.dtype {
            Dtype::F64 => Number::real(self.get::<f64>(index)),
            Dtype::F32 => Number::real(self.get::<f32>(index)),
            Dtype::F16 => Number::real(self.get::<f16>(index)),
            Dtype::BF16 => Number::real(self.get::<bf16>(index).as_f32()),
            Dtype::I8 => Number::real(self.get::<i8>(index)),
            Dtype::U16 => Number::real(self.get::<u16>(index)),
            Dtype::I16 => Number::real(self.get::<i16>(index)),
            Dtype::U32 => Number::real(self.get::<u32>(index)),
            Dtype::I32 => Number::real(self.get::<i32>(index)),
            Dtype::U64 => Number::unsigned(self.get(index)),
            Dtype::I64 => Number::signed(self.get(index)),
            Dtype::C64 => {
                let [re, im] = self.get::<[f32; 2]>(index);
                Number::complex(re.into(), im.into())
            }
            Dtype::C128 => {
                let [re, im] = self.get::<[f64; 2]>(index);
                Number::complex(re, im)
            }
            // `U8` and `BOOL` are left.
            _ => Number::real(self.bytes[index]),
        }
    }

    #[inline]
    fn get<T: Pod>(self, index: usize) -> T {
        pod_read_unaligned(&self.bytes[index * size_of::<T>()..][..size_of::<T>()])
    }

    /// Whether every value of this dtype is an `f32`.
    pub fn fits_f32(dtype: &Dtype) -> bool {
        *dtype == Dtype::F32 || dtype.size() <= size_of::<u16>()
    }

    /// The elements as `f32`, if their dtype loses nothing by that. `scratch` must be long enough.
    pub fn exact_f32<'b>(self, scratch: &'b mut [f32]) -> Option<&'b [f32]>
    where
        'a: 'b,
    {
        if *self.dtype == Dtype::F32 {
            return Some(cast_slice(self.bytes));
        }
        if !Self::fits_f32(self.dtype) {
            return None;
        }
        let out = &mut scratch[..self.len()];
        self.write_f32(out);
        Some(out)
    }

    /// The elements as `f64`, if they are real and exact as that. Integers must also be small enough
    /// for the difference of two to be exact.
    /// Both scratches must be long enough.
    pub fn exact_f64<'b>(
        self,
        narrow_scratch: &mut [f32],
        scratch: &'b mut [f64],
    ) -> Option<&'b [f64]>
    where
        'a: 'b,
    {
        let out = &mut scratch[..self.len()];
        match self.dtype {
            Dtype::F64 => return Some(cast_slice(self.bytes)),
            Dtype::BF16 => widen(self.bytes, out, |value: bf16| value.as_f32().into()),
            Dtype::I32 => widen::<i32, _>(self.bytes, out, f64::from),
            Dtype::U32 => widen::<u32, _>(self.bytes, out, f64::from),
            Dtype::I64 => {
                widen(self.bytes, out, |value: i64| value as f64);
                return are_small_integers(out).then_some(out);
            }
            Dtype::U64 => {
                widen(self.bytes, out, |value: u64| value as f64);
                return are_small_integers(out).then_some(out);
            }
            _ => {
                let floats = self.exact_f32(narrow_scratch)?;
                widen::<f32, _>(cast_slice(floats), out, f64::from);
            }
        }
        Some(out)
    }

    /// Converts to `f32`, rounding wider types and taking the real part of complex ones.
    pub fn write_f32(self, out: &mut [f32]) {
        match self.dtype {
            Dtype::F32 => out.copy_from_slice(cast_slice(self.bytes)),
            Dtype::BF16 => widen(self.bytes, out, bf16::as_f32),
            Dtype::F16 => widen_f16(cast_slice(self.bytes), out),
            Dtype::U8 | Dtype::Bool => widen::<u8, _>(self.bytes, out, f32::from),
            Dtype::I8 => widen::<i8, _>(self.bytes, out, f32::from),
            Dtype::U16 => widen::<u16, _>(self.bytes, out, f32::from),
            Dtype::I16 => widen::<i16, _>(self.bytes, out, f32::from),
            Dtype::F64 => widen(self.bytes, out, |value: f64| value as f32),
            Dtype::I32 => widen(self.bytes, out, |value: i32| value as f32),
            _ if code_table(self.dtype).is_some() => {
                decode_small_floats(self.dtype, self.bytes, out)
            }
            _ => self.round_to_f32(out),
        }
    }

    fn round_to_f32(self, out: &mut [f32]) {
        for (value, number) in out.iter_mut().zip(self.numbers()) {
            *value = number.re as f32;
        }
    }
}

fn are_small_integers(values: &[f64]) -> bool {
    vectorized(
        #[inline(always)]
        || {
            // A loop that does not stop early is vectorized.
            let mut all_are_small = true;
            for value in values {
                all_are_small &= value.abs() < SMALL_INTEGERS;
            }
            all_are_small
        },
    )
}

#[inline(always)]
fn widen<T: Pod, Wide>(bytes: &[u8], out: &mut [Wide], convert: impl Fn(T) -> Wide) {
    vectorized(
        #[inline(always)]
        || {
            for (value, &element) in out.iter_mut().zip(cast_slice(bytes)) {
                *value = convert(element);
            }
        },
    );
}
