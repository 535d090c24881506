//! fbgemm's stacked FP8 experts, as in Llama 4. Its other weights are those of [`super::fp8`].
//!
//! | part                 | dtype | shape                |
//! |----------------------|-------|----------------------|
//! | `<name>_proj`        | FP8   | `[experts, in, out]` |
//! | `gate_up_proj_scale` | float | `[experts, 1, out]`  |
//! | `down_proj_scale`    | float | `[experts, out, 1]`  |
//!
//! Despite their shapes, both scale the last axis:
//!
//! ```text
//! w[e, i, o] = weight[e, i, o] · scale[e, o]
//! ```

use super::{Scheme, Weight};
use crate::checkpoint::quantized::affine::Affine;
use crate::checkpoint::quantized::config::Config;
use crate::checkpoint::quantized::decode_error::{DecodeResult, opaque};
use crate::checkpoint::quantized::parts::Parts;
use crate::checkpoint::quantized::scaled::{fp8_name, is_fp8};
use crate::checkpoint::quantized::shape::Size;

pub(super) const EXPERTS_SCHEME: Scheme = Scheme {
    methods: &["fbgemm-fp8"],
    anchors: &["_proj_scale"],
    other_parts: &["_proj"],
    weight_ending: "_proj",
    applies: |_, parts| parts.get("_proj").is_some_and(|part| is_fp8(part.dtype())),
    decode,
    note: None,
};

fn decode(_: &Config, parts: &mut Parts) -> DecodeResult<Weight> {
    let weight = parts.claim_required("_proj")?;
    let scales = parts.claim_required("_proj_scale")?;
    let [experts, inputs, outputs] = *weight.shape() else {
        return Err(opaque("experts that are no stack of matrices"));
    };
    let scale_shape = if parts.module().ends_with("down") {
        [experts, outputs, 1]
    } else {
        [experts, 1, outputs]
    };
    if scales.dtype().is_integer() {
        return Err(opaque(format_args!("scales of dtype {}", scales.dtype())));
    }
    let scales = parts.shaped(scales, &scale_shape)?;
    let column = Size {
        rows: inputs,
        columns: 1,
    };
    Ok(Weight {
        dtype: fp8_name("FP8", weight.dtype()),
        shape: weight.shape().to_vec(),
        values: Affine::new(parts.values(weight)?, outputs, column, scales).into_view(),
    })
}
