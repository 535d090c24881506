//! FP8 with a scale for each block of a matrix, as DeepSeek and Qwen publish it.

use super::affine::Affine;
use super::parts::{Parts, Weight, unknown};
use super::{Config, Scheme};
use crate::catalog::Dtype;
use crate::error::Result;
use crate::view::View;

pub(super) const SCHEME: Scheme = Scheme {
    methods: &["fp8", "fbgemm-fp8"],
    anchors: &["weight_scale_inv", "weight_scale"],
    parts: &["weight"],
    leaf: "weight",
    decode: |config, parts| decode("weight", config, parts),
    note: None,
};

/// Stacked experts are parameters of their own, such as `experts.gate_up_proj`, with no `.weight`.
pub(super) const EXPERTS: Scheme = Scheme {
    anchors: &["_proj_scale_inv"],
    parts: &["_proj"],
    leaf: "_proj",
    decode: |config, parts| decode("_proj", config, parts),
    ..SCHEME
};

fn decode(leaf: &str, config: &Config, parts: &mut Parts) -> Result<Weight> {
    // Despite its name, `weight_scale_inv` multiplies.
    let (weight, blocked) = (
        parts.required(leaf)?,
        parts.optional(&format!("{leaf}_scale_inv")),
    );
    let scales = blocked.map_or_else(|| parts.required("weight_scale"), Ok)?;
    if weight.dtype().bits() != Some(8) || weight.dtype().is_integer() {
        return Err(unknown(format_args!(
            "weights stored as {}",
            weight.dtype()
        )));
    }
    let (outer, columns) = parts.rows(weight)?;
    let (stack, rows) = outer
        .split_last()
        .map_or((outer, 1), |(&rows, stack)| (stack, rows));
    let block = match &config.settings["weight_block_size"] {
        serde_json::Value::Null if scales.descriptor.elements() == 1 => (rows, columns),
        serde_json::Value::Null if blocked.is_none() => (1, columns),
        serde_json::Value::Null => (128, 128),
        size => block_size(size)?,
    };
    let grid = [
        stack,
        &[
            rows.div_ceil(block.0.max(1)),
            columns.div_ceil(block.1.max(1)),
        ],
    ]
    .concat();
    let scales = parts.scales(scales, &grid, &Dtype::F8E8M0)?;
    let values = blocks(
        parts.shaped(weight, weight.shape())?,
        weight.shape(),
        block,
        scales,
    )?
    .view();
    Ok(Weight {
        dtype: "FP8".into(),
        shape: weight.shape().to_vec(),
        values,
    })
}

pub(super) fn block_size(size: &serde_json::Value) -> Result<(u64, u64)> {
    let side = |axis: usize| size[axis].as_u64().filter(|&len| len > 0);
    side(0)
        .zip(side(1))
        .ok_or_else(|| unknown(format_args!("blocks of {size}")))
}

/// Blocks over a matrix, or over each of a stack of them.
pub(super) fn blocks(
    codes: View,
    shape: &[u64],
    block: (u64, u64),
    scales: View,
) -> Result<Affine> {
    match shape {
        [_, .., rows, _] if !rows.is_multiple_of(block.0.max(1)) => {
            Err(unknown("stacked matrices that end in partial blocks"))
        }
        _ => Ok(Affine::new(
            codes,
            shape.last().copied().unwrap_or(1),
            block,
            scales,
        )),
    }
}
