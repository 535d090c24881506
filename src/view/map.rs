//! Views that change each element by itself.

use std::sync::Arc;

use bytemuck::cast_slice_mut;

use super::{Values, View};
use crate::catalog::Dtype;
use crate::error::Result;
use crate::kernel::{Elements, FloatFormat};

struct Mapped<F> {
    source: View,
    dtype: Dtype,
    read: F,
}

impl<F: Fn(&View, u64, &mut [u8]) -> Result<()> + Send + Sync> Values for Mapped<F> {
    fn dtype(&self) -> &Dtype {
        &self.dtype
    }

    fn read(&self, start: u64, out: &mut [u8]) -> Result<()> {
        (self.read)(&self.source, start, out)
    }

    fn announce(&self) {
        self.source.announce();
    }
}

/// A view of `dtype` elements that `read` computes from one source.
pub(crate) fn derived(
    source: View,
    dtype: Dtype,
    read: impl Fn(&View, u64, &mut [u8]) -> Result<()> + Send + Sync + 'static,
) -> View {
    Arc::new(Mapped {
        source,
        dtype,
        read,
    })
}

/// Edits the source's bytes in place.
pub(crate) fn map_bytes(source: View, edit: impl Fn(&mut [u8]) + Send + Sync + 'static) -> View {
    let dtype = source.dtype().clone();
    derived(source, dtype, move |source, start, out| {
        source.read(start, out).map(|()| edit(out))
    })
}

/// Big-endian elements as little-endian ones.
pub(crate) fn byte_swapped(source: View) -> View {
    let width = source.dtype().size() / if source.dtype().is_complex() { 2 } else { 1 };
    map_bytes(source, move |bytes| {
        bytes.chunks_exact_mut(width).for_each(<[u8]>::reverse)
    })
}

/// Edits the source's values, as `f32`.
pub(crate) fn map_floats(source: View, edit: impl Fn(&mut [f32]) + Send + Sync + 'static) -> View {
    derived(source, Dtype::F32, move |source, start, out| {
        let out = cast_slice_mut(out);
        source.read_f32(start, out).map(|()| edit(out))
    })
}

/// Real floats rounded to `format`. A value that would overflow is kept, so that the infinity in
/// its place on the other side is seen as new.
pub(crate) fn rounded(source: View, format: FloatFormat) -> View {
    if Elements::fits_f32(source.dtype()) {
        return map_floats(source, move |values| format.round_all(values));
    }
    map_bytes(source, move |bytes| {
        cast_slice_mut::<u8, f64>(bytes)
            .iter_mut()
            .for_each(|value| *value = format.round(*value).unwrap_or(*value));
    })
}
