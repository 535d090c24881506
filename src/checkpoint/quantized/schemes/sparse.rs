//! The sparse weights of compressed-tensors, 2:4 among them. They are gathered, and not decoded.
//!
//! `compressed` holds the values that are kept, `bitmask` their places, and `shape` the weight's shape.
//! The values may be codes, with the parts of [`super::compressed`] beside them.

use super::{Scheme, Weight};
use crate::catalog::Dtype;
use crate::checkpoint::quantized::config::Config;
use crate::checkpoint::quantized::decode_error::{DecodeResult, opaque};
use crate::checkpoint::quantized::parts::Parts;

pub(crate) const SCHEME: Scheme = Scheme {
    methods: &["compressed-tensors"],
    anchors: &["bitmask"],
    other_parts: &[
        "compressed",
        "shape",
        "row_offsets",
        "weight_scale",
        "weight_zero_point",
    ],
    weight_ending: "weight",
    applies: |_, parts| parts.get("compressed").is_some() && parts.get("weight").is_none(),
    decode,
    note: None,
};

/// Only matrices are made sparse.
const RANK: usize = 2;

fn decode(_: &Config, parts: &mut Parts) -> DecodeResult<Weight> {
    if let Some(shape) = parts.claim("shape") {
        let shape = parts.typed(shape, &[Dtype::I64, Dtype::I32], &[RANK as u64])?;
        let lens = shape.take_f64(0, RANK)?;
        parts.state_shape(lens.cast::<f64>().iter().map(|&len| len as u64).collect());
    }
    Err(opaque("sparse weights"))
}
