//! Tells whether a checkpoint is quantized, and by which method.
//!
//! A method is a `quant_method` as transformers names it, in lower case and with hyphens.

use super::config::Config;
use super::schemes::{SCHEMES, Scheme, awq, bitsandbytes, mlx, unknown};
use crate::checkpoint::{Contents, Tensor};

/// Endings that mark a tensor as quantized even where no config says so.
const TELLTALE_ENDINGS: [&str; 3] = [".qweight", ".weight_packed", ".weight_scale_inv"];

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
}

/// The method that the config names, or else that its settings or the tensors imply.
pub(super) fn identify(config: &Config, contents: &Contents) -> Option<String> {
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

/// Tells the user if a checkpoint without a method looks quantized all the same.
pub(super) fn note_missing_config(contents: &mut Contents) {
    let is_telltale = |name: &&str| TELLTALE_ENDINGS.iter().any(|ending| name.ends_with(ending));
    if let Some(name) = contents.tensors.iter().map(Tensor::name).find(is_telltale) {
        contents.notes.push(format!(
            "{name} looks quantized, but no quantization_config says how; tensors are taken as stored"
        ));
    }
}

/// Whether some tensor is named as an anchor of one of these schemes.
fn has_anchor(contents: &Contents, schemes: &[&Scheme]) -> bool {
    // Most names end in one of these two, and no anchor does.
    let is_ordinary = |name: &str| name.ends_with(".weight") || name.ends_with(".bias");
    let is_anchor = |name: &str| schemes.iter().any(|scheme| scheme.stem(name).is_some());
    let mut names = contents.tensors.iter().map(Tensor::name);
    names.any(|name| !is_ordinary(name) && is_anchor(name))
}
