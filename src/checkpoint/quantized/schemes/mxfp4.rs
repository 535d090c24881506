//! MXFP4 experts, as gpt-oss publishes them: blocks of 32 E2M1 values with a power-of-two scale.
//!
//! | part            | dtype | shape                   |
//! |-----------------|-------|-------------------------|
//! | `<name>_blocks` | U8    | `[…, out, in / 32, 16]` |
//! | `<name>_scales` | U8    | `[…, out, in / 32]`     |
//!
//! ```text
//! w[o, i] = e2m1(blocks[o, i]) · 2^(scales[o, i / 32] − 127)
//! ```
//!
//! The weight is called `<name>`. A stack of experts is delivered as `[experts, in, out]`.

use super::{Scheme, Weight, always};
use crate::catalog::Dtype;
use crate::checkpoint::quantized::affine::Affine;
use crate::checkpoint::quantized::codes::unpack_f4;
use crate::checkpoint::quantized::config::Config;
use crate::checkpoint::quantized::decode_error::DecodeResult;
use crate::checkpoint::quantized::parts::Parts;
use crate::checkpoint::quantized::shape::Size;
use crate::view::{self, NibbleOrder};

pub(super) const SCHEME: Scheme = Scheme {
    methods: &["mxfp4"],
    anchors: &["_blocks"],
    other_parts: &["_scales"],
    weight_ending: "",
    applies: always,
    decode,
    note: None,
};

const BLOCK_LEN: u64 = 32;
const BLOCK_BYTES: u64 = BLOCK_LEN / 2;

fn decode(_: &Config, parts: &mut Parts) -> DecodeResult<Weight> {
    let blocks = parts.claim_required("_blocks")?;
    let scales = parts.claim_required("_scales")?;
    let grid = parts.rows(scales.shape())?;
    let rows = grid.with_columns(grid.columns * BLOCK_LEN);

    let blocks_shape = [scales.shape(), &[BLOCK_BYTES]].concat();
    let bytes = parts.typed(blocks, &[Dtype::U8], &blocks_shape)?;
    let codes = unpack_f4(bytes, rows.columns, NibbleOrder::LowFirst);
    let scales = parts.scales(scales, scales.shape(), &Dtype::F8E8M0)?;
    let mut values = Affine::new(codes, rows.columns, Size::group(BLOCK_LEN), scales).into_view();

    let mut shape = rows.shape();
    // transformers holds each expert as [in, out].
    if let [experts, outputs, inputs] = shape[..] {
        values = view::transposed(values, &shape);
        shape = vec![experts, inputs, outputs];
    }
    Ok(Weight {
        dtype: "MXFP4".into(),
        shape,
        values,
    })
}
