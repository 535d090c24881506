//! Tells whether a checkpoint is quantized, and by which method.

use super::config::Config;
use super::markers::Markers;
use super::schemes::{
    self, SCHEMES, Scheme, awq, bare, bitsandbytes, comfy, mlx, modelopt, sparse, unknown,
};
use super::siblings;
use super::undecoded::Equality;
use crate::checkpoint::{Contents, Tensor};

/// A way to quantize a checkpoint.
pub(super) struct Method {
    /// A `quant_method` as transformers names it, in lower case and with hyphens.
    pub name: String,
    /// In the order in which they have their turn.
    pub schemes: Vec<&'static Scheme>,
    /// Whether the checkpoint says that this is its method.
    pub is_stated: bool,
    /// When two of its weights that were not decoded are equal.
    pub equality: Equality,
}

impl Method {
    /// For the layers that ComfyUI's markers describe. Those hold whatever a config beside the file says.
    pub fn comfy() -> Self {
        Self {
            name: comfy::METHOD.to_owned(),
            schemes: schemes::of_method(comfy::METHOD),
            is_stated: true,
            equality: Equality::ByBytes,
        }
    }

    /// For a checkpoint that states none.
    pub fn unstated() -> Self {
        let mut schemes = vec![&sparse::SCHEME];
        schemes.extend(schemes::of_method(bare::METHOD));
        schemes.push(&unknown::UNSTATED_SCHEME);
        Self {
            name: bare::METHOD.to_owned(),
            schemes,
            is_stated: false,
            equality: Equality::ByBytes,
        }
    }

    /// The method that the config names, or else that its settings or the tensors imply.
    pub fn identify(config: &Config, contents: &Contents) -> Option<Self> {
        let name = name_of(config, contents)?;
        let mut schemes = schemes::of_method(&name);
        schemes.push(&unknown::SCHEME);
        // ModelOpt's own file has no setting that bears on a weight, but for its algorithm.
        let equality = if config.is_modelopt() && !config.is_set("quant_method") {
            Equality::ByBytes
        } else {
            Equality::Unknowable
        };
        Some(Self {
            name,
            schemes,
            is_stated: true,
            equality,
        })
    }

    pub fn is_known(&self) -> bool {
        !schemes::of_method(&self.name).is_empty()
    }
}

/// Whether a config is worth looking for. It reads no file.
pub(super) fn may_be_quantized(contents: &Contents) -> bool {
    // GGUF has quantized dtypes of its own, each in one tensor.
    if contents.gguf.is_some() {
        return false;
    }
    let mut texts = contents.configs.values().chain(contents.metadata.keys());
    texts.any(|text| text.contains("quantization_config"))
        || has_anchor(contents, &SCHEMES)
        || has_anchor(contents, &[&unknown::SCHEME])
        || Markers::are_in(contents)
        || !siblings::find(&contents.tensors).is_empty()
}

fn name_of(config: &Config, contents: &Contents) -> Option<String> {
    if config.is_modelopt() {
        return Some(modelopt::METHOD.to_owned());
    }
    let named = config.lowercase("quant_method").replace('_', "-");
    if named == "auto-round" && config.lowercase("packing_format").contains("awq") {
        return Some(awq::METHOD.to_owned());
    }
    if !named.is_empty() {
        return Some(named);
    }
    // MLX names no method.
    if config.settings["group_size"].is_u64() && config.settings["bits"].is_u64() {
        return Some(mlx::METHOD.to_owned());
    }
    // Its files say all that it takes to decode them.
    if has_anchor(contents, &[&bitsandbytes::SCHEME]) {
        return Some(bitsandbytes::METHOD.to_owned());
    }
    None
}

/// Whether some tensor is named as an anchor of one of these schemes.
fn has_anchor(contents: &Contents, schemes: &[&Scheme]) -> bool {
    // Plain models are full of these, so they are no sign of anything.
    let is_ordinary = |name: &str| matches!(siblings::leaf_of(name), "weight" | "bias" | "scale");
    let is_anchor = |name: &str| schemes.iter().any(|scheme| scheme.stem(name).is_some());
    let mut names = contents.tensors.iter().map(Tensor::name);
    names.any(|name| !is_ordinary(name) && is_anchor(name))
}
