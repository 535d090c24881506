//! ComfyUI's single files, which say themselves how each layer is quantized.
//!
//! A layer's settings are JSON: in the header, or else in its U8 part `comfy_quant`. By their `format`:
//!
//! | format                         | `weight`             | `weight_scale`                |
//! |--------------------------------|----------------------|-------------------------------|
//! | `float8_e4m3fn`, `float8_e5m2` | FP8 `[out, in]`      | one float, or one to a row    |
//! | `int8_tensorwise`              | I8 `[out, in]`       | one float, or one to a row    |
//! | `mxfp8`                        | E4M3 `[out, in]`     | E8M0, one to 32 codes, tiled  |
//! | `nvfp4`                        | E2M1 `[out, in / 2]` | E4M3, one to 16 codes, tiled  |
//!
//! The weight is its codes times their scales, and in NVFP4 times `weight_scale_2` too. There each byte
//! holds its first code in the *high* half. Tiled scales may be stored as U8.
//!
//! In older files a layer has no settings, and its one scale is `scale_weight`.

use serde_json::Value;

use super::{Scheme, Weight};
use crate::catalog::Dtype;
use crate::checkpoint::Tensor;
use crate::checkpoint::quantized::affine::Affine;
use crate::checkpoint::quantized::codes::unpack_f4;
use crate::checkpoint::quantized::config::Config;
use crate::checkpoint::quantized::decode_error::{DecodeResult, undecodable};
use crate::checkpoint::quantized::parts::Parts;
use crate::checkpoint::quantized::scaled::{self, MX_GROUP_LEN, NVFP4_GROUP_LEN};
use crate::checkpoint::quantized::shape::Size;
use crate::checkpoint::quantized::{siblings, tiles, undecoded};
use crate::text::json::is_set;
use crate::view::{NibbleOrder, View};

/// ComfyUI's files name no method, so this name is ours.
pub(crate) const METHOD: &str = "comfyui";

pub(super) const SCHEME: Scheme = Scheme {
    methods: &[METHOD],
    anchors: &[SETTINGS, "weight"],
    other_parts: &["weight_scale", "weight_scale_2"],
    weight_ending: "weight",
    applies,
    decode,
    note: None,
};

pub(super) const OLD_SCHEME: Scheme = Scheme {
    anchors: &["scale_weight"],
    other_parts: &["weight"],
    applies: |config, parts| config.markers.marks(parts.module()) && parts.get("weight").is_some(),
    decode: decode_old,
    ..SCHEME
};

/// The ending of the part that holds a layer's settings.
pub(crate) const SETTINGS: &str = "comfy_quant";
/// The settings that leave the meaning of the codes alone. Any other that is in use may change it.
const HARMLESS_SETTINGS: [&str; 7] = [
    "convrot_groupsize",
    "format",
    "full_precision_matrix_mult",
    "orig_dtype",
    "orig_shape",
    "params",
    "per_row",
];

fn applies(config: &Config, parts: &Parts) -> bool {
    let Some(weight) = parts.get("weight") else {
        return false;
    };
    if parts.get(SETTINGS).is_some() {
        return true;
    }
    // ModelOpt writes the same header, and means its own layouts by it.
    if config.is_modelopt() {
        return false;
    }
    // A file that was turned back into floats may have kept its header.
    let is_quantized = siblings::is_narrow(weight) || parts.get("weight_scale").is_some();
    is_quantized && config.markers.layer(parts.module()).is_some()
}

fn decode(config: &Config, parts: &mut Parts) -> DecodeResult<Weight> {
    let weight = parts.claim_required("weight")?;
    let settings = layer_settings(config, parts)?;
    check_options(&settings)?;
    check_options(&settings["params"])?;
    let Some(format) = settings["format"].as_str() else {
        return Err(undecodable("a layer without one format"));
    };
    match (format, weight.dtype()) {
        ("float8_e4m3fn", Dtype::F8E4M3) | ("float8_e5m2", Dtype::F8E5M2) => {
            decode_bytes(&scaled::fp8_name("FP8", weight.dtype()), weight, parts)
        }
        ("int8_tensorwise", Dtype::I8) => decode_bytes("INT8", weight, parts),
        ("mxfp8", Dtype::F8E4M3) => decode_mxfp8(weight, parts),
        ("nvfp4", _) => decode_nvfp4(config, weight, parts),
        (_, dtype) => Err(undecodable(format_args!(
            "the format \"{format}\" in {dtype}"
        ))),
    }
}

