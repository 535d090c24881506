//! A weight is its stored values times the tensor `X.scale`, which may lie in another part.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::cast_slice_mut;
use foldhash::{HashMap, HashSet};

use crate::catalog::{Dtype, TensorDescriptor};
use crate::checkpoint::{Composite, Content, Contents, Tensor};
use crate::error::Result;
use crate::kernel::Elements;
use crate::view::{self, Values, View};

/// The type whose blocks always need their scale, in whichever module.
const NVFP4: &str = "NVFP4";

/// The modules of a block that llama.cpp multiplies by their scales whatever their type: see the
/// generic pass of `load_tensors` in `llama-model.cpp`, and `build_lora_mm`. It reads the scale of
/// `output` only where that weight is NVFP4.
const SCALED_MODULES: &[&str] = &[
    "attn_q",
    "attn_k",
    "attn_v",
    "attn_output",
    "attn_qkv",
    "attn_gate",
    "ffn_gate",
    "ffn_up",
    "ffn_down",
    "ffn_gate_exps",
    "ffn_up_exps",
    "ffn_down_exps",
    "ffn_gate_shexp",
    "ffn_up_shexp",
    "ffn_down_shexp",
    "ssm_out",
    "ssm_alpha",
    "ssm_beta",
];

/// Makes each weight and its scale one tensor. The converter leaves out a scale of 1.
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

    let mut joined = HashSet::default();
    for weight in &mut contents.tensors {
        if let Some(module) = weight.name().strip_suffix(".weight")
            && let Some(scale) = scale_of_module.get(module)
        {
            *weight = join(module, weight, scale)?;
            joined.insert(scale.name());
        }
    }
    contents
        .tensors
        .retain(|tensor| !joined.contains(tensor.name()));
    Ok(())
}

/// A weight whose scale cannot be applied has no values. It can still equal another, by its bytes.
fn join(module: &str, weight: &Tensor, scale: &Tensor) -> Result<Tensor> {
    let undecoded = |reason: String| {
        let composite = Composite::new(module, &[weight, scale], "", reason);
        Content::Composite(Arc::new(composite))
    };
    let content = if weight.dtype().name() != NVFP4 && !is_scaled_module(module) {
        undecoded(format!("stdiff cannot tell how to apply {}", scale.name()))
    } else if let Some(values) = scaled(weight, scale) {
        Content::Values(values)
    } else {
        undecoded(format!(
            "{} is not one F32 for each matrix of a weight that stdiff can decode",
            scale.name()
        ))
    };

    let dtype = match weight.dtype() {
        Dtype::Encoded(_) => weight.dtype().clone(),
        plain => Dtype::Encoded(format!("{plain}_SCALED").into()),
    };
    let bytes = weight.descriptor.bytes() + scale.descriptor.bytes();
    let descriptor = TensorDescriptor::computed(weight.name(), dtype, weight.shape(), bytes)?;
    Ok(Tensor::of_parts(
        descriptor,
        content,
        module,
        &[weight, scale],
    ))
}

fn is_scaled_module(module: &str) -> bool {
    let numbered = module.strip_prefix("blk.");
    let in_block = numbered.and_then(|numbered| numbered.split_once('.'));
    in_block.is_some_and(|(_, name)| SCALED_MODULES.contains(&name))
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
    let unscaled = weight.values()?;
    if !Elements::fits_f32(unscaled.dtype()) {
        return None;
    }
    Some(Arc::new(Scaled {
        unscaled: unscaled.clone(),
        scales: scale.values()?.clone(),
        matrix_elements: weight.descriptor.elements().checked_div(matrices)?.max(1),
    }))
}

struct Scaled {
    unscaled: View,
    scales: View,
    matrix_elements: u64,
}

impl Values for Scaled {
    fn dtype(&self) -> &Dtype {
        &Dtype::F32
    }

    fn read(&self, start: u64, out: &mut [u8]) -> Result<()> {
        let out: &mut [f32] = cast_slice_mut(out);
        self.unscaled.read_f32(start, out)?;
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
        self.unscaled.announce();
    }

    fn announce_part(&self, elements: Range<u64>) {
        self.scales.announce();
        self.unscaled.announce_part(elements);
    }
}
