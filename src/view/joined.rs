//! Several views as one: their bytes, or their elements, one after the other.

use std::sync::Arc;

use super::map::derived;
use super::{Values, View};
use crate::catalog::Dtype;
use crate::error::Result;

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
            len: self.len * size,
        }
    }

    /// The elements of each of `segments` in turn. All must be delivered as `dtype`.
    pub fn joined(segments: Vec<Self>, dtype: Dtype) -> Self {
        let mut ends = Vec::with_capacity(segments.len());
        let mut len: u64 = 0;
        for segment in &segments {
            len = len.saturating_add(segment.len);
            ends.push(len);
        }
        let joined = Joined {
            segments,
            ends,
            dtype,
        };
        Self {
            values: Arc::new(joined),
            len,
        }
    }
}

struct Joined {
    segments: Vec<Segment>,
    /// The position after each segment's last element.
    ends: Vec<u64>,
    dtype: Dtype,
}

impl Values for Joined {
    fn dtype(&self) -> &Dtype {
        &self.dtype
    }

    fn read(&self, mut start: u64, mut out: &mut [u8]) -> Result<()> {
        let size = self.dtype.size();
        while !out.is_empty() {
            let index = self.ends.partition_point(|&end| end <= start);
            let segment = &self.segments[index];
            let left_in_segment = self.ends[index] - start;
            let count = left_in_segment.min((out.len() / size) as u64);
            let (run, rest) = out.split_at_mut(count as usize * size);
            segment.values.read(segment.len - left_in_segment, run)?;
            start += count;
            out = rest;
        }
        Ok(())
    }

    fn announce(&self) {
        for segment in &self.segments {
            segment.values.announce();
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
