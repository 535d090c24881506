//! Vectorized decoders for the block types that most GGUF files consist of.
//!
//! `anamnesis` decodes these too, and all the others, but for the baseline instruction set alone.
//!
//! The structs are those of ggml's `ggml-common.h`, with the same field names: `d` is a scale, and
//! the `q` fields hold the quants, the small integers that it multiplies.
//!
//! Each works on vectors of [`LANES`] quants. All that it calls is `#[inline(always)]`, because code gets
//! a target's instructions only when it is inlined into `dispatch!`.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Simd, dispatch, f32x16, i32x16, prelude::*};
use half::f16;

use crate::kernel::level;

/// The fewest values that have one scale, in any of these types.
const LANES: usize = 16;

/// A block as it is stored. Its fields are bytes, so it may lie at any address.
pub(super) trait Block: Pod {
    /// An array of `f32`, one for each element.
    type Values: Pod;

    fn dequantize<S: Simd>(&self, simd: S, out: &mut Self::Values);
}

/// Whole blocks in, their values out.
pub(super) fn decode<B: Block>(data: &[u8], out: &mut [f32]) {
    let blocks: &[B] = bytemuck::cast_slice(data);
    let out: &mut [B::Values] = bytemuck::cast_slice_mut(out);
    dispatch!(level(), simd => for (block, out) in blocks.iter().zip(out) {
        block.dequantize(simd, out);
    });
}

/// `block_q8_0`: a value is `d * quant`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct BlockQ8_0 {
    d: Half,
    qs: [i8; 32],
}

impl Block for BlockQ8_0 {
    type Values = [f32; 32];

    #[inline(always)]
    fn dequantize<S: Simd>(&self, simd: S, out: &mut [f32; 32]) {
        let d = self.d.to_f32();
        for start in [0, LANES] {
            let quants = load(simd, &self.qs[start..]);
            store(floats(quants) * d, &mut out[start..]);
        }
    }
}

/// `block_q4_0`: a value is `d * (quant - 8)`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct BlockQ4_0 {
    d: Half,
    /// Byte `j` holds quant `j` in its low nibble, and quant `j + 16` in its high one.
    qs: [u8; 16],
}

impl Block for BlockQ4_0 {
    type Values = [f32; 32];

    #[inline(always)]
    fn dequantize<S: Simd>(&self, simd: S, out: &mut [f32; 32]) {
        let d = self.d.to_f32();
        let qs = load(simd, &self.qs);
        store(floats((qs & 0xf) - 8) * d, out);
        store(floats((qs >> 4) - 8) * d, &mut out[LANES..]);
    }
}

/// `block_q5_0`: a value is `d * (quant - 16)`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct BlockQ5_0 {
    d: Half,
    /// Bit `j` is the fifth bit of quant `j`.
    qh: [u8; 4],
    /// The low four bits, laid out as in [`BlockQ4_0`].
    qs: [u8; 16],
}

impl Block for BlockQ5_0 {
    type Values = [f32; 32];

    #[inline(always)]
    fn dequantize<S: Simd>(&self, simd: S, out: &mut [f32; 32]) {
        let d = self.d.to_f32();
        let qh = i32::from_le_bytes(self.qh);
        let qs = load(simd, &self.qs);
        let bit_of_lane = i32x16::from_fn(simd, |lane| 1 << lane);
        for (start, low_bits) in [(0, qs & 0xf), (LANES, qs >> 4)] {
            // The fifth bit is worth 16, so where it is set there is nothing to subtract.
            let lacks_fifth_bit = (bit_of_lane & (qh >> start)).simd_eq(0);
            let quants = lacks_fifth_bit.select(low_bits - 16, low_bits);
            store(floats(quants) * d, &mut out[start..]);
        }
    }
}

/// `block_q4_K`: 8 sub-blocks of 32, in which a value is `d * scale * quant - dmin * min`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct BlockQ4K {
    d: Half,
    dmin: Half,
    /// A 6-bit scale and min for each sub-block.
    scales: [u8; 12],
    /// Every 32 bytes hold one sub-block in their low nibbles, and the next in their high ones.
    qs: [u8; 128],
}

struct ScaleAndMin {
    scale: u8,
    min: u8,
}

impl BlockQ4K {
    /// ggml's `get_scale_min_k4`.
    ///
    /// The first four sub-blocks have their scales in the low six bits of bytes 0 to 3, and their
    /// mins in those of bytes 4 to 7. The other four have their top two bits in what is left of those
    /// bytes, and their low four in the nibbles of bytes 8 to 11.
    #[inline(always)]
    fn scale_and_min(&self, sub_block: usize) -> ScaleAndMin {
        let packed = &self.scales;
        if sub_block < 4 {
            ScaleAndMin {
                scale: packed[sub_block] & 0x3f,
                min: packed[sub_block + 4] & 0x3f,
            }
        } else {
            let nibbles = packed[sub_block + 4];
            ScaleAndMin {
                scale: (nibbles & 0xf) | ((packed[sub_block - 4] >> 6) << 4),
                min: (nibbles >> 4) | ((packed[sub_block] >> 6) << 4),
            }
        }
    }
}

impl Block for BlockQ4K {
    type Values = [f32; 256];

