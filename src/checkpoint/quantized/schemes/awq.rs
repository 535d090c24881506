//! AWQ's GEMM layout: eight outputs to a word, in the order 0, 2, 4, 6, 1, 3, 5, 7.

use super::affine::Affine;
use super::parts::{Parts, Weight, bit_width, unknown};
use super::{Config, Scheme, gptq};
use crate::catalog::Dtype;
use crate::error::Result;
use crate::kernel::vectorized;
use crate::view::{self, View, pieces};

pub(super) const SCHEME: Scheme = Scheme {
    methods: &["awq"],
    anchors: &["qweight"],
    parts: &["qzeros", "scales", "g_idx"],
    leaf: "weight",
    decode,
    note: Some(
        "AWQ calibration rescales neighbouring tensors, so norms change too and these figures overstate the error",
    ),
};

fn decode(config: &Config, parts: &mut Parts) -> Result<Weight> {
    if let Some(layout) = ["version", "format", "checkpoint_format"]
        .map(|key| config.word(key))
        .into_iter()
        .find(|layout| !matches!(&**layout, "" | "gemm"))
    {
        return Err(unknown(format_args!("the layout \"{layout}\"")));
    }
    if config.settings["zero_point"] == false && parts.optional("qzeros").is_none() {
        return Err(unknown("weights without zero points"));
    }
    let (bits, group_size) = gptq::module_settings(config, parts.module())?;
    bit_width(bits, &[4])?;
    let (packed, zeros, scales) = (
        parts.required("qweight")?,
        parts.required("qzeros")?,
        parts.required("scales")?,
    );
    let (inputs, words) = parts.matrix(packed)?;
    let (outputs, group_size) = (words * 8, group_size.unwrap_or(inputs).max(1));
    let groups = inputs.div_ceil(group_size);
    let scales = view::transposed(
        parts.shaped(scales, &[groups, outputs])?,
        &[groups, outputs],
    );
    let mut affine = Affine::new(
        by_output(parts.words(packed, &[inputs], outputs, 4)?, inputs, words),
        inputs,
        (1, group_size),
        scales,
    );
    affine.zeros = Some(by_output(
        parts.words(zeros, &[groups], outputs, 4)?,
        groups,
        words,
    ));
    Ok(Weight {
        dtype: "AWQ_INT4".into(),
        shape: vec![outputs, inputs],
        values: affine.view(),
    })
}

/// The codes of a `[len, words]` matrix of words, as a row of `len` for each output.
fn by_output(packed: View, len: u64, words: u64) -> View {
    view::derived(
        view::transposed(packed, &[len, words]),
        Dtype::F32,
        move |packed, start, out| {
            let out: &mut [f32] = bytemuck::cast_slice_mut(out);
            let Some(last) = (out.len() as u64).checked_sub(1) else {
                return Ok(());
            };
            let first = start / len / 8 * len;
            let held = packed.take(
                first,
                (((start + last) / len / 8 + 1) * len - first) as usize,
            )?;
            for piece in pieces(start, out.len(), len) {
                let shift = 4 * (piece.row % 2 * 4 + piece.row % 8 / 2) as u32;
                let (out, words) = (
                    &mut out[piece.at..][..piece.len],
                    &held.cast::<i32>()[(piece.row / 8 * len + piece.column - first) as usize..],
                );
                vectorized(
                    #[inline(always)]
                    move || {
                        out.iter_mut()
                            .zip(words)
                            .for_each(|(out, word)| *out = ((word >> shift) & 15) as f32)
                    },
                );
            }
            Ok(())
        },
    )
}
