//! The layouts that several schemes share: a scale for a tensor or for each row, and NVFP4.

use super::affine::Affine;
use super::decode_error::{DecodeResult, undecodable};
use super::parts::Parts;
use super::shape::{Rows, Size};
use crate::catalog::Dtype;
use crate::checkpoint::Tensor;
use crate::view::View;

/// The codes to one scale in NVFP4.
pub(super) const NVFP4_GROUP_LEN: u64 = 16;
/// The codes to one scale in MXFP8.
pub(super) const MX_GROUP_LEN: u64 = 32;

/// Whether this is one of the 8-bit floats that weights are stored in.
pub(super) fn is_fp8(dtype: &Dtype) -> bool {
    use Dtype::*;
    matches!(dtype, F8E4M3 | F8E5M2 | F8E4M3Fnuz | F8E5M2Fnuz)
}

/// The name that reports give scaled 8-bit floats: `family` for the usual E4M3, else as `FP8_E5M2`.
pub(super) fn fp8_name(family: &str, codes: &Dtype) -> String {
    match codes {
        Dtype::F8E4M3 => family.to_owned(),
        other => format!("{family}_{}", other.name().trim_start_matches("F8_")),
    }
}

/// Whether `scales` has one value for all of `weight`, or one for each of its rows or matrices.
pub(super) fn covers_runs(weight: &Tensor, scales: &Tensor) -> bool {
    let weight_shape = weight.shape();
    let scale_shape = scales.shape();
    let Some(last_long_axis) = scale_shape.iter().rposition(|&len| len != 1) else {
        return true;
    };
    let leading = &scale_shape[..=last_long_axis];
    let is_vector_of_rows = weight_shape.len() == 2 && scale_shape.len() == 1;
    let has_same_rank = scale_shape.len() == weight_shape.len();
    (is_vector_of_rows || has_same_rank)
        && leading.len() < weight_shape.len()
        && weight_shape.starts_with(leading)
}

/// `weight` times float scales, each of which covers a run of it: see [`covers_runs`].
pub(super) fn by_runs(weight: &Tensor, scales: &Tensor, parts: &Parts) -> DecodeResult<View> {
    if scales.dtype().is_integer() || !covers_runs(weight, scales) {
        return Err(undecodable(format_args!(
            "scales of {} {:?}",
            scales.dtype(),
            scales.shape()
        )));
    }
    let run_len = weight.descriptor.elements() / scales.descriptor.elements().max(1);
    let codes = parts.values(weight)?;
    let scales = parts.values(scales)?;
    Ok(Affine::new(codes, run_len, Size::group(run_len), scales).into_view())
}

/// The shape of the weight whose 4-bit codes `packed` holds, two to a byte.
pub(super) fn unpacked_rows<'a>(packed: &'a Tensor, parts: &mut Parts) -> DecodeResult<Rows<'a>> {
    if *packed.dtype() != Dtype::U8 {
        let dtype = packed.dtype();
        return Err(undecodable(format_args!("NVFP4 weights stored as {dtype}")));
    }
    let bytes = parts.rows(packed.shape())?;
    let rows = bytes.with_columns(2 * bytes.columns);
    parts.state_shape(rows.shape());
    Ok(rows)
}

/// NVFP4's `codes · (group_scales · weight_scale_2)`. The group scales are in row-major order.
pub(super) fn nvfp4(
    codes: View,
    rows: Rows,
    group_scales: View,
    parts: &mut Parts,
) -> DecodeResult<View> {
    let global_scale = parts.claim_required("weight_scale_2")?;
    if global_scale.descriptor.elements() != 1 || global_scale.dtype().is_integer() {
        return Err(undecodable("a weight_scale_2 that is not one float"));
    }
    let groups = rows.columns.div_ceil(NVFP4_GROUP_LEN);
    let whole_grid = Size {
        rows: rows.leading.iter().product(),
        columns: groups,
    };
    let scales = Affine::new(
        group_scales,
        groups,
        whole_grid,
        parts.values(global_scale)?,
    );
    let group = Size::group(NVFP4_GROUP_LEN);
    Ok(Affine::new(codes, rows.columns, group, scales.into_view()).into_view())
}
