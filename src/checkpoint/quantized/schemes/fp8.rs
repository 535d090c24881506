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
//! Some checkpoints call it `scale` or `qscale_weight`. The method `mxfp8` has blocks of 1 by 32.

use super::{Scheme, Weight, always};
use crate::catalog::Dtype;
use crate::checkpoint::Tensor;
use crate::checkpoint::quantized::affine::Affine;
use crate::checkpoint::quantized::config::Config;
use crate::checkpoint::quantized::decode_error::{DecodeResult, undecodable};
use crate::checkpoint::quantized::parts::Parts;
use crate::checkpoint::quantized::scaled::{MX_GROUP_LEN, fp8_name};
use crate::checkpoint::quantized::shape::{Rows, Size};
use crate::checkpoint::quantized::siblings::is_narrow;
use crate::view::View;

pub(super) const SCHEME: Scheme = Scheme {
    methods: &["fp8", "fbgemm-fp8", MX_METHOD],
    anchors: &SCALES,
    other_parts: &["weight"],
    weight_ending: "weight",
    applies: always,
    decode: |config, parts| decode("weight", &SCALES, config, parts),
    note: None,
};

/// Stacked experts are parameters of their own, such as `experts.gate_up_proj`, with no `.weight`.
pub(super) const EXPERTS_SCHEME: Scheme = Scheme {
    anchors: &EXPERT_SCALES,
    other_parts: &["_proj"],
    weight_ending: "_proj",
    decode: |config, parts| decode("_proj", &EXPERT_SCALES, config, parts),
    ..SCHEME
};

/// The names that transformers reads as `weight_scale_inv`. A norm may have a `scale` too, and no codes.
pub(super) const RENAMED_SCHEME: Scheme = Scheme {
    anchors: &RENAMED_SCALES,
    applies: |_, parts| parts.get("weight").is_some_and(is_narrow),
    decode: |config, parts| decode("weight", &RENAMED_SCALES, config, parts),
    ..SCHEME
};

const MX_METHOD: &str = "mxfp8";
const SCALES: [&str; 2] = ["weight_scale_inv", "weight_scale"];
const EXPERT_SCALES: [&str; 1] = ["_proj_scale_inv"];
const RENAMED_SCALES: [&str; 2] = ["scale", "qscale_weight"];

/// transformers' default `weight_block_size`.
pub(super) const DEFAULT_BLOCK: Size = Size {
    rows: 128,
    columns: 128,
};

fn decode(
    weight_ending: &str,
    scale_endings: &[&str],
    config: &Config,
    parts: &mut Parts,
) -> DecodeResult<Weight> {
    let weight = parts.claim_required(weight_ending)?;
    let scales = parts.claim_anchor(scale_endings);
    let dtype = weight.dtype();
    if dtype.bits() != Some(8) || dtype.is_integer() {
        return Err(undecodable(format_args!("weights stored as {dtype}")));
    }

    let block = block_size(config, parts.rows(weight.shape())?, scales)?;
    let family = if is_mx(config) { "MXFP8" } else { "FP8" };
    Ok(Weight {
        dtype: fp8_name(family, dtype),
        shape: weight.shape().to_vec(),
        values: by_blocks(weight, scales, block, parts)?,
    })
}

/// `weight` times a grid of scales, one for each block.
pub(super) fn by_blocks(
    weight: &Tensor,
    scales: &Tensor,
    mut block: Size,
    parts: &Parts,
) -> DecodeResult<View> {
    let rows = parts.rows(weight.shape())?;
    // A block that is taller than an expert covers that expert alone.
    block.rows = block.rows.min(rows.matrix().rows);
    let scales = parts.scales(scales, &rows.grid_shape(block), &Dtype::F8E8M0)?;
    let codes = parts.values(weight)?;
    rows.check_stack_of_whole_blocks(block)?;
    Ok(Affine::new(codes, rows.columns, block, scales).into_view())
}

fn is_mx(config: &Config) -> bool {
    config.lowercase("quant_method") == MX_METHOD
}

/// The block that the config gives, or else the one that the scales imply.
fn block_size(config: &Config, rows: Rows, scales: &Tensor) -> DecodeResult<Size> {
    let setting = &config.settings["weight_block_size"];
    let matrices: u64 = rows.stack().iter().product();
    if !setting.is_null() {
        Size::from_setting(setting)
    } else if scales.descriptor.elements() == matrices {
        Ok(rows.matrix())
    } else if is_mx(config) {
        Ok(Size::group(MX_GROUP_LEN))
    } else if scales.name().ends_with("weight_scale") {
        // A plain `weight_scale` has one value for each row.
        Ok(Size::group(rows.columns))
    } else {
        Ok(DEFAULT_BLOCK)
    }
}
