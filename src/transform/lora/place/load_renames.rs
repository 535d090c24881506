//! The names that transformers rewrites as it loads a model.
//!
//! An adapter has the names in memory, while the base and the merge are saved under the older ones.
//! To add a model, add its renames from transformers' `conversion_mapping.py` to [`FAMILIES`].

use std::sync::LazyLock;

use crate::names::Rename;

/// For each family of models, the renames from a file's names to those in memory. They are written
/// as for `--rename`, and applied in turn.
///
/// Only renames that keep a tensor as it is belong here: none that splits, joins or transposes.
const FAMILIES: &[&[&str]] = &[
    // Llava and its kin, Gemma 3, PaliGemma, Mistral 3, InternVL, Mllama, Fuyu, Qwen2-Audio, Voxtral.
    &[
        r"^language_model\.lm_head\.=lm_head.",
        r"^language_model\.model\.=model.language_model.",
        r"^((vision|image|video|audio)_tower|multi_modal_projector)\.=model.$1.",
        r"^(vision_model|vision_embed_tokens|image_newline)\b=model.$1",
        r"_tower\.vision_model\.=_tower.",
    ],
    // Qwen2-VL and Qwen2.5-VL.
    &[
        r"^model\.(layers|embed_tokens|norm)\.=model.language_model.$1.",
        r"^visual\.=model.visual.",
    ],
    // The text model of Qwen3.5 or Gemma 3n, loaded by itself.
    &[r"^model\.language_model\.=model."],
    // ViT, DeiT, BEiT, AST, I-JEPA and ViViT.
    &[
        r"\bencoder\.layer\.=layers.",
        r"\.attention\.query\.=.q_proj.",
        r"\.attention\.key\.=.k_proj.",
        r"\.attention\.value\.=.v_proj.",
        r"\.attention\.output\.dense\.=.attention.o_proj.",
        r"\.intermediate\.dense\.=.mlp.fc1.",
        r"\.output\.dense\.=.mlp.fc2.",
    ],
    // Swin and DINOv2.
    &[
        r"\.attention\.(self|attention)\.query\.=.attention.q_proj.",
        r"\.attention\.(self|attention)\.key\.=.attention.k_proj.",
        r"\.attention\.(self|attention)\.value\.=.attention.v_proj.",
        r"\.attention\.output\.dense\.=.attention.o_proj.",
        r"\.intermediate\.dense\.=.mlp.fc1.",
        r"\.output\.dense\.=.mlp.fc2.",
        r"\.mlp\.weights_out\.=.mlp.down_proj.",
    ],
    // DETR.
    &[
        r"\bbackbone\.conv_encoder\.=backbone.",
        r"\.out_proj\.=.o_proj.",
        r"\b(layers\.\d+)\.(fc[12])\.=$1.mlp.$2.",
    ],
    // Mixtral's router.
    &[r"\.block_sparse_moe\.gate\.=.mlp.gate."],
    // GPT-NeoX.
    &[r"^embed_out\.=lm_head."],
    // BERT's first checkpoints.
    &[
        r"LayerNorm\.gamma$=LayerNorm.weight",
        r"LayerNorm\.beta$=LayerNorm.bias",
    ],
    // A model in a folder of its own, within a pipeline or a sentence transformer.
    &[r"^[^/]+/="],
];

static PARSED: LazyLock<Vec<Vec<Rename>>> = LazyLock::new(|| {
    let parse = |rule: &&str| rule.parse().expect("a valid rename");
    let families = FAMILIES.iter();
    families
        .map(|rules| rules.iter().map(parse).collect())
        .collect()
});

/// The other names that a stored tensor may have in memory: one for each family that rewrites it.
pub(super) fn names_in_memory(stored_name: &str) -> Vec<String> {
    let mut names = Vec::new();
    for family in PARSED.iter() {
        let mut name = stored_name.to_owned();
        for rename in family {
            name = rename.apply(&name).into_owned();
        }
        if name != stored_name {
            names.push(name);
        }
    }
    names
}
