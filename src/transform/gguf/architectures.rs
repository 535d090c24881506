//! What llama.cpp's converter does to the names and weights of each architecture.

/// One architecture, as `convert_hf_to_gguf.py` writes it.
pub(super) struct Architecture {
    /// As in `general.architecture`. Mistral is converted as `llama`.
    pub name: &'static str,
    /// The modules of a block beyond [`COMMON_BLOCK_MODULES`].
    block_modules: &'static [Module],
    /// The converter interleaves the two halves of each Q and K head.
    pub interleaves_heads: bool,
    /// The converter adds 1 to each norm's weight.
    pub norms_plus_one: bool,
}

/// A module's name in each of the two formats.
struct Module {
    gguf: &'static str,
    hugging_face: &'static str,
}

const fn module(gguf: &'static str, hugging_face: &'static str) -> Module {
    Module { gguf, hugging_face }
}

const TOP_LEVEL_MODULES: &[Module] = &[
    module("token_embd", "model.embed_tokens"),
    module("output_norm", "model.norm"),
    module("output", "lm_head"),
];

const COMMON_BLOCK_MODULES: &[Module] = &[
    module("attn_norm", "input_layernorm"),
    module("attn_q", "self_attn.q_proj"),
    module("attn_k", "self_attn.k_proj"),
    module("attn_v", "self_attn.v_proj"),
    module("attn_output", "self_attn.o_proj"),
    module("ffn_gate", "mlp.gate_proj"),
    module("ffn_up", "mlp.up_proj"),
    module("ffn_down", "mlp.down_proj"),
];

const ARCHITECTURES: &[Architecture] = &[
    Architecture {
        name: "llama",
        block_modules: &[module("ffn_norm", "post_attention_layernorm")],
        interleaves_heads: true,
        norms_plus_one: false,
    },
    Architecture {
        name: "qwen2",
        block_modules: &[module("ffn_norm", "post_attention_layernorm")],
        interleaves_heads: false,
        norms_plus_one: false,
    },
    Architecture {
        name: "qwen3",
        block_modules: &[
            module("ffn_norm", "post_attention_layernorm"),
            module("attn_q_norm", "self_attn.q_norm"),
            module("attn_k_norm", "self_attn.k_norm"),
        ],
        interleaves_heads: false,
        norms_plus_one: false,
    },
    Architecture {
        name: "gemma2",
        block_modules: &[
            module("post_attention_norm", "post_attention_layernorm"),
            module("ffn_norm", "pre_feedforward_layernorm"),
            module("post_ffw_norm", "post_feedforward_layernorm"),
        ],
        interleaves_heads: false,
        norms_plus_one: true,
    },
];

/// What a GGUF tensor's name stands for.
pub(super) struct Translation {
    /// The tensor's Hugging Face name.
    pub name: String,
    /// Its module in GGUF's terms, such as `attn_q`.
    pub gguf_module: &'static str,
}

impl Architecture {
    pub fn named(name: &str) -> Option<&'static Self> {
        ARCHITECTURES.iter().find(|known| known.name == name)
    }

    /// Translates a name such as `blk.3.attn_q.weight` or `token_embd.weight`.
    pub fn translate(&self, name: &str) -> Option<Translation> {
        let (path, leaf) = name.rsplit_once('.')?;
        let Some(in_block) = path.strip_prefix("blk.") else {
            let module = find(TOP_LEVEL_MODULES, path)?;
            return Some(Translation {
                name: format!("{}.{leaf}", module.hugging_face),
                gguf_module: module.gguf,
            });
        };
        let (layer, path) = in_block.split_once('.')?;
        let module = find(COMMON_BLOCK_MODULES, path).or(find(self.block_modules, path))?;
        Some(Translation {
            name: format!("model.layers.{layer}.{}.{leaf}", module.hugging_face),
            gguf_module: module.gguf,
        })
    }
}

fn find(modules: &'static [Module], gguf: &str) -> Option<&'static Module> {
    modules.iter().find(|module| module.gguf == gguf)
}