    #[inline(always)]
    fn dequantize<S: Simd>(&self, simd: S, out: &mut [f32; 256]) {
        let d = self.d.to_f32();
        let dmin = self.dmin.to_f32();
        let (sub_blocks, _) = out.as_chunks_mut::<32>();
        for (sub_block, out) in sub_blocks.iter_mut().enumerate() {
            let ScaleAndMin { scale, min } = self.scale_and_min(sub_block);
            let step = d * f32::from(scale);
            let offset = dmin * f32::from(min);
            let shift = sub_block as u32 % 2 * 4;
            for start in [0, LANES] {
                let qs = load(simd, &self.qs[sub_block / 2 * 32 + start..]);
                let quants = (qs >> shift) & 0xf;
                store(floats(quants) * step - offset, &mut out[start..]);
            }
        }
    }
}

/// `block_q6_K`: 16 sub-blocks of 16, in which a value is `d * scale * (quant - 32)`.
///
/// Each half of the block is packed by itself, as four quarters of 32 elements.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct BlockQ6K {
    /// The low four bits. A half's 64 bytes hold its first two quarters in their low nibbles, and
    /// the other two in their high ones.
    ql: [u8; 128],
    /// The high two bits. Each of a half's 32 bytes holds two bits of every quarter.
    qh: [u8; 64],
    scales: [i8; 16],
    d: Half,
}

impl Block for BlockQ6K {
    type Values = [f32; 256];

    #[inline(always)]
    fn dequantize<S: Simd>(&self, simd: S, out: &mut [f32; 256]) {
        let d = self.d.to_f32();
        let (sub_blocks, _) = out.as_chunks_mut::<16>();
        for (sub_block, out) in sub_blocks.iter_mut().enumerate() {
            let half = sub_block / 8;
            let quarter = sub_block as u32 % 8 / 2;
            let step = d * f32::from(self.scales[sub_block]);
            let ql = load(simd, &self.ql[half * 64 + sub_block % 4 * 16..]);
            let qh = load(simd, &self.qh[half * 32 + sub_block % 2 * 16..]);
            let low_bits = (ql >> (quarter / 2 * 4)) & 0xf;
            let high_bits = (qh >> (quarter * 2)) & 0x3;
            let quants = low_bits | (high_bits << 4);
            store(floats(quants - 32) * step, out);
        }
    }
}

/// `ggml_half`: a little-endian `f16`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
struct Half([u8; 2]);

impl Half {
    #[inline(always)]
    fn to_f32(self) -> f32 {
        f16::from_le_bytes(self.0).to_f32_const()
    }
}

/// The first [`LANES`] bytes, one to a lane.
#[inline(always)]
fn load<S: Simd, Byte: Copy + Into<i32>>(simd: S, bytes: &[Byte]) -> i32x16<S> {
    let mut vector = i32x16::splat(simd, 0);
    for (lane, &byte) in vector.as_mut_slice().iter_mut().zip(&bytes[..LANES]) {
        *lane = byte.into();
    }
    vector
}

#[inline(always)]
fn floats<S: Simd>(integers: i32x16<S>) -> f32x16<S> {
    integers.to_float()
}

/// Sets the first [`LANES`] values of `out`.
#[inline(always)]
fn store<S: Simd>(values: f32x16<S>, out: &mut [f32]) {
    values.store_slice(&mut out[..LANES]);
}

#[cfg(test)]
mod tests {
    use anamnesis::{F32Out, GgufType};

    use super::*;

    const BLOCKS: usize = 200;

    fn assert_agrees_with_anamnesis<B: Block>(gguf_type: GgufType) {
        let mut data = vec![0; BLOCKS * size_of::<B>()];
        fastrand::Rng::with_seed(0).fill(&mut data);
        let count = BLOCKS * size_of::<B::Values>() / size_of::<f32>();

        let mut ours = vec![0.0; count];
        decode::<B>(&data, &mut ours);

        let mut bytes = Vec::new();
        anamnesis::dequantize_gguf_blocks::<F32Out, _>(&data, gguf_type, count, |values| {
            bytes.extend_from_slice(values);
            Ok(())
        })
        .unwrap();
        assert_eq!(bytes.len(), size_of_val(ours.as_slice()));

        let (theirs, _) = bytes.as_chunks();
        for (ours, &theirs) in ours.into_iter().zip(theirs) {
            let theirs = f32::from_le_bytes(theirs);
            // Some of the random scales are not finite.
            let both_nan = ours.is_nan() && theirs.is_nan();
            assert!(ours == theirs || both_nan, "{gguf_type:?}: {ours} {theirs}");
        }
    }

    #[test]
    fn random_blocks_decode_as_anamnesis_decodes_them() {
        assert_agrees_with_anamnesis::<BlockQ8_0>(GgufType::Q8_0);
        assert_agrees_with_anamnesis::<BlockQ4_0>(GgufType::Q4_0);
        assert_agrees_with_anamnesis::<BlockQ5_0>(GgufType::Q5_0);
        assert_agrees_with_anamnesis::<BlockQ4K>(GgufType::Q4_K);
        assert_agrees_with_anamnesis::<BlockQ6K>(GgufType::Q6_K);
    }
}
