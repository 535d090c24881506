//! AWQ, in its GEMM layout: 4-bit codes packed along the output axis.
//!
//! | part      | dtype | shape               |
//! |-----------|-------|---------------------|
//! | `qweight` | I32   | `[in, out / 8]`     |
//! | `qzeros`  | I32   | `[groups, out / 8]` |
//! | `scales`  | float | `[groups, out]`     |
//!
//! With `g = i / group_size`:
//!
//! ```text
//! w[o, i] = (qweight[i, o] − qzeros[g, o]) · scales[g, o]
//! ```
//!
//! Both packed parts hold eight outputs to a word, in the order 0, 2, 4, 6, 1, 3, 5, 7.

use bytemuck::cast_slice_mut;

use super::overrides::ModuleSettings;
use super::{Scheme, Weight, always};
use crate::catalog::Dtype;
use crate::checkpoint::Tensor;
use crate::checkpoint::quantized::affine::Affine;
use crate::checkpoint::quantized::codes::WORD_BITS;
use crate::checkpoint::quantized::config::Config;
use crate::checkpoint::quantized::decode_error::{DecodeResult, undecodable};
use crate::checkpoint::quantized::parts::Parts;
use crate::checkpoint::quantized::shape::{Rows, Size};
use crate::error::Result;
use crate::kernel::vectorized;
use crate::view::{self, View, pieces};

pub(crate) const METHOD: &str = "awq";

pub(super) const SCHEME: Scheme = Scheme {
    methods: &[METHOD],
    anchors: &["qweight"],
    other_parts: &["qzeros", "scales", "g_idx"],
    weight_ending: "weight",
    applies: always,
    decode,
    note: Some(
        "AWQ calibration rescales neighbouring tensors, so norms change too and these figures overstate the error",
    ),
};

const BITS: u64 = 4;
const CODE_MASK: i32 = (1 << BITS) - 1;
const OUTPUTS_PER_WORD: u64 = WORD_BITS / BITS;
/// Which nibble of a word holds each of its outputs: the inverse of the order above.
const NIBBLE_OF_OUTPUT: [u64; 8] = [0, 4, 1, 5, 2, 6, 3, 7];

fn decode(config: &Config, parts: &mut Parts) -> DecodeResult<Weight> {
    check_layout(config)?;
    if config.settings["zero_point"] == false && parts.claim("qzeros").is_none() {
        return Err(undecodable("weights without zero points"));
    }
    let settings = ModuleSettings::of(config, parts.module(), &[BITS])?;
    let qweight = parts.claim_required("qweight")?;
    let qzeros = parts.claim_required("qzeros")?;
    let scales = parts.claim_required("scales")?;

    let words = parts.matrix(qweight)?;
    let inputs = words.rows;
    let outputs = words.columns * OUTPUTS_PER_WORD;
    let group_len = settings.group_len(inputs);
    let groups = inputs.div_ceil(group_len);

    let grid = [groups, outputs];
    let scales = view::transposed(parts.shaped(scales, &grid)?, &grid);
    let codes = codes_by_output(parts, qweight, inputs, outputs)?;
    let mut affine = Affine::new(codes, inputs, Size::group(group_len), scales);
    affine.zeros = Some(codes_by_output(parts, qzeros, groups, outputs)?);
    Ok(Weight {
        dtype: "AWQ_INT4".into(),
        shape: vec![outputs, inputs],
        values: affine.into_view(),
    })
}

/// Any of three settings may name the layout, and all that do must say GEMM.
fn check_layout(config: &Config) -> DecodeResult<()> {
    for key in ["version", "format", "checkpoint_format"] {
        let layout = config.lowercase(key);
        if !layout.is_empty() && layout != "gemm" {
            return Err(undecodable(format_args!("the layout \"{layout}\"")));
        }
    }
    Ok(())
}

/// The codes of a part that packs `[len, outputs]` of them, as a row of `len` for each output.
fn codes_by_output(parts: &Parts, part: &Tensor, len: u64, outputs: u64) -> DecodeResult<View> {
    let stored = Rows {
        leading: &[len],
        columns: outputs,
    };
    let words = parts.words(part, stored, BITS)?;
    let words = view::transposed(words, &[len, outputs / OUTPUTS_PER_WORD]);
    Ok(view::derived(
        words,
        Dtype::F32,
        move |words, start, out| read_codes(words, len, start, cast_slice_mut(out)),
    ))
}

/// Reads from rows of `len` codes. Each row of `words` holds eight of those rows.
fn read_codes(words: &View, len: u64, start: u64, out: &mut [f32]) -> Result<()> {
    if out.is_empty() {
        return Ok(());
    }
    let first_word_of = |output: u64| output / OUTPUTS_PER_WORD * len;
    let last = start + out.len() as u64 - 1;
    let first_word = first_word_of(start / len);
    let end_word = first_word_of(last / len) + len;
    let buffer = words.take(first_word, (end_word - first_word) as usize)?;

    for piece in pieces(start, out.len(), len) {
        let output = piece.row;
        let skipped = first_word_of(output) + piece.column - first_word;
        let words = &buffer.cast::<i32>()[skipped as usize..];
        let nibble = NIBBLE_OF_OUTPUT[(output % OUTPUTS_PER_WORD) as usize];
        take_nibble(words, nibble, &mut out[piece.range()]);
    }
    Ok(())
}

/// Fills `out` with one nibble of each word.
fn take_nibble(words: &[i32], nibble: u64, out: &mut [f32]) {
    let shift = (nibble * BITS) as u32;
    vectorized(
        #[inline(always)]
        move || {
            for (code, word) in out.iter_mut().zip(words) {
                *code = ((word >> shift) & CODE_MASK) as f32;
            }
        },
    );
}
