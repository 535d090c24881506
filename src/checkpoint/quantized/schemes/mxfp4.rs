//! MXFP4 experts, as gpt-oss publishes them: blocks of 32 E2M1 values with a power-of-two scale.

use super::affine::Affine;
use super::parts::{Parts, Weight, as_floats, codes};
use super::{Config, Scheme};
use crate::catalog::Dtype;
use crate::error::Result;
use crate::view;

pub(super) const SCHEME: Scheme = Scheme {
    methods: &["mxfp4"],
    anchors: &["_blocks"],
    parts: &["_scales"],
    leaf: "",
    decode,
    note: None,
};

fn decode(_: &Config, parts: &mut Parts) -> Result<Weight> {
    let (blocks, scales) = (parts.required("_blocks")?, parts.required("_scales")?);
    let (rows, groups) = parts.rows(scales)?;
    let packed = parts.typed(blocks, &[Dtype::U8], &[scales.shape(), &[16]].concat())?;
    let (columns, scales) = (
        groups * 32,
        parts.scales(scales, scales.shape(), &Dtype::F8E8M0)?,
    );
    let mut values = Affine::new(
        as_floats(codes(packed, columns, 4), &Dtype::F4),
        columns,
        (1, 32),
        scales,
    )
    .view();
    let mut shape = [rows, &[columns]].concat();
    // transformers holds each expert as [in, out].
    if shape.len() == 3 {
        values = view::transposed(values, &shape);
        shape.swap(1, 2);
    }
    Ok(Weight {
        dtype: "MXFP4".into(),
        shape,
        values,
    })
}
