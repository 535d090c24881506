//! compressed-tensors, as llm-compressor writes it for vLLM.
//!
//! The `format` says how the codes `q` are stored:
//!
//! | format                                        | part            | dtype     | shape                     |
//! |-----------------------------------------------|-----------------|-----------|---------------------------|
//! | `float-`, `int-`, `naive-`, `mxfp8-quantized` | `weight`        | I8 or FP8 | `[out, in]`               |
//! | `pack-quantized`                              | `weight_packed` | I32       | `[out, ⌈in · bits / 32⌉]` |
//! | `nvfp4-`, `mxfp4-pack-quantized`              | `weight_packed` | U8, E2M1  | `[out, in / 2]`           |
//!
//! `pack-quantized` stores `q + 2^(bits − 1)`, and the weight's shape in `weight_shape`.
//!
//! The `strategy` says which codes form a block: the whole tensor, a row, a group or a rectangle.
//! `weight_scale` has a value for each block `b`, and so has `weight_zero_point` unless the scheme is
//! symmetric:
//!
//! ```text
//! w[o, i] = (q[o, i] − weight_zero_point[b]) · weight_scale[b]
//! ```
//!
//! A U8 scale stands for `2^(byte − 127)`. NVFP4 divides every scale by `weight_global_scale`. Where
//! there is a `weight_g_idx`, it gives the group of each column.

use serde_json::Value;

use super::targets::config_group_of;
use super::{Scheme, Weight, always};
use crate::catalog::Dtype;
use crate::checkpoint::Tensor;
use crate::checkpoint::quantized::affine::Affine;
use crate::checkpoint::quantized::codes::{WORD_BITS, unpack, unpack_f4};
use crate::checkpoint::quantized::config::{Config, bit_width, positive};
use crate::checkpoint::quantized::decode_error::{DecodeResult, undecodable};
use crate::checkpoint::quantized::parts::Parts;
use crate::checkpoint::quantized::scaled::fp8_name;
use crate::checkpoint::quantized::shape::{Rows, Size};
use crate::view::{self, NibbleOrder, View};

pub(super) const SCHEME: Scheme = Scheme {
    methods: &["compressed-tensors"],
    anchors: &["weight_scale", "weight_packed"],
    other_parts: &[
        "weight",
        "weight_zero_point",
        "weight_shape",
        "weight_g_idx",
        "weight_global_scale",
    ],
    weight_ending: "weight",
    applies: always,
    decode,
    note: None,
};

const WIDTHS: [u64; 8] = [1, 2, 3, 4, 5, 6, 7, 8];
/// Bounds the row that `weight_shape` may state, so that its length in bits cannot overflow.
const COLUMN_LIMIT: u64 = 1 << 48;

const PACKED_FORMAT: &str = "pack-quantized";
const NVFP4_FORMAT: &str = "nvfp4-pack-quantized";

fn decode(config: &Config, parts: &mut Parts) -> DecodeResult<Weight> {
    if config.is_set("transform_config") {
        return Err(undecodable(
            "weights that were rotated by a transform_config",
        ));
    }
    let settings = Settings::of(config, parts.module())?;
    let codes = Codes::read(&settings, parts)?;
    let rows = parts.rows(&codes.shape)?;
    let block = settings.block_size(rows.matrix())?;
    let grid_shape = rows.grid_shape(block);

    let scales = parts.claim_required("weight_scale")?;
    let scales = parts.scales(scales, &grid_shape, &Dtype::F8E8M0)?;
    rows.check_stack_of_whole_blocks(block)?;
    let mut affine = Affine::new(codes.values, rows.columns, block, scales);
    affine.code_offset = settings.code_offset();

    if let Some(zeros) = settings.zero_point_part(parts)? {
        if settings.format == PACKED_FORMAT && is_packed(zeros) {
            let grid = rows.matrix().in_blocks(block);
            affine.zeros = Some(unpack_zero_points(zeros, grid, settings.bits, parts)?);
            // Packed zero points carry the codes' offset.
            affine.code_offset = 0.0;
        } else {
            affine.zeros = Some(parts.shaped(zeros, &grid_shape)?);
        }
        if is_packed(zeros) && !rows.stack().is_empty() {
            return Err(undecodable("packed zero points of stacked matrices"));
        }
    }
    if let Some(g_idx) = settings.group_index_part(parts)? {
        affine.group_index = Some(parts.group_index(g_idx, rows.columns)?);
    }
    if settings.format == NVFP4_FORMAT {
        let global_scale = parts.claim_required("weight_global_scale")?;
        affine.scale_divisor = Some(parts.shaped(global_scale, &[])?);
    }
    Ok(Weight {
        dtype: codes.dtype,
        shape: codes.shape,
        values: affine.into_view(),
    })
}

/// Packed zero points are words, where plain ones have the dtype of a code.
fn is_packed(zeros: &Tensor) -> bool {
    *zeros.dtype() == Dtype::I32
}

/// A grid of zero points, from words that pack them down the rows.
fn unpack_zero_points(part: &Tensor, grid: Size, bits: u64, parts: &Parts) -> DecodeResult<View> {
    let words_shape = [(grid.rows * bits).div_ceil(WORD_BITS), grid.columns];
    let words = parts.typed(part, &[Dtype::I32], &words_shape)?;
    let words_by_column = view::transposed(words, &words_shape);
    let zeros_by_column = unpack(words_by_column, grid.rows, bits);
    Ok(view::transposed(
        zeros_by_column,
        &[grid.columns, grid.rows],
    ))
}

/// How one module is quantized.
struct Settings<'a> {
    format: &'a str,
    bits: u64,
    /// The `weights` of the module's config group.
    weights: &'a Value,
}

