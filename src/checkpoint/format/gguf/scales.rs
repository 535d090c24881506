//! An NVFP4 weight is its blocks times the tensor `X.scale`, which may lie in another part.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::cast_slice_mut;
use foldhash::{HashMap, HashSet};

use crate::catalog::{Dtype, TensorDescriptor};
use crate::checkpoint::{Content, Contents, Tensor};
use crate::error::Result;
use crate::view::{self, Values, View};

const SCALED_TYPE: &str = "NVFP4";

/// Makes each NVFP4 weight and its scale one tensor. The converter leaves out a scale of 1.
pub(crate) fn apply_gguf_scales(contents: &mut Contents) -> Result<()> {
    if contents.gguf.is_none() {
        return Ok(());
    }
    let mut scale_of_module = HashMap::default();
    for tensor in &contents.tensors {
        if let Some(module) = tensor.name().strip_suffix(".scale") {
            scale_of_module.insert(module.to_owned(), tensor.clone());
        }
    }

    let mut applied = HashSet::default();
    for weight in &mut contents.tensors {
        if weight.dtype().name() != SCALED_TYPE {
            continue;
        }
        let module = weight.name().strip_suffix(".weight");
        let Some(scale) = module.and_then(|module| scale_of_module.get(module)) else {
            continue;
        };
        let Some(values) = scaled(weight, scale) else {
            let reason = format!("{} is not one F32 for each of its matrices", scale.name());
            weight.content = Content::Unknown(reason.into());
            continue;
        };
        let bytes = weight.descriptor.bytes() + scale.descriptor.bytes();
        weight.descriptor = TensorDescriptor::computed(
            weight.name(),
            weight.dtype().clone(),
            weight.shape(),
            bytes,
        )?;
        weight.content = Content::Values(values);
        applied.insert(scale.name());
    }
    contents
        .tensors
        .retain(|tensor| !applied.contains(tensor.name()));
    Ok(())
}

/// `None` unless the scale is one value, or one for each of a stack of experts.
fn scaled(weight: &Tensor, scale: &Tensor) -> Option<View> {
    let matrices = match *weight.shape() {
        [experts, _, _] => experts,
        _ => 1,
    };
    if *scale.dtype() != Dtype::F32 || scale.shape() != [matrices] {
        return None;
    }
    Some(Arc::new(Scaled {
        blocks: weight.values()?.clone(),
        scales: scale.values()?.clone(),
        matrix_elements: weight.descriptor.elements().checked_div(matrices)?.max(1),
    }))
}

struct Scaled {
    blocks: View,
    scales: View,
    matrix_elements: u64,
}

impl Values for Scaled {
    fn dtype(&self) -> &Dtype {
        &Dtype::F32
    }

    fn read(&self, start: u64, out: &mut [u8]) -> Result<()> {
        self.blocks.read(start, out)?;
        let out: &mut [f32] = cast_slice_mut(out);
        for piece in view::pieces(start, out.len(), self.matrix_elements) {
            let mut scale = [0.0];
            self.scales.read_f32(piece.row, &mut scale)?;
            for value in &mut out[piece.range()] {
                *value *= scale[0];
            }
        }
        Ok(())
    }

    fn announce(&self) {
        self.scales.announce();
        self.blocks.announce();
    }

    fn announce_part(&self, elements: Range<u64>) {
        self.scales.announce();
        self.blocks.announce_part(elements);
    }
}
