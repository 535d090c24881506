//! FP8 in a file that has no config, where the shape of the scales gives the layout.
//!
//! | part               | its shape                                                |
//! |--------------------|----------------------------------------------------------|
//! | `weight_scale`     | one value, or one to a row                               |
//! | `scale_weight`     | the same                                                 |
//! | `weight_scale_inv` | the same, or one to each block of 128 by 128 codes       |
//!
//! Every known writer of these names multiplies by them. Any other name or shape would be a guess.

use super::fp8::{self, DEFAULT_BLOCK};
use super::{Scheme, Weight};
use crate::checkpoint::Tensor;
use crate::checkpoint::quantized::config::Config;
use crate::checkpoint::quantized::decode_error::DecodeResult;
use crate::checkpoint::quantized::parts::Parts;
use crate::checkpoint::quantized::scaled;
use crate::checkpoint::quantized::shape::Rows;

/// No config names it, so this name is ours.
pub(crate) const METHOD: &str = "bare-fp8";

pub(super) const SCHEME: Scheme = Scheme {
    methods: &[METHOD],
    anchors: &SCALES,
    other_parts: &["weight"],
    weight_ending: "weight",
    applies: |config, parts| applies("weight", &SCALES, config, parts),
    decode: |_, parts| decode("weight", &SCALES, parts),
    note: Some("no config says how the FP8 weights are scaled; the shapes of their scales told"),
};

/// Stacked experts, as in [`fp8::EXPERTS_SCHEME`].
pub(super) const EXPERTS_SCHEME: Scheme = Scheme {
    anchors: &EXPERT_SCALES,
    other_parts: &["_proj"],
    weight_ending: "_proj",
    applies: |config, parts| applies("_proj", &EXPERT_SCALES, config, parts),
    decode: |_, parts| decode("_proj", &EXPERT_SCALES, parts),
    ..SCHEME
};

const SCALES: [&str; 3] = ["weight_scale_inv", "weight_scale", "scale_weight"];
const EXPERT_SCALES: [&str; 1] = ["_proj_scale_inv"];

fn applies(weight_ending: &str, scale_endings: &[&str], config: &Config, parts: &Parts) -> bool {
    let weight = parts.get(weight_ending);
    let scales = scale_endings.iter().find_map(|ending| parts.get(ending));
    let (Some(weight), Some(scales)) = (weight, scales) else {
        return false;
    };
    // ComfyUI's header may describe the layer under a name that we did not match.
    !config.markers.has_header
        && scaled::is_fp8(weight.dtype())
        && (is_grid_of_blocks(weight, scales) || scaled::covers_runs(weight, scales))
}

fn decode(weight_ending: &str, scale_endings: &[&str], parts: &mut Parts) -> DecodeResult<Weight> {
    let weight = parts.claim_required(weight_ending)?;
    let scales = parts.claim_anchor(scale_endings);
    let values = if is_grid_of_blocks(weight, scales) {
        fp8::by_blocks(weight, scales, DEFAULT_BLOCK, parts)?
    } else {
        scaled::by_runs(weight, scales, parts)?
    };
    Ok(Weight {
        dtype: scaled::fp8_name("FP8", weight.dtype()),
        shape: weight.shape().to_vec(),
        values,
    })
}

fn is_grid_of_blocks(weight: &Tensor, scales: &Tensor) -> bool {
    let grid_shape = Rows::of(weight.shape()).map(|rows| rows.grid_shape(DEFAULT_BLOCK));
    scales.name().ends_with("_scale_inv") && grid_shape.as_deref() == Some(scales.shape())
}
