//! Lines a GGUF file up with the Hugging Face checkpoint that it was converted from.

use foldhash::HashSet;

use crate::checkpoint::{Content, Contents, Tensor};
use crate::view;

type Names = &'static [(&'static str, &'static str)];

struct Architecture {
    /// As in `general.architecture`. Mistral is converted as `llama`.
    name: &'static str,
    /// The modules of a block beyond [`BLOCK`].
    modules: Names,
    /// The converter interleaves the two halves of each Q and K head.
    interleaves_heads: bool,
    /// The converter adds 1 to each norm's weight.
    norms_plus_one: bool,
}

const TOP: Names = &[
    ("token_embd", "model.embed_tokens"),
    ("output_norm", "model.norm"),
    ("output", "lm_head"),
];
const BLOCK: Names = &[
    ("attn_norm", "input_layernorm"),
    ("attn_q", "self_attn.q_proj"),
    ("attn_k", "self_attn.k_proj"),
    ("attn_v", "self_attn.v_proj"),
    ("attn_output", "self_attn.o_proj"),
    ("ffn_gate", "mlp.gate_proj"),
    ("ffn_up", "mlp.up_proj"),
    ("ffn_down", "mlp.down_proj"),
];
const FFN_NORM: (&str, &str) = ("ffn_norm", "post_attention_layernorm");

const ARCHITECTURES: [Architecture; 4] = [
    Architecture {
        name: "llama",
        modules: &[FFN_NORM],
        interleaves_heads: true,
        norms_plus_one: false,
    },
    Architecture {
        name: "qwen2",
        modules: &[FFN_NORM],
        interleaves_heads: false,
        norms_plus_one: false,
    },
    Architecture {
        name: "qwen3",
        modules: &[
            FFN_NORM,
            ("attn_q_norm", "self_attn.q_norm"),
            ("attn_k_norm", "self_attn.k_norm"),
        ],
        interleaves_heads: false,
        norms_plus_one: false,
    },
    Architecture {
        name: "gemma2",
        modules: &[
            ("post_attention_norm", "post_attention_layernorm"),
            ("ffn_norm", "pre_feedforward_layernorm"),
            ("post_ffw_norm", "post_feedforward_layernorm"),
        ],
        interleaves_heads: false,
        norms_plus_one: true,
    },
];

impl Architecture {
    /// A tensor's Hugging Face name, and its module in GGUF's terms.
    fn alias<'a>(&self, name: &'a str) -> Option<(String, &'a str)> {
        let (module, leaf) = name.rsplit_once('.')?;
        let find = |names: Names, module| {
            names
                .iter()
                .find(|(gguf, _)| *gguf == module)
                .map(|(_, theirs)| theirs)
        };
        match module
            .strip_prefix("blk.")
            .and_then(|rest| rest.split_once('.'))
        {
            Some((layer, module)) => Some((
                format!(
                    "model.layers.{layer}.{}.{leaf}",
                    find(BLOCK, module).or(find(self.modules, module))?
                ),
                module,
            )),
            None => Some((format!("{}.{leaf}", find(TOP, module)?), module)),
        }
    }
}

/// Gives `tensors`, which are `gguf`'s, their Hugging Face names and row order. Returns notes for the user.
///
/// `theirs` are the other side's tensors, and `their_names` the names by which those will be aligned.
pub(crate) fn reconcile(
    gguf: &Contents,
    tensors: &mut [Tensor],
    theirs: &mut [Tensor],
    their_names: &[String],
) -> Vec<String> {
    let stated = gguf
        .metadata
        .get("general.architecture")
        .map_or("unknown", String::as_str);
    let known: HashSet<&str> = their_names.iter().map(String::as_str).collect();
    let foreign = |tensor: &Tensor| !known.contains(tensor.name());
    let Some(architecture) = ARCHITECTURES.iter().find(|known| known.name == stated) else {
        let note = format!(
            "the GGUF architecture \"{stated}\" is not in stdiff's table, so its names and rows are taken as stored; --rename can pair them"
        );
        return Vec::from_iter(tensors.iter().any(foreign).then_some(note));
    };
    let heads = |key: &str| {
        gguf.metadata
            .get(&format!("{stated}.attention.{key}"))?
            .parse::<u64>()
            .ok()
    };
    let (mut notes, mut norms) = (Vec::new(), false);
    for tensor in tensors.iter_mut().filter(|tensor| foreign(tensor)) {
        let name = tensor.descriptor.shared_name();
        let Some((alias, module)) = architecture.alias(&name) else {
            continue;
        };
        tensor.alias = Some(alias.into());
        norms |= architecture.norms_plus_one && module.ends_with("norm");
        if architecture.interleaves_heads && matches!(module, "attn_q" | "attn_k") {
            let heads = heads("head_count_kv")
                .filter(|_| module == "attn_k")
                .or(heads("head_count"));
            if heads
                .and_then(|heads| uninterleave(tensor, heads))
                .is_none()
                && notes.is_empty()
            {
                notes.push(format!(
                    "the GGUF's head count is missing or does not fit {name}, so its Q and K rows are taken as stored"
                ));
            }
        }
    }
    // Adding 1 to the other side repeats the converter's rounding; taking 1 off this side could not undo it.
    for (tensor, _) in theirs
        .iter_mut()
        .zip(their_names)
        .filter(|(_, name)| norms && name.ends_with("norm.weight"))
    {
        if let Content::Values(values) = &mut tensor.content {
            *values = view::map_floats(values.clone(), |values| {
                values.iter_mut().for_each(|value| *value += 1.0)
            });
        }
    }
    notes.extend(norms.then(|| {
        format!("{stated} norms are stored plus one in GGUF, so the figures of both sides are of weight + 1")
    }));
    notes
}

/// In each head of `d` rows, GGUF's row `2j` is row `j`, and row `2j + 1` is row `d/2 + j`.
fn uninterleave(tensor: &mut Tensor, heads: u64) -> Option<()> {
    let rows = *tensor.shape().first()?;
    let half = rows
        .checked_div(heads.checked_mul(2)?)
        .filter(|half| half * 2 * heads == rows)?;
    let columns = tensor.descriptor.elements().checked_div(rows)?;
    if let Content::Values(values) = &mut tensor.content {
        *values = view::strided(
            values.clone(),
            0,
            &[heads, 2, half, columns],
            &[2 * half * columns, columns, 2 * columns, 1],
        );
    }
    Some(())
}
