//! Stands in for a scheme that we do not know, to gather what are plainly its parts.
//!
//! It decodes nothing. Its weights are reported as not compared, where their parts would otherwise be
//! taken for ordinary tensors.

use super::Scheme;
use crate::checkpoint::quantized::config::Config;
use crate::checkpoint::quantized::decode_error::undecodable;
use crate::checkpoint::quantized::parts::Parts;
use crate::checkpoint::quantized::siblings::{is_narrow, is_scale_like};

/// The endings under which codes are stored.
const CODES: [&str; 6] = [
    "weight",
    "qweight",
    "weight_packed",
    "W_q",
    "codes",
    "weight._data",
];

pub(crate) const SCHEME: Scheme = Scheme {
    methods: &[],
    anchors: &[
        "qweight",
        "weight_scale",
        "weight_scale_inv",
        "weight_packed",
        "scales",
        "W_q",
        "codes",
        "weight._data",
    ],
    other_parts: &[
        "weight",
        "qzeros",
        "g_idx",
        "weight_zero_point",
        "weight_shape",
        "weight_scale_2",
        "weight_g_idx",
        "weight._scale",
        "codebooks",
    ],
    weight_ending: "weight",
    applies: |_, parts| !is_activation_scale(parts),
    decode: |_, _| Err(undecodable("this layout")),
    note: None,
};

/// Where nothing says that a checkpoint is quantized, it takes both codes and scales to make a weight.
pub(crate) const UNSTATED_SCHEME: Scheme = Scheme {
    applies: has_codes_and_scales,
    ..SCHEME
};

/// AWQ gives some activation functions a vector `scales`, with no weight beside it.
fn is_activation_scale(parts: &Parts) -> bool {
    let is_vector = parts
        .get("scales")
        .is_some_and(|part| part.shape().len() == 1);
    let present = SCHEME.endings().filter_map(|ending| parts.get(ending));
    is_vector && present.count() == 1
}

fn has_codes_and_scales(_: &Config, parts: &Parts) -> bool {
    let has_codes = CODES
        .iter()
        .any(|ending| parts.get(ending).is_some_and(is_narrow));
    let mut scales = SCHEME.endings().filter(|ending| is_scale_like(ending));
    has_codes && scales.any(|ending| parts.get(ending).is_some())
}
