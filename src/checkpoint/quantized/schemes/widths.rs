//! How many inputs a layer has, where a language model's own config says so.

use serde_json::Value;

use crate::checkpoint::quantized::config::positive;

/// The layers of a decoder block that read the residual stream.
const HIDDEN_READERS: [&str; 7] = [
    "self_attn.q_proj",
    "self_attn.k_proj",
    "self_attn.v_proj",
    "self_attn.qkv_proj",
    "mlp.gate_proj",
    "mlp.up_proj",
    "mlp.gate_up_proj",
];

/// `model` is the whole of `config.json`. Only the usual names are known: a vision tower, or an expert,
/// has widths of its own.
pub(super) fn input_width(model: &Value, module: &str) -> Option<u64> {
    let size = |key: &str| positive(&model[key]);
    if matches!(module, "model.embed_tokens" | "lm_head") {
        return size("hidden_size");
    }
    let (_, layer) = module.strip_prefix("model.layers.")?.split_once('.')?;
    match layer {
        "mlp.down_proj" => size("intermediate_size"),
        "self_attn.o_proj" => match size("v_head_dim").or(size("head_dim")) {
            Some(head_dim) => head_dim.checked_mul(size("num_attention_heads")?),
            None => size("hidden_size"),
        },
        _ if HIDDEN_READERS.contains(&layer) => size("hidden_size"),
        _ => None,
    }
}
