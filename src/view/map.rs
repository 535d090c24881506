//! Views that a function computes from one source, most of them an element at a time.

use std::sync::Arc;

use bytemuck::cast_slice_mut;

use super::{Values, View};
use crate::catalog::Dtype;
use crate::error::Result;
use crate::kernel::{Elements, FloatFormat};

/// A view of `dtype` elements that `read` computes from one source.
///
/// `read` is given the source, and then the arguments of [`Values::read`].
pub(crate) fn derived(
    source: View,
    dtype: Dtype,
    read: impl Fn(&View, u64, &mut [u8]) -> Result<()> + Send + Sync + 'static,
) -> View {
    Arc::new(Derived {
        source,
        dtype,
        read,
    })
}

struct Derived<F> {
    source: View,
    dtype: Dtype,
    read: F,
}

impl<F: Fn(&View, u64, &mut [u8]) -> Result<()> + Send + Sync> Values for Derived<F> {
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

/// Edits the source's bytes in place. `edit` is given any run of whole elements.
pub(crate) fn map_bytes(source: View, edit: impl Fn(&mut [u8]) + Send + Sync + 'static) -> View {
    let dtype = source.dtype().clone();
    derived(source, dtype, move |source, start, out| {
        source.read(start, out)?;
        edit(out);
        Ok(())
    })
}

/// Edits the source's values, as `f32`. `edit` is given any run of them.
pub(crate) fn map_floats(source: View, edit: impl Fn(&mut [f32]) + Send + Sync + 'static) -> View {
    derived(source, Dtype::F32, move |source, start, out| {
        let out = cast_slice_mut(out);
        source.read_f32(start, out)?;
        edit(out);
        Ok(())
    })
}

/// The source's values, delivered as `F32`.
pub(crate) fn as_f32(source: View) -> View {
    map_floats(source, |_| {})
}

/// Big-endian elements as little-endian ones.
pub(crate) fn byte_swapped(source: View) -> View {
    let dtype = source.dtype();
    // The two parts of a complex number keep their order.
    let width = if dtype.is_complex() {
        dtype.size() / 2
    } else {
        dtype.size()
    };
    map_bytes(source, move |bytes| {
        for number in bytes.chunks_exact_mut(width) {
            number.reverse();
        }
    })
}

/// Real floats rounded to `format`. A value that would overflow is kept, so that the infinity in
/// its place on the other side is seen as new.
pub(crate) fn rounded(source: View, format: FloatFormat) -> View {
    if Elements::fits_f32(source.dtype()) {
        return map_floats(source, move |values| format.round_all(values));
    }
    // The only wider real float is `F64`.
    map_bytes(source, move |bytes| {
        for value in cast_slice_mut::<u8, f64>(bytes) {
            *value = format.round(*value).unwrap_or(*value);
        }
    })
}

/// `value · scale + offset`, computed in `f64` and rounded once to `format`. The source's values
/// must be exact in `f64`. As in [`rounded`], a value that would overflow stays finite.
pub(crate) fn scaled(source: View, scale: f64, offset: f64, format: FloatFormat) -> View {
    let compute = move |value: f64, largest: f64| {
        if !value.is_finite() {
            return value * scale;
        }
        let exact = value * scale + offset;
        format
            .round(exact)
            .unwrap_or(exact)
            .clamp(-largest, largest)
    };
    if Some(format) == FloatFormat::of(&Dtype::F64) {
        return derived(source, Dtype::F64, move |source, start, out| {
            let out: &mut [f64] = cast_slice_mut(out);
            let values = source.take_f64(start, out.len())?;
            for (result, &value) in out.iter_mut().zip(values.cast()) {
                *result = compute(value, f64::MAX);
            }
            Ok(())
        });
    }
    derived(source, Dtype::F32, move |source, start, out| {
        let out: &mut [f32] = cast_slice_mut(out);
        let values = source.take_f64(start, out.len())?;
        for (result, &value) in out.iter_mut().zip(values.cast()) {
            *result = compute(value, f32::MAX.into()) as f32;
        }
        Ok(())
    })
}
