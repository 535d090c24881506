//! What stands for a weight whose parts give no values.

use std::sync::Arc;

use super::config::Config;
use super::siblings;
use crate::catalog::{Dtype, TensorDescriptor};
use crate::checkpoint::{Composite, Content, Contents, Tensor};
use crate::error::Result;
use crate::text::some_of;

/// How many parts a reason names. No scheme has more to a weight.
const MAX_NAMED_PARTS: usize = 8;
const SCALED_PREFIX: &str = "SCALED_";

/// When two weights that were not decoded are equal.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Equality {
    /// When their layouts and all their bytes are.
    ByBytes,
    /// Never: something else bears on what the bytes mean, such as a `quantization_config` that we
    /// do not fully understand.
    Unknowable,
}

/// The stored tensors of a weight that is not decoded.
pub(super) struct Group<'a> {
    /// The start of their names, which may differ between two equal weights.
    pub stem: &'a str,
    pub parts: &'a [&'a Tensor],
    /// Any settings of the weight that lie outside its parts.
    pub settings: &'a str,
    pub equality: Equality,
}

impl Group<'_> {
    pub fn content(&self, reason: String) -> Content {
        let mut composite = Composite::new(self.stem, self.parts, self.settings, reason);
        if self.equality == Equality::Unknowable {
            composite.bytes = None;
        }
        Content::Composite(Arc::new(composite))
    }
}

/// Puts each narrow tensor that still has scale-like siblings in one tensor with them.
///
/// This runs after every scheme, so that no codes are taken at face value, whoever wrote them.
pub(super) fn gather_unclaimed(tensors: &mut Vec<Tensor>, config: &Config) -> Result<()> {
    let mut is_sibling = vec![false; tensors.len()];
    for (index, sibling_indices) in siblings::find(tensors) {
        let mut scales = Vec::new();
        for sibling_index in sibling_indices {
            is_sibling[sibling_index] = true;
            scales.push(&tensors[sibling_index]);
        }
        tensors[index] = unclaimed_weight(&tensors[index], &scales, config)?;
    }
    // The siblings are now parts of their weights. `retain` visits each tensor once, in order.
    let mut is_sibling = is_sibling.into_iter();
    tensors.retain(|_| is_sibling.next() == Some(false));
    Ok(())
}

fn unclaimed_weight(codes: &Tensor, scales: &[&Tensor], config: &Config) -> Result<Tensor> {
    let parts = [&[codes], scales].concat();
    let dtype = Dtype::Encoded(scaled_dtype(codes).into());
    let descriptor =
        TensorDescriptor::computed(codes.name(), dtype, codes.shape(), size_of_all(&parts))?;
    let stem = siblings::module_of(codes.name());
    // One of very many weights that share their scales does not list them, so its own bytes prove nothing.
    let equality = if scales.is_empty() {
        Equality::Unknowable
    } else {
        Equality::ByBytes
    };
    let group = Group {
        stem,
        parts: &parts,
        settings: &config.layout_of(stem.trim_end_matches('.')),
        equality,
    };
    let content = group.content(unclaimed_reason(scales));
    Ok(Tensor::of_parts(descriptor, content, stem, &parts))
}

/// Tells the user what to do about the weights that no scheme claimed, if there are any.
pub(super) fn note_unclaimed(contents: &mut Contents) {
    let is_unclaimed = |tensor: &&Tensor| {
        tensor.values().is_none() && tensor.dtype().name().starts_with(SCALED_PREFIX)
    };
    if let Some(weight) = contents.tensors.iter().find(is_unclaimed) {
        contents.notes.push(format!(
            "{} looks quantized, but no config that stdiff knows says how; --raw compares the tensors as stored",
            weight.name()
        ));
    }
}

/// The name that reports give a dtype with scales, where no scheme has a name for that.
pub(super) fn scaled_dtype(codes: &Tensor) -> String {
    format!("{SCALED_PREFIX}{}", codes.dtype())
}

pub(super) fn unclaimed_reason(scales: &[&Tensor]) -> String {
    if scales.is_empty() {
        return "stdiff cannot tell how to apply the scales that it shares".to_owned();
    }
    format!("stdiff cannot tell how to apply {}", list_names(scales))
}

pub(super) fn list_names(parts: &[&Tensor]) -> String {
    let mut names: Vec<&str> = parts.iter().map(|part| part.name()).collect();
    names.sort_unstable();
    some_of(&names, MAX_NAMED_PARTS)
}

/// The bytes that the parts take in their files.
pub(super) fn size_of_all(parts: &[&Tensor]) -> u64 {
    let sizes = parts.iter().map(|part| part.descriptor.bytes());
    sizes.fold(0, u64::saturating_add)
}
