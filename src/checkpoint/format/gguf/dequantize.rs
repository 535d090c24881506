//! A view of the values in a tensor of quantized blocks.

use std::io::Write;

use anamnesis::F32Out;

use super::types::{Decoder, GgmlType};
use crate::catalog::Dtype;
use crate::error::{Error, Result};
use crate::view::{self, Buffer, View};

/// Blocks are decoded to `f32`.
const VALUE_BYTES: usize = size_of::<f32>();

/// The values in the bytes of some blocks, if this is a block type that we decode.
pub(super) fn values(ggml_type: &'static GgmlType, bytes: View) -> Option<View> {
    let decoder = ggml_type.decoder?;
    let read = move |bytes: &View, start: u64, out: &mut [u8]| {
        read_values(ggml_type, decoder, bytes, start, out)
    };
    Some(view::derived(bytes, Dtype::F32, read))
}

/// Fills `out` with the values from number `start` on. Either end may fall inside a block.
fn read_values(
    ggml_type: &GgmlType,
    decoder: Decoder,
    bytes: &View,
    start: u64,
    out: &mut [u8],
) -> Result<()> {
    let GgmlType {
        block_elements,
        block_bytes,
        ..
    } = *ggml_type;
    let end = start + (out.len() / VALUE_BYTES) as u64;
    let first_block = start / block_elements;
    let block_count = end.div_ceil(block_elements) - first_block;
    let blocks = bytes.take(
        first_block * block_bytes,
        (block_count * block_bytes) as usize,
    )?;

    let decoded_len = (block_count * block_elements) as usize * VALUE_BYTES;
    if decoded_len == out.len() {
        return decode(decoder, &blocks, out);
    }
    let mut decoded = Buffer::new(decoded_len);
    decode(decoder, &blocks, &mut decoded)?;
    let skipped = (start % block_elements) as usize * VALUE_BYTES;
    out.copy_from_slice(&decoded[skipped..][..out.len()]);
    Ok(())
}

/// Decodes whole blocks into `out`, which is just large enough and is aligned for `f32`.
fn decode(decoder: Decoder, blocks: &[u8], mut out: &mut [u8]) -> Result<()> {
    match decoder {
        Decoder::Vectorized(decode) => {
            decode(blocks, bytemuck::cast_slice_mut(out));
            Ok(())
        }
        Decoder::Anamnesis(gguf_type) => {
            let count = out.len() / VALUE_BYTES;
            let append = |values: &[u8]| Ok(out.write_all(values)?);
            anamnesis::dequantize_gguf_blocks::<F32Out, _>(blocks, gguf_type, count, append)
                .map_err(|error| Error::invalid(error.to_string()))
        }
    }
}