/// The header's settings take the place of the part's.
fn layer_settings(config: &Config, parts: &mut Parts) -> DecodeResult<Value> {
    let part = parts.claim(SETTINGS);
    match (config.markers.layer(parts.module()), part) {
        (Some(settings), _) => Ok(settings.clone()),
        (None, Some(part)) => parts.json(part, SETTINGS),
        (None, None) => Ok(Value::Null),
    }
}

fn check_options(settings: &Value) -> DecodeResult<()> {
    for (option, value) in settings.as_object().into_iter().flatten() {
        if is_set(value) && !HARMLESS_SETTINGS.contains(&option.as_str()) {
            return Err(undecodable(format_args!("the option {option}")));
        }
    }
    Ok(())
}

fn decode_bytes(dtype: &str, weight: &Tensor, parts: &mut Parts) -> DecodeResult<Weight> {
    let Some(scales) = parts.claim("weight_scale") else {
        return Err(undecodable("a weight without its scales"));
    };
    Ok(Weight {
        dtype: dtype.into(),
        shape: weight.shape().to_vec(),
        values: scaled::by_runs(weight, scales, parts)?,
    })
}

fn decode_mxfp8(weight: &Tensor, parts: &mut Parts) -> DecodeResult<Weight> {
    let matrix = parts.matrix(weight)?;
    let group = Size::group(MX_GROUP_LEN);
    let scales = tiled_scales(matrix.in_blocks(group), &Dtype::F8E8M0, parts)?;
    let codes = parts.values(weight)?;
    Ok(Weight {
        dtype: "MXFP8".into(),
        shape: weight.shape().to_vec(),
        values: Affine::new(codes, matrix.columns, group, scales).into_view(),
    })
}

fn decode_nvfp4(config: &Config, weight: &Tensor, parts: &mut Parts) -> DecodeResult<Weight> {
    // Tiles are those of one matrix, so this refuses a stack.
    parts.matrix(weight)?;
    let rows = scaled::unpacked_rows(weight, parts)?;
    if config.is_modelopt() {
        return Err(undecodable("NVFP4 that is marked as ModelOpt's too"));
    }
    let grid = rows.matrix().in_blocks(Size::group(NVFP4_GROUP_LEN));
    let scales = tiled_scales(grid, &Dtype::F8E4M3, parts)?;
    let codes = unpack_f4(parts.stored(weight)?, rows.columns, NibbleOrder::HighFirst);
    Ok(Weight {
        dtype: "NVFP4".into(),
        shape: rows.shape(),
        values: scaled::nvfp4(codes, rows, scales, parts)?,
    })
}

/// The scales of a grid, in row-major order. Bytes are read as `byte_dtype`.
fn tiled_scales(grid: Size, byte_dtype: &Dtype, parts: &mut Parts) -> DecodeResult<View> {
    let part = parts.claim_required("weight_scale")?;
    let stored = tiles::padded(grid);
    // Tiles have no rows or columns to speak of, so writers also store them flat.
    let tiled = match part.shape() {
        [_] => parts.scales(part, &[stored.rows * stored.columns], byte_dtype)?,
        _ => parts.scales(part, &[stored.rows, stored.columns], byte_dtype)?,
    };
    Ok(tiles::untiled(tiled, grid))
}

fn decode_old(_: &Config, parts: &mut Parts) -> DecodeResult<Weight> {
    let weight = parts.claim_required("weight")?;
    let scale = parts.claim_required("scale_weight")?;
    // A layer that was left in a wider float is scaled all the same.
    let dtype = match weight.dtype() {
        dtype if scaled::is_fp8(dtype) => scaled::fp8_name("FP8", dtype),
        Dtype::F16 | Dtype::BF16 | Dtype::F32 => undecoded::scaled_dtype(weight),
        dtype => return Err(undecodable(format_args!("weights stored as {dtype}"))),
    };
    Ok(Weight {
        dtype,
        shape: weight.shape().to_vec(),
        values: scaled::by_runs(weight, scale, parts)?,
    })
}
