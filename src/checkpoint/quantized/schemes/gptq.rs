//! GPTQ, as AutoGPTQ, GPTQModel and auto-round write it: codes packed down the input axis.
//!
//! | part      | dtype | shape                       |
//! |-----------|-------|-----------------------------|
//! | `qweight` | I32   | `[in · bits / 32, out]`     |
//! | `qzeros`  | I32   | `[groups, out · bits / 32]` |
//! | `scales`  | float | `[groups, out]`             |
//! | `g_idx`   | I32   | `[in]`, optional            |
//!
//! With `g = g_idx[i]`, or else `i / group_size`:
//!
//! ```text
//! w[o, i] = (qweight[i, o] − zero[g, o]) · scales[g, o]
//! ```
//!
//! The first version of the format stores `zero − 1` in `qzeros`, and the second `zero`. Codes of
//! 3 bits cross from one word into the next.

use bytemuck::cast_slice_mut;

use super::overrides::ModuleSettings;
use super::{Scheme, Weight, always};
use crate::catalog::Dtype;
use crate::checkpoint::quantized::affine::Affine;
use crate::checkpoint::quantized::codes::{WORD_BITS, unpack};
use crate::checkpoint::quantized::config::Config;
use crate::checkpoint::quantized::decode_error::{DecodeResult, undecodable};
use crate::checkpoint::quantized::parts::Parts;
use crate::checkpoint::quantized::shape::{Rows, Size};
use crate::view::{self, View};

pub(super) const SCHEME: Scheme = Scheme {
    methods: &["gptq", "auto-round"],
    anchors: &["qweight"],
    other_parts: &["qzeros", "scales", "g_idx"],
    weight_ending: "weight",
    applies: always,
    decode,
    note: None,
};

const WIDTHS: [u64; 4] = [2, 3, 4, 8];
/// Options with which the formula above does not give the weight.
const UNSUPPORTED_OPTIONS: [&str; 3] = ["is_marlin_format", "rotation", "adapter"];

fn decode(config: &Config, parts: &mut Parts) -> DecodeResult<Weight> {
    check_options(config)?;
    let version = Version::of(config)?;
    let settings = ModuleSettings::of(config, parts.module(), &WIDTHS)?;
    let bits = settings.bits;
    let qweight = parts.claim_required("qweight")?;
    let qzeros = parts.claim_required("qzeros")?;
    let scales = parts.claim_required("scales")?;
    let g_idx = parts.claim("g_idx");
    if reorders_groups(config, &settings) {
        // Only `g_idx` has that order, so it is no longer optional.
        parts.claim_required("g_idx")?;
    }

    let words = parts.matrix(qweight)?;
    let outputs = words.columns;
    // The last word may be padded, which only `g_idx` can tell.
    let inputs = match g_idx {
        Some(g_idx) => g_idx.descriptor.elements(),
        None => words.rows * WORD_BITS / bits,
    };
    let group_len = settings.group_len(inputs);
    let groups = inputs.div_ceil(group_len);

    let qweight_shape = [(inputs * bits).div_ceil(WORD_BITS), outputs];
    let qweight = parts.typed(qweight, &[Dtype::I32], &qweight_shape)?;
    let codes = unpack(view::transposed(qweight, &qweight_shape), inputs, bits);

    let zero_rows = Rows {
        leading: &[groups],
        columns: outputs,
    };
    let qzeros = parts.words(qzeros, zero_rows, bits)?;
    let zeros = version.zero_points(qzeros, outputs, bits);

    // The scales and zero points are stored by group, and wanted by output.
    let grid = [groups, outputs];
    let scales = view::transposed(parts.shaped(scales, &grid)?, &grid);
    let mut affine = Affine::new(codes, inputs, Size::group(group_len), scales);
    affine.zeros = Some(view::transposed(zeros, &grid));
    if let Some(g_idx) = g_idx {
        affine.group_index = Some(parts.group_index(g_idx, inputs)?);
    }
    Ok(Weight {
        dtype: format!("GPTQ_INT{bits}"),
        shape: vec![outputs, inputs],
        values: affine.into_view(),
    })
}

fn check_options(config: &Config) -> DecodeResult<()> {
    for option in UNSUPPORTED_OPTIONS {
        if config.is_set(option) {
            return Err(undecodable(format_args!("the option {option}")));
        }
    }
    match config.lowercase("pack_dtype").as_str() {
        "" | "int32" | "torch.int32" => Ok(()),
        _ => Err(undecodable("a pack_dtype other than int32")),
    }
}

/// Whether the inputs were grouped in the order of their activations, and not as they lie.
fn reorders_groups(config: &Config, settings: &ModuleSettings) -> bool {
    config.is_set("desc_act") && settings.group_size.is_some() && !config.is_set("static_groups")
}

/// The version of the format, which decides how zero points are stored.
#[derive(Clone, Copy)]
enum Version {
    /// Zero points are stored minus one.
    V1,
    /// Zero points are stored as they are.
    V2,
}

impl Version {
    fn of(config: &Config) -> DecodeResult<Self> {
        let is_auto_round = config.lowercase("quant_method") != "gptq";
        let format = if is_auto_round {
            first_given(config, &["packing_format", "backend"])
        } else {
            first_given(config, &["checkpoint_format", "format"])
        };
        match format.as_str() {
            "" if !is_auto_round => Ok(Self::V1),
            "gptq" | "auto_round:auto_gptq" => Ok(Self::V1),
            "gptq_v2" | "auto_round" | "auto_round:gptqmodel" => Ok(Self::V2),
            _ => Err(undecodable(format_args!("the format \"{format}\""))),
        }
    }

    /// The zero points that the words of `qzeros` stand for, in rows of `outputs`.
    fn zero_points(self, words: View, outputs: u64, bits: u64) -> View {
        // The one was taken off whole words, so a borrow may have crossed fields. At 3 bits it was
        // taken off each field alone.
        match self {
            Self::V1 if bits == 3 => add_one_to_codes(unpack(words, outputs, bits), bits),
            Self::V1 => unpack(add_ones_to_words(words, bits), outputs, bits),
            Self::V2 => unpack(words, outputs, bits),
        }
    }
}

/// The first of these text settings that is given; empty if none is.
fn first_given(config: &Config, keys: &[&str]) -> String {
    keys.iter()
        .map(|key| config.lowercase(key))
        .find(|text| !text.is_empty())
        .unwrap_or_default()
}

/// Adds one to each code, which wraps at its own width of fewer than 8 bits.
fn add_one_to_codes(codes: View, bits: u64) -> View {
    let mask = (1 << bits) - 1;
    view::map_bytes(codes, move |codes| {
        for code in codes {
            *code = (*code + 1) & mask;
        }
    })
}

/// Adds one to every field of each word in a single addition, so that carries cross fields.
fn add_ones_to_words(words: View, bits: u64) -> View {
    // At 4 bits this is 0x1111_1111.
    let ones = u32::MAX / ((1 << bits) - 1);
    view::map_bytes(words, move |bytes| {
        for word in cast_slice_mut::<u8, u32>(bytes) {
            *word = word.wrapping_add(ones);
        }
    })
}
