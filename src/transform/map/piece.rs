//! A tensor on its way through a map.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use crate::catalog::{Dtype, TensorDescriptor, element_count};
use crate::checkpoint::{Content, Tensor, TensorRef};
use crate::error::{Error, Result};
use crate::kernel::Elements;
use crate::view::{self, Shaped, View};

#[derive(Clone)]
pub(super) struct Piece {
    pub shape: Vec<u64>,
    /// As reports show it. Its values may be delivered in another.
    pub dtype: Dtype,
    content: Content,
    /// Its values before an adapter was merged into any of its sources.
    unmerged: Option<View>,
    /// Its share of the bytes that its sources take.
    bytes: u64,
}

impl Piece {
    pub fn of(tensor: TensorRef) -> Self {
        Self {
            shape: tensor.shape().to_vec(),
            dtype: tensor.dtype().clone(),
            content: tensor.content.clone(),
            unmerged: tensor.history.unmerged.clone(),
            bytes: tensor.descriptor.bytes(),
        }
    }

    /// Joins pieces whose shapes differ along `axis` alone.
    pub fn concatenated(parts: &[Self], axis: usize) -> Result<Self> {
        let mut shape = parts[0].shape.clone();
        let lengths = parts.iter().map(|part| part.shape[axis]);
        shape[axis] = lengths.fold(0, u64::saturating_add);
        element_count(&shape)?;
        let mut whole = Self {
            shape,
            dtype: common_dtype(parts)?,
            content: parts[0].content.clone(),
            unmerged: None,
            bytes: parts
                .iter()
                .map(|part| part.bytes)
                .fold(0, u64::saturating_add),
        };

        let mut merged = Vec::new();
        let mut unmerged = Vec::new();
        for part in parts {
            let Content::Values(values) = &part.content else {
                whole.content = part.unreadable();
                return Ok(whole);
            };
            merged.push(values.clone());
            unmerged.push(part.unmerged.as_ref().unwrap_or(values).clone());
        }
        whole.content = Content::Values(join(merged, parts, axis)?);
        if parts.iter().any(|part| part.unmerged.is_some()) {
            whole.unmerged = Some(join(unmerged, parts, axis)?);
        }
        Ok(whole)
    }

    /// The part of it at these indices of `axis`.
    pub fn slice(&self, axis: usize, indices: Range<u64>) -> Self {
        let len = indices.end - indices.start;
        let mut shape = self.shape.clone();
        shape[axis] = len;
        let mut part = self.viewed(shape, |values| {
            view::sliced(values, &self.shape, axis, indices.clone())
        });
        let share = u128::from(self.bytes) * u128::from(len) / u128::from(self.shape[axis].max(1));
        part.bytes = share as u64;
        part
    }

    /// The piece of `shape` whose values `view` makes of this one's.
    pub fn viewed(&self, shape: Vec<u64>, view: impl Fn(View) -> View) -> Self {
        let content = match &self.content {
            Content::Values(values) => Content::Values(view(values.clone())),
            _ => self.unreadable(),
        };
        Self {
            shape,
            dtype: self.dtype.clone(),
            content,
            unmerged: self.unmerged.clone().map(view),
            bytes: self.bytes,
        }
    }

    /// `sources` are the stored names of the tensors that it was made from.
    pub fn into_tensor(self, name: &str, sources: Arc<[String]>) -> Result<Tensor> {
        let bytes = match self.dtype.bits() {
            Some(bits) => element_count(&self.shape)? * u64::from(bits) / u64::from(u8::BITS),
            None => self.bytes,
        };
        let descriptor = TensorDescriptor::computed(name, self.dtype, &self.shape, bytes)?;
        let mut tensor = Tensor::new(descriptor, self.content);
        tensor.history.unmerged = self.unmerged;
        tensor.history.mapped_from = Some(sources);
        Ok(tensor)
    }

    /// What becomes of a piece without values: no step can find the elements in its bytes.
    fn unreadable(&self) -> Content {
        match &self.content {
            Content::Unknown(reason) => Content::Unknown(reason.clone()),
            Content::Digest(_) => Content::untransformed_digest(),
            _ => Content::Unknown(format!("stdiff cannot decode {} to map it", self.dtype).into()),
        }
    }
}

/// Floats of several dtypes, such as a GGUF file's Q, K and V, are joined under a name like `Q4_K+Q6_K`.
/// No stored tensor has that dtype, so the pair is retyped.
fn common_dtype(parts: &[Piece]) -> Result<Dtype> {
    let first = &parts[0].dtype;
    let Some(other) = parts.iter().find(|part| part.dtype != *first) else {
        return Ok(first.clone());
    };
    let widens = |part: &Piece| part.dtype.can_be_rounded() && part.dtype != Dtype::F64;
    if !parts.iter().all(widens) {
        return Err(cannot_join(first, &other.dtype));
    }
    let names: BTreeSet<&str> = parts.iter().map(|part| part.dtype.name()).collect();
    Ok(Dtype::Encoded(Vec::from_iter(names).join("+").into()))
}

/// Joins one view for each of `parts`. Those of one stored dtype differ if only some took an adapter.
fn join(mut views: Vec<View>, parts: &[Piece], axis: usize) -> Result<View> {
    let first = views[0].dtype().clone();
    if let Some(other) = views.iter().find(|view| *view.dtype() != first) {
        if !views.iter().all(|view| Elements::fits_f32(view.dtype())) {
            return Err(cannot_join(&first, other.dtype()));
        }
        views = views.into_iter().map(view::as_f32).collect();
    }
    let delivered_as = views[0].dtype().clone();
    let mut shaped = Vec::new();
    for (values, part) in views.into_iter().zip(parts) {
        let shape = &part.shape;
        shaped.push(Shaped { values, shape });
    }
    Ok(view::concatenated(shaped, axis, delivered_as))
}

fn cannot_join(first: &Dtype, other: &Dtype) -> Error {
    let cause = format!("{first} and {other} tensors cannot be joined");
    Error::usage(cause, "check the names in from")
}
