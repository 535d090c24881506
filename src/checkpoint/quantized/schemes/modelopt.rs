//! NVIDIA's ModelOpt, by its `quant_algo`.
//!
//! | algorithm                          | `weight`             | `weight_scale`        |
//! |------------------------------------|----------------------|-----------------------|
//! | `FP8`, `FP8_PER_CHANNEL_PER_TOKEN` | FP8 `[out, in]`      | `[]` or `[out]`       |
//! | `NVFP4`                            | E2M1 `[out, in / 2]` | E4M3 `[out, in / 16]` |
//!
//! The weight is its codes times their scales. NVFP4 has one more, `weight_scale_2`, which multiplies
//! where the global scale of compressed-tensors divides.

use super::{Scheme, Weight};
use crate::catalog::Dtype;
use crate::checkpoint::Tensor;
use crate::checkpoint::quantized::codes::unpack_f4;
use crate::checkpoint::quantized::config::{Config, positive};
use crate::checkpoint::quantized::decode_error::{DecodeResult, undecodable};
use crate::checkpoint::quantized::parts::Parts;
use crate::checkpoint::quantized::scaled::{self, NVFP4_GROUP_LEN};
use crate::checkpoint::quantized::shape::Size;
use crate::checkpoint::quantized::tiles;
use crate::view::NibbleOrder;

pub(crate) const METHOD: &str = "modelopt";

pub(super) const SCHEME: Scheme = Scheme {
    methods: &[METHOD],
    anchors: &["weight_scale"],
    other_parts: &["weight", "weight_scale_2"],
    weight_ending: "weight",
    applies: |_, parts| parts.get("weight").is_some(),
    decode,
    note: None,
};

fn decode(config: &Config, parts: &mut Parts) -> DecodeResult<Weight> {
    let weight = parts.claim_required("weight")?;
    let scales = parts.claim_required("weight_scale")?;
    match config.settings["quant_algo"].as_str().unwrap_or_default() {
        "FP8" | "FP8_PER_CHANNEL_PER_TOKEN" => decode_fp8(weight, scales, parts),
        "NVFP4" => decode_nvfp4(config, weight, scales, parts),
        algorithm => Err(undecodable(format_args!("the algorithm \"{algorithm}\""))),
    }
}

fn decode_fp8(weight: &Tensor, scales: &Tensor, parts: &Parts) -> DecodeResult<Weight> {
    let dtype = weight.dtype();
    if !scaled::is_fp8(dtype) {
        return Err(undecodable(format_args!("FP8 weights stored as {dtype}")));
    }
    Ok(Weight {
        dtype: scaled::fp8_name("FP8", dtype),
        shape: weight.shape().to_vec(),
        values: scaled::by_runs(weight, scales, parts)?,
    })
}

fn decode_nvfp4(
    config: &Config,
    weight: &Tensor,
    scales: &Tensor,
    parts: &mut Parts,
) -> DecodeResult<Weight> {
    let rows = scaled::unpacked_rows(weight, parts)?;
    if let Some(group_size) = positive(&config.settings["group_size"])
        && group_size != NVFP4_GROUP_LEN
    {
        return Err(undecodable(format_args!("groups of {group_size}")));
    }
    let group = Size::group(NVFP4_GROUP_LEN);
    if may_be_tiled(config, rows.matrix().in_blocks(group), scales) {
        return Err(undecodable("NVFP4 whose scales may or may not be tiled"));
    }
    let scales = parts.scales(scales, &rows.grid_shape(group), &Dtype::F8E4M3)?;
    let codes = unpack_f4(parts.stored(weight)?, rows.columns, NibbleOrder::LowFirst);
    Ok(Weight {
        dtype: "NVFP4".into(),
        shape: rows.shape(),
        values: scaled::nvfp4(codes, rows, scales, parts)?,
    })
}

/// An export for single-file runtimes tiles its scales on request, and does not record whether it did.
/// Such an export has its config in the header, and perhaps ComfyUI's key too.
fn may_be_tiled(config: &Config, grid: Size, scales: &Tensor) -> bool {
    let tiled = tiles::padded(grid);
    let has_tiled_shape = scales.shape() == [tiled.rows, tiled.columns];
    let has_plain_shape = scales.shape() == [grid.rows, grid.columns];
    config.markers.has_header || (has_tiled_shape && (config.is_in_header || !has_plain_shape))
}
