//! GGML's tensor types, and the decoding of its blocks.

use std::io::Write;

use anamnesis::{F32Out, GgufType};

use super::blocks;
use crate::catalog::Dtype;
use crate::error::{Error, Result};
use crate::view::{self, Buffer, View};

#[derive(Clone, Copy)]
pub(super) struct Type {
    id: u32,
    pub name: &'static str,
    /// Elements in a block, and its size in bytes.
    pub block: u64,
    pub bytes: u64,
    decoder: Option<GgufType>,
}

macro_rules! types {
    ($($id:literal $name:ident $block:literal / $bytes:literal $($decoded:ident)?,)*) => {
        &[$(Type { id: $id, name: stringify!($name), block: $block, bytes: $bytes, decoder: types!(@decoder $name $($decoded)?) }),*]
    };
    (@decoder $name:ident decoded) => { Some(GgufType::$name) };
    (@decoder $name:ident) => { None };
}

const TYPES: &[Type] = types! {
    0 F32 1/4, 1 F16 1/2, 30 BF16 1/2, 28 F64 1/8, 24 I8 1/1, 25 I16 1/2, 26 I32 1/4, 27 I64 1/8,
    2 Q4_0 32/18 decoded, 3 Q4_1 32/20 decoded, 6 Q5_0 32/22 decoded, 7 Q5_1 32/24 decoded, 8 Q8_0 32/34 decoded,
    10 Q2_K 256/84 decoded, 11 Q3_K 256/110 decoded, 12 Q4_K 256/144 decoded, 13 Q5_K 256/176 decoded, 14 Q6_K 256/210 decoded,
    20 IQ4_NL 32/18 decoded, 23 IQ4_XS 256/136 decoded, 39 MXFP4 32/17 decoded,
    9 Q8_1 32/36, 15 Q8_K 256/292, 16 IQ2_XXS 256/66, 17 IQ2_XS 256/74, 18 IQ3_XXS 256/98, 19 IQ1_S 256/50, 21 IQ3_S 256/110,
    22 IQ2_S 256/82, 29 IQ1_M 256/56, 34 TQ1_0 256/54, 35 TQ2_0 256/66, 40 NVFP4 64/36, 41 Q1_0 128/18,
};

impl Type {
    pub fn of(id: u32) -> Option<Self> {
        TYPES.iter().copied().find(|known| known.id == id)
    }

    /// The values in the bytes of some blocks, if this is a block type that we decode.
    pub fn decoded(self, bytes: View) -> Option<View> {
        let kind = self.decoder?;
        Some(view::derived(
            bytes,
            Dtype::F32,
            move |bytes, start, out| {
                let blocks =
                    start / self.block..(start + out.len() as u64 / 4).div_ceil(self.block);
                let count = blocks.end - blocks.start;
                let (data, len) = (
                    bytes.take(blocks.start * self.bytes, (count * self.bytes) as usize)?,
                    (count * self.block) as usize * 4,
                );
                if len == out.len() {
                    return decode(kind, &data, out);
                }
                let mut whole = Buffer::new(len);
                decode(kind, &data, &mut whole).map(|()| {
                    out.copy_from_slice(&whole[(start % self.block) as usize * 4..][..out.len()])
                })
            },
        ))
    }
}

fn decode(kind: GgufType, data: &[u8], mut out: &mut [u8]) -> Result<()> {
    let own: blocks::Decoder = match kind {
        GgufType::Q8_0 => blocks::q8_0,
        GgufType::Q4_0 => blocks::q4_0,
        GgufType::Q5_0 => blocks::q5_0,
        GgufType::Q4_K => blocks::q4_k,
        GgufType::Q6_K => blocks::q6_k,
        _ => {
            let decoded = anamnesis::dequantize_gguf_blocks::<F32Out, _>(
                data,
                kind,
                out.len() / 4,
                |block| Ok(out.write_all(block)?),
            );
            return decoded.map_err(|error| Error::invalid(error.to_string()));
        }
    };
    own(data, bytemuck::cast_slice_mut(out));
    Ok(())
}
