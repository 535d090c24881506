//! compressed-tensors, as llm-compressor writes it for vLLM.

use serde_json::Value;

use super::parts::{Parts, Weight, as_floats, bit_width, codes, unknown};
use super::{Config, Scheme, fp8};
use crate::catalog::Dtype;
use crate::error::Result;
use crate::text::json::is_set;
use crate::view::{self, View};

pub(super) const SCHEME: Scheme = Scheme {
    methods: &["compressed-tensors"],
    anchors: &["weight_scale", "weight_packed"],
    parts: &[
        "weight",
        "weight_zero_point",
        "weight_shape",
        "weight_g_idx",
        "weight_global_scale",
    ],
    leaf: "weight",
    decode,
    note: None,
};

/// The config group of a module: by its name, else by a pattern, else by a class, which files do not record.
fn group<'a>(config: &'a Config, module: &str) -> Result<&'a Value> {
    let groups = config.settings["config_groups"]
        .as_object()
        .into_iter()
        .flat_map(|groups| groups.values());
    let mut ranked = Vec::new();
    for group in groups.filter(|group| group["weights"].is_object()) {
        for target in group["targets"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
        {
            let rank = match target.strip_prefix("re:") {
                Some(pattern) => config.matches(pattern, module)?.then_some(1),
                None if target == module => Some(0),
                None if !target.starts_with(|c: char| c.is_ascii_uppercase()) => None,
                None => Some(
                    if target.contains("Embedding") == module.contains("embed") {
                        2
                    } else {
                        3
                    },
                ),
            };
            ranked.extend(rank.map(|rank| (rank, group)));
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    let &(best, group) = ranked
        .first()
        .ok_or_else(|| unknown("a module that no config group targets"))?;
    match ranked
        .iter()
        .any(|&(rank, other)| rank == best && other["weights"] != group["weights"])
    {
        true => Err(unknown("a module that several config groups may target")),
        false => Ok(group),
    }
}

/// A weight's codes as numbers, before they are scaled.
struct Codes {
    dtype: String,
    shape: Vec<u64>,
    values: View,
    /// The bits of packed integers, which are stored plus half their range.
    packed: Option<u64>,
}

fn stored_codes(format: &str, weights: &Value, parts: &mut Parts) -> Result<Codes> {
    let bits = bit_width(&weights["num_bits"], &[1, 2, 3, 4, 5, 6, 7, 8])?;
    if let Some(kind) = weights["type"]
        .as_str()
        .filter(|&kind| kind != "int" && (kind != "float" || format == "pack-quantized"))
    {
        return Err(unknown(format_args!("{format} weights of type {kind}")));
    }
    match format {
        "float-quantized" | "int-quantized" | "naive-quantized" | "mxfp8-quantized" => {
            let weight = parts.required("weight")?;
            let dtype = match weight.dtype() {
                Dtype::I8 => format!("INT{bits}"),
                Dtype::F8E4M3 if format.starts_with("mx") => "MXFP8".into(),
                Dtype::F8E4M3 | Dtype::F8E5M2 => "FP8".into(),
                other => return Err(unknown(format_args!("{format} weights stored as {other}"))),
            };
            Ok(Codes {
                dtype,
                shape: weight.shape().to_vec(),
                values: parts.shaped(weight, weight.shape())?,
                packed: None,
            })
        }
        "pack-quantized" => {
            let (packed, stated) = (
                parts.required("weight_packed")?,
                parts.required("weight_shape")?,
            );
            let stated = parts
                .typed(
                    stated,
                    &[Dtype::I64, Dtype::I32],
                    &[packed.shape().len() as u64],
                )?
                .take_f64(0, packed.shape().len())?;
            let shape: Vec<u64> = stated.cast::<f64>().iter().map(|&len| len as u64).collect();
            let (&columns, rows) = shape
                .split_last()
                .filter(|(columns, _)| **columns < 1 << 48)
                .ok_or_else(|| parts.disagree("weight_shape is no shape"))?;
            let values = codes(parts.words(packed, rows, columns, bits)?, columns, bits);
            Ok(Codes {
                dtype: format!("INT{bits}"),
                shape,
                values,
                packed: Some(bits),
            })
        }
        "nvfp4-pack-quantized" | "mxfp4-pack-quantized" => {
            let packed = parts.required("weight_packed")?;
            let (rows, bytes) = parts.rows(packed)?;
            let values = as_floats(
                codes(
                    parts.typed(packed, &[Dtype::U8], packed.shape())?,
                    2 * bytes,
                    4,
                ),
                &Dtype::F4,
            );
            Ok(Codes {
                dtype: format[..5].to_uppercase(),
                shape: [rows, &[2 * bytes]].concat(),
                values,
                packed: None,
            })
        }
        _ => Err(unknown(format_args!("the format \"{format}\""))),
    }
}

fn decode(config: &Config, parts: &mut Parts) -> Result<Weight> {
    if is_set(&config.settings["transform_config"]) {
        return Err(unknown("weights that were rotated by a transform_config"));
    }
    let group = group(config, parts.module())?;
    let (weights, format) = (
        &group["weights"],
        group["format"]
            .as_str()
            .or(config.settings["format"].as_str())
            .unwrap_or_default(),
    );
    let Codes {
        dtype,
        shape,
        values,
        packed,
    } = stored_codes(format, weights, parts)?;
    let Some((&columns, outer)) = shape.split_last() else {
        return Err(parts.disagree("a weight is no scalar"));
    };
    let (stack, rows) = outer
        .split_last()
        .map_or((outer, 1), |(&rows, stack)| (stack, rows));

    let group_size = weights["group_size"].as_u64().filter(|&size| size > 0);
    let implied = if group_size.is_some() {
        "group"
    } else if weights["group_size"] == -1 {
        "channel"
    } else {
        "tensor"
    };
    let strategy = weights["strategy"].as_str().unwrap_or(implied);
    let block = match (strategy, group_size) {
        ("tensor", _) => (rows, columns),
        ("channel", _) => (1, columns),
        ("group" | "tensor_group", Some(size)) => (1, size),
        ("block", _) => fp8::block_size(&weights["block_structure"])?,
        _ => return Err(unknown(format_args!("the strategy \"{strategy}\""))),
    };
    let (down, across) = (
        rows.div_ceil(block.0.max(1)),
        columns.div_ceil(block.1.max(1)),
    );
    let grid = [stack, &[down, across]].concat();
    let scales = parts.required("weight_scale")?;
    let mut affine = fp8::blocks(
        values,
        &shape,
        block,
        parts.scales(scales, &grid, &Dtype::F8E8M0)?,
    )?;

    let zeros = if weights["symmetric"] == false {
        Some(parts.required("weight_zero_point")?)
    } else {
        parts.optional("weight_zero_point")
    };
    affine.offset = packed.map_or(0.0, |bits| (1 << (bits - 1)) as f32);
    affine.zeros = match (zeros, packed) {
        // Packed zero points run down the rows, and carry the codes' offset.
        (Some(zeros), Some(bits)) if *zeros.dtype() == Dtype::I32 => {
            let words = [(down * bits).div_ceil(32), across];
            affine.offset = 0.0;
            Some(view::transposed(
                codes(
                    view::transposed(parts.shaped(zeros, &words)?, &words),
                    down,
                    bits,
                ),
                &[across, down],
            ))
        }
        (zeros, _) => zeros.map(|zeros| parts.shaped(zeros, &grid)).transpose()?,
    };
    if !stack.is_empty() && zeros.is_some_and(|zeros| *zeros.dtype() == Dtype::I32) {
        return Err(unknown("packed zero points of stacked matrices"));
    }
    let reordered = matches!(weights["actorder"].as_str(), Some("group" | "dynamic"));
    if let Some(order) = if reordered {
        Some(parts.required("weight_g_idx")?)
    } else {
        parts.optional("weight_g_idx")
    } {
        affine.order = Some((
            parts.typed(order, &[Dtype::I32], &[columns])?,
            order.name().to_owned(),
        ));
    }
    if dtype == "NVFP4" {
        affine.divisor = Some(
            parts
                .required("weight_global_scale")
                .and_then(|global| parts.shaped(global, &[]))?,
        );
    }
    Ok(Weight {
        dtype,
        shape,
        values: affine.view(),
    })
}
