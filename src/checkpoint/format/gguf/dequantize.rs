//! A view of the values in a tensor of quantized blocks.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use anamnesis::F32Out;

use super::types::{Decoder, GgmlType};
use crate::catalog::Dtype;
use crate::error::{Error, Result};
use crate::view::{Buffer, Values, View};

/// Blocks are decoded to `f32`.
const VALUE_BYTES: usize = size_of::<f32>();

/// The values in the bytes of some blocks, unless this is a plain type.
pub(super) fn values(ggml_type: &'static GgmlType, bytes: View) -> Option<View> {
    Some(Arc::new(Dequantized {
        ggml_type,
        decoder: ggml_type.decoder?,
        bytes,
    }))
}

struct Dequantized {
    ggml_type: &'static GgmlType,
    decoder: Decoder,
    bytes: View,
}

impl Dequantized {
    /// The bytes of the blocks that hold these elements.
    fn bytes_holding(&self, elements: Range<u64>) -> Range<u64> {
        let GgmlType {
            block_elements,
            block_bytes,
            ..
        } = *self.ggml_type;
        let first_block = elements.start / block_elements;
        let end_block = elements.end.div_ceil(block_elements);
        first_block * block_bytes..end_block * block_bytes
    }
}

impl Values for Dequantized {
    fn dtype(&self) -> &Dtype {
        &Dtype::F32
    }

    /// Either end of the run may fall inside a block.
    fn read(&self, start: u64, out: &mut [u8]) -> Result<()> {
        let GgmlType {
            block_elements,
            block_bytes,
            ..
        } = *self.ggml_type;
        let end = start + (out.len() / VALUE_BYTES) as u64;
        let range = self.bytes_holding(start..end);
        let blocks = self
            .bytes
            .take(range.start, (range.end - range.start) as usize)?;

        let block_count = blocks.len() / block_bytes as usize;
        let decoded_len = block_count * block_elements as usize * VALUE_BYTES;
        if decoded_len == out.len() {
            return decode(self.decoder, &blocks, out);
        }
        let mut decoded = Buffer::new(decoded_len);
        decode(self.decoder, &blocks, &mut decoded)?;
        let skipped = (start % block_elements) as usize * VALUE_BYTES;
        out.copy_from_slice(&decoded[skipped..][..out.len()]);
        Ok(())
    }

    fn announce(&self) {
        self.bytes.announce();
    }

    fn announce_part(&self, elements: Range<u64>) {
        self.bytes.announce_part(self.bytes_holding(elements));
    }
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
