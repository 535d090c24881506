//! bitsandbytes: NF4 and FP4 in blocks of the flattened weight, and 8-bit rows.

use super::affine::Affine;
use super::parts::{Parts, Weight, unknown};
use super::{Config, Scheme};
use crate::catalog::{Dtype, element_count};
use crate::checkpoint::Tensor;
use crate::error::Result;
use crate::view::{self, Packing, View};

const NF4: &str = "weight.quant_state.bitsandbytes__nf4";
const FP4: &str = "weight.quant_state.bitsandbytes__fp4";
const MAX_STATE: u64 = 1 << 16;

pub(super) const SCHEME: Scheme = Scheme {
    methods: &["bitsandbytes"],
    anchors: &[NF4, FP4, "SCB", "weight.absmax"],
    parts: &[
        "weight",
        "weight.quant_map",
        "weight.nested_absmax",
        "weight.nested_quant_map",
        "weight_format",
    ],
    leaf: "weight",
    decode,
    note: None,
};

#[derive(serde::Deserialize)]
struct State {
    shape: Vec<u64>,
    blocksize: std::num::NonZeroU64,
    nested_blocksize: Option<std::num::NonZeroU64>,
    #[serde(default)]
    nested_offset: f32,
}

fn decode(_: &Config, parts: &mut Parts) -> Result<Weight> {
    let weight = parts.required("weight")?;
    if let Some(scales) = parts.optional("SCB") {
        return eight_bit(weight, scales, parts);
    }
    let (dtype, state) = parts.optional(FP4).map_or_else(
        || parts.required(NF4).map(|state| ("NF4", state)),
        |state| Ok(("FP4", state)),
    )?;
    let len = state.descriptor.elements().min(MAX_STATE);
    let state = parts
        .typed(state, &[Dtype::U8], &[len])?
        .take(0, len as usize)?;
    let state: State = serde_json::from_slice(&state)
        .map_err(|error| parts.disagree(format_args!("bad quant_state: {error}")))?;
    let elements = element_count(&state.shape)?;
    let blocks = elements.div_ceil(state.blocksize.get());

    let absmax = parts.required("weight.absmax")?;
    let mut scales = parts.typed(
        absmax,
        &[if state.nested_blocksize.is_some() {
            Dtype::U8
        } else {
            Dtype::F32
        }],
        &[blocks],
    )?;
    if let Some(nested) = state.nested_blocksize {
        let outer = parts.required("weight.nested_absmax")?;
        let outer = parts.shaped(outer, &[blocks.div_ceil(nested.get())])?;
        let scaled = Affine::new(
            mapped(scales, "weight.nested_quant_map", 256, parts)?,
            blocks,
            (1, nested.get()),
            outer,
        )
        .view();
        scales = view::map_floats(scaled, move |scales| {
            scales
                .iter_mut()
                .for_each(|scale| *scale += state.nested_offset)
        });
    }
    // The bytes may be labelled as any dtype, for the sake of sharding.
    let row_bytes = elements.div_ceil(2);
    if weight.descriptor.bytes() != row_bytes || weight.dtype().bits().is_some_and(|bits| bits < 8)
    {
        return Err(parts.disagree(format_args!("{:?} takes {row_bytes} bytes", state.shape)));
    }
    let codes = view::unpacked(
        parts.shaped(weight, weight.shape())?,
        Packing {
            bits: 4,
            columns: elements,
            row_bytes,
            high_first: true,
        },
    );
    let values = Affine::new(
        mapped(codes, "weight.quant_map", 16, parts)?,
        elements,
        (1, state.blocksize.get()),
        scales,
    )
    .view();
    Ok(Weight {
        dtype: format!("BNB_{dtype}"),
        shape: state.shape,
        values,
    })
}

/// Codes through the table that is stored beside them.
fn mapped(codes: View, part: &str, len: usize, parts: &mut Parts) -> Result<View> {
    let table = parts.required(part)?;
    Ok(view::lookup_in(
        codes,
        parts.shaped(table, &[len as u64])?,
        len,
    ))
}

fn eight_bit(weight: &Tensor, scales: &Tensor, parts: &mut Parts) -> Result<Weight> {
    if let Some(format) = parts.optional("weight_format")
        && parts.shaped(format, &[])?.take_f32(0, 1)?.cast::<f32>() != [0.0]
    {
        return Err(unknown("8-bit weights in a GPU's tiled order"));
    }
    let (rows, columns) = parts.matrix(weight)?;
    let scales = view::map_floats(parts.shaped(scales, &[rows])?, |scales| {
        scales.iter_mut().for_each(|scale| *scale /= 127.0)
    });
    let values = Affine::new(
        parts.typed(weight, &[Dtype::I8], weight.shape())?,
        columns,
        (1, columns),
        scales,
    )
    .view();
    Ok(Weight {
        dtype: "BNB_INT8".into(),
        shape: weight.shape().to_vec(),
        values,
    })
}
