//! Stands in for a scheme that we do not know, to gather what are plainly its parts.
//!
//! It decodes nothing. Its weights are reported as not compared, where their parts would otherwise be
//! taken for ordinary tensors.

use super::Scheme;
use crate::checkpoint::quantized::decode_error::undecodable;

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
        "weight._scale",
        "codebooks",
    ],
    weight_ending: "weight",
    decode: |_, _| Err(undecodable("this layout")),
    note: None,
};
