//! Rounds values as saving them would. A comparison goes by AFTER's dtypes instead, pair by pair.

use crate::catalog::{Dtype, TensorDescriptor};
use crate::checkpoint::{Checkpoint, Tensor};
use crate::error::Result;
use crate::kernel::FloatFormat;
use crate::view;

/// Gives all floats the dtype `cast`. Without one, a merge is rounded to its tensor's own dtype.
pub(super) fn apply(checkpoint: &Checkpoint, cast: Option<&Dtype>) -> Result<Checkpoint> {
    let mut tensors = checkpoint.to_tensors();
    for tensor in &mut tensors {
        let has_floats = |values: &view::View| values.dtype().can_be_rounded();
        if !tensor.dtype().can_be_rounded() || !tensor.values().is_some_and(has_floats) {
            continue;
        }
        if let Some(dtype) = cast {
            retype(tensor, dtype)?;
        }
        if (cast.is_some() || tensor.history.is_adapted())
            && let Some(format) = FloatFormat::of(tensor.dtype())
        {
            tensor.map_values(|values| view::rounded(values, format));
        }
    }
    checkpoint.with_tensors(tensors)
}

fn retype(tensor: &mut Tensor, dtype: &Dtype) -> Result<()> {
    let bits = tensor.descriptor.elements() * u64::from(dtype.bits().unwrap_or(0));
    let bytes = bits / u64::from(u8::BITS);
    tensor.descriptor =
        TensorDescriptor::computed(tensor.name(), dtype.clone(), tensor.shape(), bytes)?;
    tensor.history.parts = None;
    Ok(())
}
