//! FP8 with a scale for each block of a matrix, as DeepSeek and Qwen publish it.
//!
//! | part                                 | dtype       | shape                               |
//! |--------------------------------------|-------------|-------------------------------------|
//! | `weight`                             | 8-bit float | `[…, out, in]`                      |
//! | `weight_scale_inv` or `weight_scale` | float or U8 | `[…, ⌈out / rows⌉, ⌈in / columns⌉]` |
//!
//! With blocks of `rows` by `columns`, which are partial at the edges:
//!
//! ```text
//! w[o, i] = weight[o, i] · scale[o / rows, i / columns]
//! ```
//!
//! Despite its name, `weight_scale_inv` multiplies. A U8 scale stands for `2^(byte − 127)`.

use super::{Scheme, Weight};
use crate::catalog::Dtype;
use crate::checkpoint::Tensor;
use crate::checkpoint::quantized::affine::Affine;
use crate::checkpoint::quantized::config::Config;
use crate::checkpoint::quantized::decode_error::{DecodeResult, undecodable};
use crate::checkpoint::quantized::parts::Parts;
use crate::checkpoint::quantized::shape::Size;

pub(super) const SCHEME: Scheme = Scheme {
    methods: &["fp8", "fbgemm-fp8"],
    anchors: &["weight_scale_inv", "weight_scale"],
    other_parts: &["weight"],
    weight_ending: "weight",
    decode: |config, parts| decode("weight", config, parts),
    note: None,
};

/// Stacked experts are parameters of their own, such as `experts.gate_up_proj`, with no `.weight`.
pub(super) const EXPERTS_SCHEME: Scheme = Scheme {
    anchors: &["_proj_scale_inv"],
    other_parts: &["_proj"],
    weight_ending: "_proj",
    decode: |config, parts| decode("_proj", config, parts),
    ..SCHEME
};

/// transformers' default `weight_block_size`.
const DEFAULT_BLOCK: Size = Size {
    rows: 128,
    columns: 128,
};

fn decode(weight_ending: &str, config: &Config, parts: &mut Parts) -> DecodeResult<Weight> {
    let weight = parts.claim_required(weight_ending)?;
    let scales = match parts.claim(&format!("{weight_ending}_scale_inv")) {
        Some(scales) => scales,
        None => parts.claim_required("weight_scale")?,
    };
    let dtype = weight.dtype();
    if dtype.bits() != Some(8) || dtype.is_integer() {
        return Err(undecodable(format_args!("weights stored as {dtype}")));
    }

    let rows = parts.rows(weight.shape())?;
    let block = block_size(config, rows.matrix(), scales)?;
    let scales = parts.scales(scales, &rows.grid_shape(block), &Dtype::F8E8M0)?;
    let codes = parts.values(weight)?;
    rows.check_stack_of_whole_blocks(block)?;
    Ok(Weight {
        dtype: "FP8".into(),
        shape: rows.shape(),
        values: Affine::new(codes, rows.columns, block, scales).into_view(),
    })
}

/// The block that the config gives, or else the one that the scales imply.
fn block_size(config: &Config, matrix: Size, scales: &Tensor) -> DecodeResult<Size> {
    let setting = &config.settings["weight_block_size"];
    if !setting.is_null() {
        Size::from_setting(setting)
    } else if scales.descriptor.elements() == 1 {
        Ok(matrix)
    } else if scales.name().ends_with("_scale_inv") {
        Ok(DEFAULT_BLOCK)
    } else {
        // A plain `weight_scale` has one value for each row.
        Ok(Size::group(matrix.columns))
    }
}