impl<'a> Settings<'a> {
    fn of(config: &'a Config, module: &str) -> DecodeResult<Self> {
        let config_group = config_group_of(config, module)?;
        let model_format = config.settings["format"].as_str().unwrap_or_default();
        let format = config_group["format"].as_str().unwrap_or(model_format);
        let weights = &config_group["weights"];
        let bits = bit_width(&weights["num_bits"], &WIDTHS)?;
        match weights["type"].as_str() {
            None | Some("int") => {}
            Some("float") if format != PACKED_FORMAT => {}
            Some(kind) => return Err(undecodable(format_args!("{format} weights of type {kind}"))),
        }
        Ok(Self {
            format,
            bits,
            weights,
        })
    }

    /// The block that the `strategy` gives. Without one, the `group_size` implies it.
    fn block_size(&self, matrix: Size) -> DecodeResult<Size> {
        let group_size = positive(&self.weights["group_size"]);
        let strategy = match self.weights["strategy"].as_str() {
            Some(strategy) => strategy,
            None if group_size.is_some() => "group",
            None if self.weights["group_size"] == -1 => "channel",
            None => "tensor",
        };
        match (strategy, group_size) {
            ("tensor", _) => Ok(matrix),
            ("channel", _) => Ok(Size::group(matrix.columns)),
            ("group" | "tensor_group", Some(group_size)) => Ok(Size::group(group_size)),
            ("block", _) => Size::from_setting(&self.weights["block_structure"]),
            _ => Err(undecodable(format_args!("the strategy \"{strategy}\""))),
        }
    }

    /// Packed integers are stored plus half their range.
    fn code_offset(&self) -> f32 {
        if self.format == PACKED_FORMAT {
            (1 << (self.bits - 1)) as f32
        } else {
            0.0
        }
    }

    /// An asymmetric scheme must have zero points, and any other may.
    fn zero_point_part<'p>(&self, parts: &mut Parts<'p>) -> DecodeResult<Option<&'p Tensor>> {
        if self.weights["symmetric"] == false {
            return Ok(Some(parts.claim_required("weight_zero_point")?));
        }
        Ok(parts.claim("weight_zero_point"))
    }

    /// A scheme that groups columns by their activations must name the groups, and any other may.
    fn group_index_part<'p>(&self, parts: &mut Parts<'p>) -> DecodeResult<Option<&'p Tensor>> {
        if matches!(self.weights["actorder"].as_str(), Some("group" | "dynamic")) {
            return Ok(Some(parts.claim_required("weight_g_idx")?));
        }
        Ok(parts.claim("weight_g_idx"))
    }
}

/// A weight's codes as numbers, before they are scaled.
struct Codes {
    /// The name that reports give the weight's dtype.
    dtype: String,
    shape: Vec<u64>,
    values: View,
}

impl Codes {
    fn read(settings: &Settings, parts: &mut Parts) -> DecodeResult<Self> {
        match settings.format {
            "float-quantized" | "int-quantized" | "naive-quantized" | "mxfp8-quantized" => {
                Self::one_to_a_byte(settings, parts)
            }
            PACKED_FORMAT => Self::packed_integers(settings.bits, parts),
            NVFP4_FORMAT => Self::packed_floats("NVFP4", parts),
            "mxfp4-pack-quantized" => Self::packed_floats("MXFP4", parts),
            format => Err(undecodable(format_args!("the format \"{format}\""))),
        }
    }

    fn one_to_a_byte(settings: &Settings, parts: &mut Parts) -> DecodeResult<Self> {
        let format = settings.format;
        let weight = parts.claim_required("weight")?;
        let dtype = match weight.dtype() {
            Dtype::I8 => format!("INT{}", settings.bits),
            Dtype::F8E4M3 if format == "mxfp8-quantized" => "MXFP8".into(),
            Dtype::F8E4M3 | Dtype::F8E5M2 => fp8_name("FP8", weight.dtype()),
            other => {
                return Err(undecodable(format_args!(
                    "{format} weights stored as {other}"
                )));
            }
        };
        Ok(Self {
            dtype,
            shape: weight.shape().to_vec(),
            values: parts.values(weight)?,
        })
    }

    fn packed_integers(bits: u64, parts: &mut Parts) -> DecodeResult<Self> {
        let packed = parts.claim_required("weight_packed")?;
        let shape = read_weight_shape(packed.shape().len(), parts)?;
        let Some(rows) = Rows::of(&shape).filter(|rows| rows.columns < COLUMN_LIMIT) else {
            return Err(parts.disagree("weight_shape is no shape"));
        };
        let words = parts.words(packed, rows, bits)?;
        Ok(Self {
            dtype: format!("INT{bits}"),
            shape: rows.shape(),
            values: unpack(words, rows.columns, bits),
        })
    }

    fn packed_floats(dtype: &str, parts: &mut Parts) -> DecodeResult<Self> {
        let packed = parts.claim_required("weight_packed")?;
        let byte_rows = parts.rows(packed.shape())?;
        let rows = byte_rows.with_columns(2 * byte_rows.columns);
        let bytes = parts.typed(packed, &[Dtype::U8], packed.shape())?;
        Ok(Self {
            dtype: dtype.into(),
            shape: rows.shape(),
            values: unpack_f4(bytes, rows.columns, NibbleOrder::LowFirst),
        })
    }
}

/// The shape that the part `weight_shape` states, which must have `rank` axes.
fn read_weight_shape(rank: usize, parts: &mut Parts) -> DecodeResult<Vec<u64>> {
    let part = parts.claim_required("weight_shape")?;
    let values = parts.typed(part, &[Dtype::I64, Dtype::I32], &[rank as u64])?;
    let lens = values.take_f64(0, rank)?;
    Ok(lens.cast::<f64>().iter().map(|&len| len as u64).collect())
}
