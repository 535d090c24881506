//! Tells from a tensor's name and `config.json` which of its slices are attention heads.
//!
//! The config has to account for the whole axis. Where it does not, no heads are shown.

use serde_json::Value;

use crate::checkpoint::{Checkpoint, TensorRef};
use crate::error::{Error, Result};
use crate::kernel::Cut;
use crate::pipeline::pairing::Tensors;
use crate::text::json;
use crate::transform::Sides;

/// What transformers' configs call these numbers. The first key that is there counts.
const HEADS_KEYS: [&str; 4] = ["num_attention_heads", "num_heads", "n_head", "n_heads"];
const KEY_VALUE_HEADS_KEYS: [&str; 1] = ["num_key_value_heads"];
const HEAD_SIZE_KEYS: [&str; 2] = ["head_dim", "d_kv"];
const HIDDEN_SIZE_KEYS: [&str; 4] = ["hidden_size", "d_model", "n_embd", "dim"];

/// More than any model has, so that a config cannot ask for much memory.
const MAX_HEADS: u64 = 4096;

pub(super) struct Heads {
    pub cut: Cut,
    projection: Projection,
    counts: Counts,
}

/// Which of attention's matrices a tensor is.
#[derive(Clone, Copy, PartialEq)]
enum Projection {
    Query,
    KeyOrValue,
    /// All the queries, then all the keys, and then all the values.
    Fused,
    /// Its inputs are the heads.
    Output,
}

#[derive(Clone, Copy)]
struct Counts {
    heads: u64,
    key_value_heads: u64,
    head_size: u64,
}

impl Heads {
    /// By AFTER's name and config. BEFORE's serve where AFTER has no config, as a GGUF file has not.
    pub fn of(sides: &Sides, tensors: Tensors, shape: &[u64]) -> Result<Option<Self>> {
        if let Some(heads) = Self::on_side(&sides.after, tensors.after, shape)? {
            return Ok(Some(heads));
        }
        // BEFORE's name says nothing of the layout that a map gave it.
        let before = tensors
            .before
            .filter(|tensor| tensor.history.sources().is_empty());
        Self::on_side(&sides.before, before, shape)
    }

    fn on_side(
        checkpoint: &Checkpoint,
        tensor: Option<TensorRef>,
        shape: &[u64],
    ) -> Result<Option<Self>> {
        let Some(name) = tensor
            .filter(|tensor| tensor.shape() == shape)
            .map(TensorRef::stored_name)
        else {
            return Ok(None);
        };
        let Some(projection) = Projection::named(name) else {
            return Ok(None);
        };
        let Some(file) = checkpoint.origin().sidecar(name, "config.json")? else {
            return Ok(None);
        };
        let config = json::parse(&file.text()?).map_err(|error| {
            Error::invalid(format!("not valid JSON: {error}")).in_file(file.name())
        })?;
        let counts = Counts::of(name, &config);
        Ok(counts.and_then(|counts| Self::fitted(name, projection, counts, shape)))
    }

    fn fitted(name: &str, projection: Projection, counts: Counts, shape: &[u64]) -> Option<Self> {
        let count = match projection {
            Projection::Query | Projection::Output => counts.heads,
            Projection::KeyOrValue => counts.key_value_heads,
            Projection::Fused => counts.heads + 2 * counts.key_value_heads,
        };
        // A Linear weight is [outputs, inputs], and GPT-2's Conv1D the reverse.
        let is_conv1d = name.contains(".c_attn.") || name.contains(".c_proj.");
        let inputs_axis = if is_conv1d { 0 } else { 1 };
        let is_output = projection == Projection::Output;
        let axis = match shape.len() {
            1 if !is_output => 0,
            2 if is_output => inputs_axis,
            2 => 1 - inputs_axis,
            _ => return None,
        };
        if count.checked_mul(counts.head_size) != Some(shape[axis]) {
            return None;
        }
        Some(Self {
            cut: Cut::new(shape, axis, count),
            projection,
            counts,
        })
    }

    /// "k 3", for a head of a fused weight. Any other's number says all.
    pub fn label(&self, index: u64) -> Option<String> {
        if self.projection != Projection::Fused {
            return None;
        }
        let first_key = self.counts.heads;
        let first_value = first_key + self.counts.key_value_heads;
        Some(if index < first_key {
            format!("q {index}")
        } else if index < first_value {
            format!("k {}", index - first_key)
        } else {
            format!("v {}", index - first_value)
        })
    }
}

impl Projection {
    fn named(name: &str) -> Option<Self> {
        let lowercase = name.to_ascii_lowercase();
        let segments: Vec<&str> = lowercase.split('.').collect();
        let [.., parent, module, "weight" | "bias"] = segments[..] else {
            return None;
        };
        if !lowercase.contains("attn") && !lowercase.contains("attention") {
            return None;
        }
        match module {
            "q_proj" | "query" | "q_lin" | "q" | "wq" => Some(Self::Query),
            "k_proj" | "key" | "k_lin" | "k" | "wk" => Some(Self::KeyOrValue),
            "v_proj" | "value" | "v_lin" | "v" | "wv" => Some(Self::KeyOrValue),
            "c_attn" | "qkv_proj" => Some(Self::Fused),
            "o_proj" | "out_proj" | "out_lin" | "o" | "wo" | "c_proj" => Some(Self::Output),
            "dense" if parent == "output" => Some(Self::Output),
            _ => None,
        }
    }
}

impl Counts {
    fn of(name: &str, config: &Value) -> Option<Self> {
        let config = section_for(name, config)?;
        let first_of = |keys: &[&str]| keys.iter().find_map(|key| config.get(key)?.as_u64());
        // BART and Whisper have a count for each half.
        let key_of_half = if name.contains("encoder.layers") {
            "encoder_attention_heads"
        } else {
            "decoder_attention_heads"
        };
        let heads = first_of(&[key_of_half]).or(first_of(&HEADS_KEYS))?;
        let key_value_heads = first_of(&KEY_VALUE_HEADS_KEYS).unwrap_or(heads);
        let plausible = 1..=MAX_HEADS;
        if !plausible.contains(&heads) || !plausible.contains(&key_value_heads) {
            return None;
        }
        let head_size = match first_of(&HEAD_SIZE_KEYS) {
            Some(size) => size,
            None => first_of(&HIDDEN_SIZE_KEYS)? / heads,
        };
        Some(Self {
            heads,
            key_value_heads,
            head_size,
        })
    }
}

/// The part of a config that describes the tower that a tensor is in.
fn section_for<'a>(name: &str, config: &'a Value) -> Option<&'a Value> {
    if name.contains("vision") || name.contains("visual") {
        config.get("vision_config")
    } else if name.contains("audio") {
        config.get("audio_config")
    } else {
        config.get("text_config").or(Some(config))
    }
}
