//! The quantization schemes. Each is one file, with one line in [`SCHEMES`].
//! `overrides`, `targets` and `widths` are no schemes: they find one module's settings in a config.
//!
//! A scheme's file opens with its stored layout and its formula. There, a weight `w` has the shape
//! `[out, in]`, and codes are packed from the lowest bits up unless it says otherwise.

pub(super) mod awq;
pub(super) mod bare;
pub(super) mod bitsandbytes;
pub(super) mod comfy;
mod compressed;
mod fbgemm;
mod fp8;
mod gptq;
pub(super) mod mlx;
pub(super) mod modelopt;
mod mxfp4;
mod overrides;
pub(super) mod sparse;
mod targets;
pub(super) mod unknown;
mod widths;

use super::config::Config;
use super::parts::Parts;
use crate::checkpoint::quantized::decode_error::DecodeResult;
use crate::view::View;

/// Every scheme that we know. Those of one method are applied in this order.
pub(super) const SCHEMES: [&Scheme; 16] = [
    &fp8::SCHEME,
    &fp8::EXPERTS_SCHEME,
    &fp8::RENAMED_SCHEME,
    &fbgemm::EXPERTS_SCHEME,
    &sparse::SCHEME,
    &compressed::SCHEME,
    &gptq::SCHEME,
    &awq::SCHEME,
    &bitsandbytes::SCHEME,
    &mxfp4::SCHEME,
    &mlx::SCHEME,
    &modelopt::SCHEME,
    &comfy::SCHEME,
    &comfy::OLD_SCHEME,
    &bare::SCHEME,
    &bare::EXPERTS_SCHEME,
];

/// How to find the parts of a weight, and how to decode them.
///
/// The name of a part is a *stem*, which all of a weight's parts share, and an *ending*: for example
/// `model.layers.0.mlp.up_proj.` and `qweight`.
pub(super) struct Scheme {
    /// Its `quant_method`s.
    methods: &'static [&'static str],
    /// The endings of the parts by which a weight is found.
    anchors: &'static [&'static str],
    /// The endings of every other part that a weight may have. If one is there and `decode` does not
    /// claim it, the weight is not compared.
    other_parts: &'static [&'static str],
    /// What follows the stem in the weight's own name.
    pub weight_ending: &'static str,
    /// Whether the tensors around an anchor are a weight of this scheme. If not, they are left alone.
    pub applies: fn(&Config, &Parts) -> bool,
    pub decode: fn(&Config, &mut Parts) -> DecodeResult<Weight>,
    /// What the user is told if the checkpoint has such a weight.
    pub note: Option<&'static str>,
}

/// A weight as a scheme decodes it.
pub(super) struct Weight {
    /// The name that reports give its dtype, such as `GPTQ_INT4`.
    pub dtype: String,
    pub shape: Vec<u64>,
    pub values: View,
}

/// For a scheme whose anchors can be nothing else.
fn always(_: &Config, _: &Parts) -> bool {
    true
}

/// The schemes that a method uses; none for a method that we do not know.
pub(super) fn of_method(method: &str) -> Vec<&'static Scheme> {
    SCHEMES
        .into_iter()
        .filter(|scheme| scheme.methods.contains(&method))
        .collect()
}

impl Scheme {
    /// The stem of `name`, if that is the name of an anchor.
    pub fn stem<'a>(&self, name: &'a str) -> Option<&'a str> {
        self.anchors
            .iter()
            .filter_map(|anchor| name.strip_suffix(anchor))
            .find(|stem| self.is_stem(stem))
    }

    /// The endings of all its parts.
    pub fn endings(&self) -> impl Iterator<Item = &'static str> {
        self.anchors.iter().chain(self.other_parts).copied()
    }

    /// The parts of a module's `weight` follow a dot, so `act_scales` does not end in the anchor
    /// `scales`. Those of a parameter with a name of its own, such as `down_proj_blocks`, do not.
    fn is_stem(&self, stem: &str) -> bool {
        if self.weight_ending == "weight" {
            stem.is_empty() || stem.ends_with('.')
        } else {
            true
        }
    }
}
