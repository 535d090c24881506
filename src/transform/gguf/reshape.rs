//! Tensors in another shape, and parts of them.

use std::ops::Range;

use crate::catalog::TensorDescriptor;
use crate::checkpoint::{Content, Tensor};
use crate::error::Result;
use crate::view;

/// Gives it another shape, of as many elements.
pub(super) fn set_shape(tensor: &mut Tensor, shape: &[u64]) -> Result<()> {
    let bytes = tensor.descriptor.bytes();
    tensor.descriptor =
        TensorDescriptor::computed(tensor.name(), tensor.dtype().clone(), shape, bytes)?;
    Ok(())
}

/// Gives it `shape` if ggml would not tell that from its own: it pads every shape with leading ones.
pub(super) fn match_leading_ones(tensor: &mut Tensor, shape: &[u64]) -> Result<()> {
    if tensor.shape() != shape
        && without_leading_ones(tensor.shape()) == without_leading_ones(shape)
    {
        set_shape(tensor, shape)?;
    }
    Ok(())
}

fn without_leading_ones(shape: &[u64]) -> &[u64] {
    let ones = shape.iter().take_while(|&&len| len == 1).count();
    &shape[ones..]
}

/// Some `indices` of a tensor's first axis, as a tensor called `name`.
pub(super) fn slice(whole: &Tensor, name: &str, indices: Range<u64>) -> Result<Tensor> {
    let mut shape = whole.shape().to_vec();
    let bytes_per_index = whole.descriptor.bytes().checked_div(shape[0]).unwrap_or(0);
    shape[0] = indices.end - indices.start;
    let bytes = bytes_per_index * shape[0];

    let mut part = whole.clone();
    part.descriptor = TensorDescriptor::computed(name, whole.dtype().clone(), &shape, bytes)?;
    part.map_values(|values| view::sliced(values, whole.shape(), 0, indices.clone()));
    if let Content::Bytes(_) = part.content {
        let reason = format!("stdiff cannot decode {}", whole.dtype());
        part.content = Content::Unknown(reason.into());
    }
    Ok(part)
}
