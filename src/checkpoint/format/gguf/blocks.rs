//! Vectorized decoders for the block types that most GGUF files consist of.
//!
//! `anamnesis` decodes these too, and all the others, but for the baseline instruction set alone.

use crate::kernel::vectorized;

/// Whole blocks in, their values out.
pub(super) type Decoder = fn(&[u8], &mut [f32]);

#[inline(always)]
fn each<const BYTES: usize, const LEN: usize>(
    data: &[u8],
    out: &mut [f32],
    decode: impl Fn(&[u8; BYTES], &mut [f32; LEN]),
) {
    vectorized(
        #[inline(always)]
        || {
            for (block, out) in data.as_chunks().0.iter().zip(out.as_chunks_mut().0) {
                decode(block, out);
            }
        },
    );
}

#[inline(always)]
fn half_at(block: &[u8], at: usize) -> f32 {
    half::f16::from_le_bytes([block[at], block[at + 1]]).to_f32_const()
}

/// `N` values from a function of their position.
#[inline(always)]
fn fill<const N: usize>(out: &mut [f32], value: impl Fn(usize) -> f32) {
    for (at, out) in out[..N].iter_mut().enumerate() {
        *out = value(at);
    }
}

/// A scale, and 32 signed bytes.
pub(super) fn q8_0(data: &[u8], out: &mut [f32]) {
    each::<34, 32>(
        data,
        out,
        #[inline(always)]
        |block, out| {
            let scale = half_at(block, 0);
            fill::<32>(out, |j| scale * f32::from(block[2 + j].cast_signed()));
        },
    );
}

/// A scale, and 16 bytes of which byte `j` holds elements `j` and `j + 16`.
pub(super) fn q4_0(data: &[u8], out: &mut [f32]) {
    each::<18, 32>(
        data,
        out,
        #[inline(always)]
        |block, out| {
            let scale = half_at(block, 0);
            fill::<16>(out, |j| scale * (i32::from(block[2 + j] & 15) - 8) as f32);
            fill::<16>(&mut out[16..], |j| {
                scale * (i32::from(block[2 + j] >> 4) - 8) as f32
            });
        },
    );
}

/// As Q4_0, with a word of fifth bits after the scale.
pub(super) fn q5_0(data: &[u8], out: &mut [f32]) {
    each::<22, 32>(
        data,
        out,
        #[inline(always)]
        |block, out| {
            let (scale, fifth) = (
                half_at(block, 0),
                u32::from_le_bytes([block[2], block[3], block[4], block[5]]),
            );
            let value = |j: usize, low: u8| {
                scale * (i32::from(low) - if fifth & (1 << j) == 0 { 16 } else { 0 }) as f32
            };
            fill::<16>(out, |j| value(j, block[6 + j] & 15));
            fill::<16>(&mut out[16..], |j| value(j + 16, block[6 + j] >> 4));
        },
    );
}

/// Two scales, a 6-bit factor and minimum for each of eight runs, and the nibbles of two runs to every 32 bytes.
pub(super) fn q4_k(data: &[u8], out: &mut [f32]) {
    each::<144, 256>(
        data,
        out,
        #[inline(always)]
        |block, out| {
            let (scale, floor, packed) = (half_at(block, 0), half_at(block, 2), &block[4..16]);
            for (run, out) in out.as_chunks_mut::<32>().0.iter_mut().enumerate() {
                let (factor, minimum) = match run {
                    ..4 => (packed[run] & 63, packed[run + 4] & 63),
                    _ => (
                        packed[run + 4] & 15 | packed[run - 4] >> 6 << 4,
                        packed[run + 4] >> 4 | packed[run] >> 6 << 4,
                    ),
                };
                let (step, least, codes) = (
                    scale * f32::from(factor),
                    floor * f32::from(minimum),
                    &block[16 + run / 2 * 32..][..32],
                );
                fill::<32>(out, |j| {
                    step * (i32::from(codes[j]) >> (run % 2 * 4) & 15) as f32 - least
                });
            }
        },
    );
}

/// The low four bits, the high two, a signed factor for each of 16 runs, and a scale.
pub(super) fn q6_k(data: &[u8], out: &mut [f32]) {
    each::<210, 256>(
        data,
        out,
        #[inline(always)]
        |block, out| {
            let scale = half_at(block, 208);
            for (run, out) in out.as_chunks_mut::<16>().0.iter_mut().enumerate() {
                let (half, quarter, step) = (
                    run / 8,
                    run % 8 / 2,
                    scale * f32::from(block[192 + run].cast_signed()),
                );
                let (low, high) = (
                    &block[half * 64 + run % 4 * 16..][..16],
                    &block[128 + half * 32 + run % 2 * 16..][..16],
                );
                let code = |j: usize| {
                    (i32::from(low[j]) >> (quarter / 2 * 4) & 15)
                        | (i32::from(high[j]) >> (quarter * 2) & 3) << 4
                };
                fill::<16>(out, |j| step * (code(j) - 32) as f32);
            }
        },
    );
}
