//! What llama.cpp's converter does to the names and weights of each architecture.
//!
//! To add one, read its class in llama.cpp's `conversion/`, above all `modify_tensors`. Give it an
//! entry in [`ARCHITECTURES`], and a case in `scripts/fixtures/gguf_conversions.py`.

/// One architecture, as `convert_hf_to_gguf.py` writes it.
pub(super) struct Architecture {
    /// Each `general.architecture` that is converted in this way.
    names: &'static [&'static str],
    /// The `model_type` in the config of each model that the converter gives one of those names.
    model_types: &'static [&'static str],
    /// The modules of a block, in groups. The first that has a name counts.
    block_modules: &'static [&'static [Module]],
    pub experts: Option<ExpertNames>,
    /// The converter adds 1 to the weight of each [`Change::Norm`].
    pub norms_plus_one: bool,
    /// The converter cuts the embedding's rows that are past the tokenizer's size.
    pub cuts_embedding: bool,
    pub rope_tables: Option<RopeTables>,
}

/// A module's name in each of the two formats. A parameter that is no `weight` or `bias` is listed
/// under its whole name.
pub(super) struct Module {
    gguf: &'static str,
    pub hugging_face: &'static str,
    pub change: Change,
}

/// What the converter does to a module's weight and bias.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Change {
    Nothing,
    /// See [`Architecture::norms_plus_one`].
    Norm,
    /// It interleaves the two halves of each query head.
    QueryHeads,
    /// It does so for each key head. With grouped-query attention there are fewer of these.
    KeyHeads,
    /// In linear attention, it reorders the value heads, which are the rows.
    ValueRows,
    /// As [`Self::ValueRows`], after the rows of the queries and keys.
    LastValueRows,
    /// As [`Self::ValueRows`], where the heads are the columns.
    ValueColumns,
    /// As [`Self::LastValueRows`], and it drops the middle axis.
    Convolution,
    /// As [`Self::ValueRows`], and it stores −exp of each value.
    Decay,
}

/// The Hugging Face names of a block's experts: `{list}.3.{gate}.weight`.
#[derive(Clone, Copy)]
pub(super) struct ExpertNames {
    pub list: &'static str,
    pub gate: &'static str,
    pub up: &'static str,
    pub down: &'static str,
}

/// The tensors that the converter computes from the config's RoPE scaling.
#[derive(Clone, Copy)]
pub(super) enum RopeTables {
    /// `rope_freqs`.
    Llama3,
    /// `rope_factors_long` and `rope_factors_short`.
    LongRope,
}

/// Modules whose rows the converter may write one after another, as one tensor.
pub(super) struct Joined {
    pub gguf: &'static str,
    pub parts: &'static [&'static str],
}

const PLAIN: Architecture = Architecture {
    names: &[],
    model_types: &[],
    block_modules: &[],
    experts: None,
    norms_plus_one: false,
    cuts_embedding: false,
    rope_tables: None,
};

const ARCHITECTURES: &[Architecture] = &[
    // Mistral and Mixtral are converted as `llama`.
    Architecture {
        names: &["llama", "granite", "mistral3", "smollm3"],
        model_types: &[
            "llama",
            "mistral",
            "mixtral",
            "granite",
            "mistral3",
            "ministral3",
            "smollm3",
        ],
        block_modules: &[LLAMA, ATTENTION, MLP, PRE_NORMS],
        experts: Some(MIXTRAL_EXPERTS),
        rope_tables: Some(RopeTables::Llama3),
        ..PLAIN
    },
    Architecture {
        names: &["qwen2", "qwen3"],
        model_types: &["qwen2", "qwen3"],
        block_modules: &[ATTENTION, MLP, PRE_NORMS],
        ..PLAIN
    },
    Architecture {
        names: &["qwen2moe", "qwen3moe", "olmoe"],
        model_types: &["qwen2_moe", "qwen3_moe", "olmoe"],
        block_modules: &[ATTENTION, MLP, MIXTURE, PRE_NORMS],
        experts: Some(MLP_EXPERTS),
        ..PLAIN
    },
    Architecture {
        names: &["qwen35", "qwen35moe"],
        model_types: &["qwen3_5", "qwen3_5_text", "qwen3_5_moe", "qwen3_5_moe_text"],
        block_modules: &[QWEN35, ATTENTION, MLP, MIXTURE],
        experts: Some(MLP_EXPERTS),
        norms_plus_one: true,
        ..PLAIN
    },
    Architecture {
        names: &["gemma"],
        model_types: &["gemma"],
        block_modules: &[ATTENTION, MLP, PRE_NORMS],
        norms_plus_one: true,
        ..PLAIN
    },
    Architecture {
        names: &["gemma2"],
        model_types: &["gemma2"],
        block_modules: &[ATTENTION, MLP, SANDWICH_NORMS],
        norms_plus_one: true,
        ..PLAIN
    },
    Architecture {
        names: &["gemma3"],
        model_types: &["gemma3", "gemma3_text"],
        block_modules: &[ATTENTION, MLP, SANDWICH_NORMS],
        norms_plus_one: true,
        cuts_embedding: true,
        ..PLAIN
    },
    Architecture {
        names: &["olmo2"],
        model_types: &["olmo2"],
        block_modules: &[ATTENTION, MLP, SANDWICH_NORMS],
        ..PLAIN
    },
    Architecture {
        names: &["phi3"],
        model_types: &["phi3"],
        block_modules: &[PHI3, ATTENTION, MLP, PRE_NORMS],
        rope_tables: Some(RopeTables::LongRope),
        ..PLAIN
    },
];

/// The modules outside the blocks, but for the head, which is outside the backbone too.
const BACKBONE: &[Module] = &[
    plain("token_embd", "embed_tokens"),
    norm("output_norm", "norm"),
];

