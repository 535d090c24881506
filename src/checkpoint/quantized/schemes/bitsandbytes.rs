//! bitsandbytes: NF4 and FP4 in blocks of the flattened weight, and 8-bit rows.
//!
//! A 4-bit weight of `n` elements has these parts. Each byte holds its first code in the *high* half.
//!
//! | part                                    | dtype | shape                              |
//! |-----------------------------------------|-------|------------------------------------|
//! | `weight`                                | any   | `⌈n / 2⌉` bytes                    |
//! | `weight.quant_map`                      | float | `[16]`                             |
//! | `weight.absmax`                         | F32   | `[⌈n / blocksize⌉]`                |
//! | `weight.quant_state.bitsandbytes__nf4`  | U8    | JSON, with the shape and blocksize |
//!
//! ```text
//! w[k] = quant_map[weight[k]] · absmax[k / blocksize]
//! ```
//!
//! FP4 differs only in its table, and in the ending `__fp4`. With double quantization `absmax` holds
//! U8 codes, and two more parts decode those:
//!
//! ```text
//! scale[b] = nested_quant_map[absmax[b]] · nested_absmax[b / nested_blocksize] + nested_offset
//! ```
//!
//! An 8-bit weight is an I8 `weight` of `[out, in]`, with `SCB` of `[out]`:
//!
//! ```text
//! w[o, i] = weight[o, i] · SCB[o] / 127
//! ```

use std::num::NonZeroU64;

use serde::Deserialize;

use super::{Scheme, Weight, always};
use crate::catalog::{Dtype, element_count};
use crate::checkpoint::Tensor;
use crate::checkpoint::quantized::affine::Affine;
use crate::checkpoint::quantized::config::Config;
use crate::checkpoint::quantized::decode_error::{DecodeResult, undecodable};
use crate::checkpoint::quantized::parts::Parts;
use crate::checkpoint::quantized::shape::Size;
use crate::view::{self, NibbleOrder, Packing, View};

pub(crate) const METHOD: &str = "bitsandbytes";

pub(crate) const SCHEME: Scheme = Scheme {
    methods: &[METHOD],
    anchors: &[NF4_STATE, FP4_STATE, "SCB", "weight.absmax"],
    other_parts: &[
        "weight",
        "weight.quant_map",
        "weight.nested_absmax",
        "weight.nested_quant_map",
        "weight_format",
    ],
    weight_ending: "weight",
    applies: always,
    decode,
    note: None,
};

const NF4_STATE: &str = "weight.quant_state.bitsandbytes__nf4";
const FP4_STATE: &str = "weight.quant_state.bitsandbytes__fp4";
/// The entries of a table of 4-bit codes, and of one of 8-bit codes.
const QUANT_MAP_LEN: usize = 1 << 4;
const NESTED_QUANT_MAP_LEN: usize = 1 << 8;
/// The `weight_format` of a weight that is stored row by row.
const ROW_MAJOR_FORMAT: f32 = 0.0;

/// The JSON of a `quant_state` part. serde's errors quote this type's name.
#[derive(Deserialize)]
struct State {
    shape: Vec<u64>,
    blocksize: NonZeroU64,
    /// Given with double quantization.
    nested_blocksize: Option<NonZeroU64>,
    #[serde(default)]
    nested_offset: f32,
}

fn decode(_: &Config, parts: &mut Parts) -> DecodeResult<Weight> {
    let weight = parts.claim_required("weight")?;
    if let Some(row_maxima) = parts.claim("SCB") {
        return decode_8_bit(weight, row_maxima, parts);
    }
    if let Some(state) = parts.claim(FP4_STATE) {
        return decode_4_bit("BNB_FP4", weight, state, parts);
    }
    let state = parts.claim_required(NF4_STATE)?;
    decode_4_bit("BNB_NF4", weight, state, parts)
}

fn decode_4_bit(
    dtype: &str,
    weight: &Tensor,
    state: &Tensor,
    parts: &mut Parts,
) -> DecodeResult<Weight> {
    let state: State = parts.json(state, "quant_state")?;
    let elements = element_count(&state.shape)?;
    let blocksize = state.blocksize.get();
    let scales = block_scales(&state, elements.div_ceil(blocksize), parts)?;

    // The bytes may be labelled as any dtype, for the sake of sharding.
    let bytes = elements.div_ceil(2);
    let is_under_a_byte = weight.dtype().bits().is_some_and(|bits| bits < 8);
    if weight.descriptor.bytes() != bytes || is_under_a_byte {
        return Err(parts.disagree(format_args!("{:?} takes {bytes} bytes", state.shape)));
    }
    // The flattened weight is one row.
    let packing = Packing {
        bits: 4,
        columns: elements,
        row_bytes: bytes,
        nibble_order: NibbleOrder::HighFirst,
    };
    let codes = view::unpacked(parts.stored(weight)?, packing);
    let codes = look_up(codes, "weight.quant_map", QUANT_MAP_LEN, parts)?;
    Ok(Weight {
        dtype: dtype.into(),
        shape: state.shape,
        values: Affine::new(codes, elements, Size::group(blocksize), scales).into_view(),
    })
}

/// The scale of each block: `absmax` itself, or what it stands for under double quantization.
fn block_scales(state: &State, blocks: u64, parts: &mut Parts) -> DecodeResult<View> {
    let absmax = parts.claim_required("weight.absmax")?;
    let Some(nested_blocksize) = state.nested_blocksize.map(NonZeroU64::get) else {
        return parts.typed(absmax, &[Dtype::F32], &[blocks]);
    };
    let codes = parts.typed(absmax, &[Dtype::U8], &[blocks])?;
    let nested_absmax = parts.claim_required("weight.nested_absmax")?;
    let nested_scales = parts.shaped(nested_absmax, &[blocks.div_ceil(nested_blocksize)])?;
    let codes = look_up(
        codes,
        "weight.nested_quant_map",
        NESTED_QUANT_MAP_LEN,
        parts,
    )?;
    let scaled = Affine::new(codes, blocks, Size::group(nested_blocksize), nested_scales);
    let offset = state.nested_offset;
    Ok(view::map_floats(scaled.into_view(), move |scales| {
        for scale in scales {
            *scale += offset;
        }
    }))
}

/// Codes through the table that is stored beside them, in the part with this ending.
fn look_up(codes: View, ending: &str, table_len: usize, parts: &mut Parts) -> DecodeResult<View> {
    let table = parts.claim_required(ending)?;
    let table = parts.shaped(table, &[table_len as u64])?;
    Ok(view::lookup_in(codes, table, table_len))
}

/// `row_maxima` holds each row's largest magnitude, which the largest code stands for.
fn decode_8_bit(weight: &Tensor, row_maxima: &Tensor, parts: &mut Parts) -> DecodeResult<Weight> {
    if let Some(format) = parts.claim("weight_format") {
        let format = parts.shaped(format, &[])?.take_f32(0, 1)?;
        if format.cast::<f32>() != [ROW_MAJOR_FORMAT] {
            return Err(undecodable("8-bit weights in a GPU's tiled order"));
        }
    }
    let Size { rows, columns } = parts.matrix(weight)?;
    let scales = view::map_floats(parts.shaped(row_maxima, &[rows])?, |values| {
        for value in values {
            *value /= f32::from(i8::MAX);
        }
    });
    let codes = parts.typed(weight, &[Dtype::I8], weight.shape())?;
    Ok(Weight {
        dtype: "BNB_INT8".into(),
        shape: vec![rows, columns],
        values: Affine::new(codes, columns, Size::group(columns), scales).into_view(),
    })
}
