//! Several views as one: their bytes, or their elements, one after the other.

use std::slice;

use super::map::derived;
use super::{Shaped, View, concatenated};
use crate::catalog::Dtype;

/// A view with its number of elements.
#[derive(Clone)]
pub(crate) struct Segment {
    pub values: View,
    pub len: u64,
}

impl Segment {
    /// The bytes in which its elements are delivered, as `U8`.
    pub fn into_bytes(self) -> Self {
        let size = self.values.dtype().size() as u64;
        let values = derived(self.values, Dtype::U8, move |source, start, out| {
            let first = start / size;
            let end = (start + out.len() as u64).div_ceil(size);
            let elements = source.take(first, (end - first) as usize)?;
            out.copy_from_slice(&elements[(start % size) as usize..][..out.len()]);
            Ok(())
        });
        Self {
            values,
            len: self.len.saturating_mul(size),
        }
    }

    /// Its real numbers, as `F64`. A complex element is two of them.
    pub fn into_reals(self) -> Self {
        let reals = match self.values.dtype() {
            Dtype::C64 => self.into_pairs_of(Dtype::F32),
            Dtype::C128 => self.into_pairs_of(Dtype::F64),
            _ => self,
        };
        let values = derived(reals.values, Dtype::F64, |source, start, out| {
            out.copy_from_slice(&source.take_f64(start, out.len() / size_of::<f64>())?);
            Ok(())
        });
        Self {
            values,
            len: reals.len,
        }
    }

    fn into_pairs_of(self, half: Dtype) -> Self {
        let size = half.size() as u64;
        let bytes = self.into_bytes();
        let values = derived(bytes.values, half, move |source, start, out| {
            source.read(start * size, out)
        });
        Self {
            values,
            len: bytes.len / size,
        }
    }

    /// The elements of each of `segments` in turn. All must be delivered as `dtype`.
    pub fn joined(segments: Vec<Self>, dtype: Dtype) -> Self {
        let vectors = segments.iter().map(|segment| Shaped {
            values: segment.values.clone(),
            shape: slice::from_ref(&segment.len),
        });
        let lengths = segments.iter().map(|segment| segment.len);
        Self {
            values: concatenated(vectors.collect(), 0, dtype),
            len: lengths.fold(0, u64::saturating_add),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::view;

    fn bytes_of<T: bytemuck::Pod>(dtype: Dtype, values: &[T]) -> Segment {
        let segment = Segment {
            values: view::of(dtype, values),
            len: values.len() as u64,
        };
        segment.into_bytes()
    }

    #[test]
    fn a_complex_element_is_two_reals() {
        let complex = Segment {
            values: view::of(Dtype::C64, &[1f32, 2., 3., 4.]),
            len: 2,
        };

        let reals = complex.into_reals();

        assert_eq!(reals.len, 4);
        assert_eq!(reals.values.take(1, 2).unwrap().cast::<f64>(), [2., 3.]);
    }

    #[test]
    fn any_range_is_that_slice_of_all_the_bytes() {
        let segments = vec![
            bytes_of(Dtype::U8, &[0u8, 1, 2]),
            bytes_of::<u16>(Dtype::U16, &[]),
            bytes_of(Dtype::U32, &[0x0605_0403u32, 0x0a09_0807]),
            bytes_of(Dtype::U16, &[0x0c0bu16]),
        ];

        let joined = Segment::joined(segments, Dtype::U8);

        assert_eq!(joined.len, 13);
        for start in 0..13u8 {
            for end in start..=13 {
                let found = joined.values.take(start.into(), (end - start).into());
                assert_eq!(*found.unwrap(), *Vec::from_iter(start..end));
            }
        }
    }
}