pub(super) const HEAD: Module = plain("output", "lm_head");

const ATTENTION: &[Module] = &[
    plain("attn_q", "self_attn.q_proj"),
    plain("attn_k", "self_attn.k_proj"),
    plain("attn_v", "self_attn.v_proj"),
    plain("attn_output", "self_attn.o_proj"),
    norm("attn_q_norm", "self_attn.q_norm"),
    norm("attn_k_norm", "self_attn.k_norm"),
];

const MLP: &[Module] = &[
    plain("ffn_gate", "mlp.gate_proj"),
    plain("ffn_up", "mlp.up_proj"),
    plain("ffn_down", "mlp.down_proj"),
];

const PRE_NORMS: &[Module] = &[
    norm("attn_norm", "input_layernorm"),
    norm("ffn_norm", "post_attention_layernorm"),
];

const SANDWICH_NORMS: &[Module] = &[
    norm("attn_norm", "input_layernorm"),
    norm("post_attention_norm", "post_attention_layernorm"),
    norm("ffn_norm", "pre_feedforward_layernorm"),
    norm("post_ffw_norm", "post_feedforward_layernorm"),
];

/// The router of a mixture of experts, and its shared expert.
const MIXTURE: &[Module] = &[
    plain("ffn_gate_inp", "mlp.gate"),
    plain("ffn_gate_inp_shexp", "mlp.shared_expert_gate"),
    plain("ffn_gate_shexp", "mlp.shared_expert.gate_proj"),
    plain("ffn_up_shexp", "mlp.shared_expert.up_proj"),
    plain("ffn_down_shexp", "mlp.shared_expert.down_proj"),
];

const LLAMA: &[Module] = &[
    module("attn_q", "self_attn.q_proj", Change::QueryHeads),
    module("attn_k", "self_attn.k_proj", Change::KeyHeads),
    plain("ffn_gate_inp", "block_sparse_moe.gate"),
];

const PHI3: &[Module] = &[
    plain("attn_qkv", "self_attn.qkv_proj"),
    plain("ffn_up", "mlp.gate_up_proj"),
];

const QWEN35: &[Module] = &[
    norm("attn_norm", "input_layernorm"),
    norm("post_attention_norm", "post_attention_layernorm"),
    module("attn_qkv", "linear_attn.in_proj_qkv", Change::LastValueRows),
    module("attn_gate", "linear_attn.in_proj_z", Change::ValueRows),
    module("ssm_beta", "linear_attn.in_proj_b", Change::ValueRows),
    module("ssm_alpha", "linear_attn.in_proj_a", Change::ValueRows),
    module("ssm_a", "linear_attn.A_log", Change::Decay),
    module("ssm_dt.bias", "linear_attn.dt_bias", Change::ValueRows),
    module("ssm_conv1d", "linear_attn.conv1d", Change::Convolution),
    module("ssm_out", "linear_attn.out_proj", Change::ValueColumns),
    // This norm alone is stored as it is.
    plain("ssm_norm", "linear_attn.norm"),
];

const MIXTRAL_EXPERTS: ExpertNames = ExpertNames {
    list: "block_sparse_moe.experts",
    gate: "w1",
    up: "w3",
    down: "w2",
};

const MLP_EXPERTS: ExpertNames = ExpertNames {
    list: "mlp.experts",
    gate: "gate_proj",
    up: "up_proj",
    down: "down_proj",
};

/// The first is what `--fuse-qkv` writes, and the others are Qwen 3.5's.
pub(super) const JOINED: &[Joined] = &[
    Joined {
        gguf: "attn_qkv",
        parts: &["attn_q", "attn_k", "attn_v"],
    },
    Joined {
        gguf: "attn_qkv_gate",
        parts: &["attn_qkv", "attn_gate"],
    },
    Joined {
        gguf: "ssm_beta_alpha",
        parts: &["ssm_beta", "ssm_alpha"],
    },
];

const fn module(gguf: &'static str, hugging_face: &'static str, change: Change) -> Module {
    Module {
        gguf,
        hugging_face,
        change,
    }
}

const fn plain(gguf: &'static str, hugging_face: &'static str) -> Module {
    module(gguf, hugging_face, Change::Nothing)
}

const fn norm(gguf: &'static str, hugging_face: &'static str) -> Module {
    module(gguf, hugging_face, Change::Norm)
}

impl Architecture {
    pub fn named(name: &str) -> Option<&'static Self> {
        ARCHITECTURES
            .iter()
            .find(|known| known.names.contains(&name))
    }

    pub fn any_converts(model_type: &str) -> bool {
        ARCHITECTURES.iter().any(|known| known.converts(model_type))
    }

    pub fn converts(&self, model_type: &str) -> bool {
        self.model_types.contains(&model_type)
    }

    /// Whether a tensor with this change has other values than its source, or another order.
    pub fn alters_values(&self, change: Change) -> bool {
        match change {
            Change::Nothing => false,
            Change::Norm => self.norms_plus_one,
            _ => true,
        }
    }

    /// Those of a block, and then the others.
    pub fn modules(&self) -> impl Iterator<Item = &'static Module> {
        let in_block = self.block_modules.iter().copied().flatten();
        in_block.chain(BACKBONE).chain([&HEAD])
    }

    pub fn block_module(&self, gguf: &str) -> Option<&'static Module> {
        let mut modules = self.block_modules.iter().copied().flatten();
        modules.find(|module| module.gguf == gguf)
    }
}

pub(super) fn outer_module(gguf: &str) -> Option<&'static Module> {
    let mut modules = BACKBONE.iter().chain([&HEAD]);
    modules.find(|module| module.gguf == gguf)
}
