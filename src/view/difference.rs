//! A tensor minus the base that it was trained from.

use std::sync::Arc;

use bytemuck::{Pod, cast_slice_mut};

use super::{Buffer, Values, View};
use crate::catalog::Dtype;
use crate::error::Result;
use crate::kernel::Elements;

/// A tensor of `F32` zeros, of any length.
pub(crate) fn zeros() -> View {
    Arc::new(Zeros)
}

/// `values − base`, for real floats. Where `base` is NaN or infinite, the value stays as it is.
pub(crate) fn minus(values: View, base: View) -> View {
    Arc::new(Difference {
        dtype: dtype_for(&[&values, &base]),
        values,
        base,
        partner: None,
    })
}

/// The two sides of a pair, each minus their base.
pub(crate) struct Differences {
    pub before: View,
    pub after: View,
}

/// As [`minus`], for both. A difference is rounded, which could make two values equal that are not.
/// Such a pair is kept one step apart.
pub(crate) fn both_minus(before: View, after: View, base: View) -> Differences {
    let dtype = dtype_for(&[&before, &after, &base]);
    Differences {
        before: Arc::new(Difference {
            values: before.clone(),
            base: base.clone(),
            partner: None,
            dtype: dtype.clone(),
        }),
        after: Arc::new(Difference {
            values: after,
            base,
            partner: Some(before),
            dtype,
        }),
    }
}

fn dtype_for(operands: &[&View]) -> Dtype {
    if operands.iter().all(|view| Elements::fits_f32(view.dtype())) {
        Dtype::F32
    } else {
        Dtype::F64
    }
}

struct Zeros;

impl Values for Zeros {
    fn dtype(&self) -> &Dtype {
        &Dtype::F32
    }

    fn read(&self, _start: u64, out: &mut [u8]) -> Result<()> {
        out.fill(0);
        Ok(())
    }

    fn announce(&self) {}
}

struct Difference {
    values: View,
    base: View,
    /// The values from whose difference this one is kept apart.
    partner: Option<View>,
    dtype: Dtype,
}

impl Difference {
    fn read_as<T: Float>(&self, start: u64, out: &mut [T]) -> Result<()> {
        let values = T::take(&self.values, start, out.len())?;
        let base = T::take(&self.base, start, out.len())?;
        let values: &[T] = values.cast();
        let base: &[T] = base.cast();
        for ((difference, value), &base) in out.iter_mut().zip(values).zip(base) {
            *difference = value.minus(base);
        }

        let Some(partner) = &self.partner else {
            return Ok(());
        };
        let partner = T::take(partner, start, out.len())?;
        for (index, &other) in partner.cast::<T>().iter().enumerate() {
            if out[index] == other.minus(base[index]) && values[index] != other {
                out[index] = out[index].next_toward_zero();
            }
        }
        Ok(())
    }
}

impl Values for Difference {
    fn dtype(&self) -> &Dtype {
        &self.dtype
    }

    fn read(&self, start: u64, out: &mut [u8]) -> Result<()> {
        if self.dtype == Dtype::F32 {
            self.read_as::<f32>(start, cast_slice_mut(out))
        } else {
            self.read_as::<f64>(start, cast_slice_mut(out))
        }
    }

    fn announce(&self) {
        self.values.announce();
        self.base.announce();
        if let Some(partner) = &self.partner {
            partner.announce();
        }
    }
}

trait Float: Pod + PartialEq {
    fn take(view: &View, start: u64, count: usize) -> Result<Buffer>;

    fn minus(self, base: Self) -> Self;

    /// Two unequal values never both have a difference of zero, so there is always such a step.
    fn next_toward_zero(self) -> Self;
}

macro_rules! impl_float {
    ($float:ty, $take:ident) => {
        impl Float for $float {
            fn take(view: &View, start: u64, count: usize) -> Result<Buffer> {
                view.$take(start, count)
            }

            fn minus(self, base: Self) -> Self {
                if base.is_finite() { self - base } else { self }
            }

            fn next_toward_zero(self) -> Self {
                self.abs().next_down().copysign(self)
            }
        }
    };
}

impl_float!(f32, take_f32);
impl_float!(f64, take_f64);
