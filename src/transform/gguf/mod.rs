//! Lines a GGUF file up with the Hugging Face checkpoint that it was converted from.

mod architectures;

use architectures::Architecture;

use crate::checkpoint::{Checkpoint, Renamer, Tensor};
use crate::error::Result;
use crate::view;

/// A GGUF checkpoint and its counterpart, in one layout.
pub(super) struct Mapped {
    pub gguf: Checkpoint,
    pub other: Checkpoint,
    pub notes: Vec<String>,
}

/// Whether `side` is GGUF, and is to be compared with another format.
pub(super) fn needs_mapping(side: &Checkpoint, other: &Checkpoint) -> bool {
    side.origin().is_gguf && !side.origin().raw && !other.origin().is_gguf
}

/// Gives `gguf`'s tensors their Hugging Face names and row order. A tensor whose GGUF name `other`
/// has too is left as it is stored.
pub(super) fn map(gguf: &Checkpoint, other: &Checkpoint) -> Result<Mapped> {
    let stated = gguf.metadata().get("general.architecture");
    let stated = stated.map_or("unknown", String::as_str);
    let Some(architecture) = Architecture::named(stated) else {
        return Ok(unknown_architecture(gguf, other, stated));
    };

    let mut tensors = gguf.to_tensors();
    let mut has_norms = false;
    let mut first_misfit = None;
    for tensor in &mut tensors {
        let Some(translation) = architecture.translate(tensor.name()) else {
            continue;
        };
        let is_taken = gguf.catalog().get(&translation.name).is_some();
        if is_taken || other.catalog().get(tensor.name()).is_some() {
            continue;
        }
        let module = translation.gguf_module;
        has_norms |= module.ends_with("norm");
        if architecture.interleaves_heads && matches!(module, "attn_q" | "attn_k") {
            let heads = head_count(gguf, architecture, module);
            match heads.and_then(|heads| HeadLayout::of(tensor, heads)) {
                Some(layout) => layout.uninterleave(tensor),
                None => first_misfit = first_misfit.or(Some(tensor.descriptor.shared_name())),
            }
        }
        tensor.rename(&translation.name, Renamer::Format);
    }

    let mut mapped = Mapped {
        gguf: gguf.with_tensors(tensors)?,
        other: other.clone(),
        notes: Vec::new(),
    };
    if let Some(name) = first_misfit {
        mapped.notes.push(format!(
            "the GGUF's head count is missing or does not fit {name}, \
             so its Q and K rows are taken as stored"
        ));
    }
    if architecture.norms_plus_one && has_norms {
        mapped.other = add_one_to_norms(other)?;
        mapped.notes.push(format!(
            "{stated} norms are stored plus one in GGUF, \
             so the figures of both sides are of weight + 1"
        ));
    }
    Ok(mapped)
}

/// Both sides as they are, with a note if that leaves a GGUF tensor without a partner.
fn unknown_architecture(gguf: &Checkpoint, other: &Checkpoint, stated: &str) -> Mapped {
    let mut notes = Vec::new();
    let mut tensors = gguf.catalog().tensors().iter();
    if tensors.any(|tensor| other.catalog().get(tensor.name()).is_none()) {
        notes.push(format!(
            "the GGUF architecture \"{stated}\" is not in stdiff's table, \
             so its names and rows are taken as stored; --rename can pair them"
        ));
    }
    Mapped {
        gguf: gguf.clone(),
        other: other.clone(),
        notes,
    }
}

/// The heads of `attn_q` or `attn_k`. With grouped-query attention, K has fewer.
fn head_count(gguf: &Checkpoint, architecture: &Architecture, module: &str) -> Option<u64> {
    let stated = |key: &str| {
        let key = format!("{}.attention.{key}", architecture.name);
        gguf.metadata().get(&key)?.parse().ok()
    };
    match module {
        "attn_k" => stated("head_count_kv").or(stated("head_count")),
        _ => stated("head_count"),
    }
}

/// A Q or K tensor as `heads` heads, each of two halves.
struct HeadLayout {
    heads: u64,
    rows_in_half: u64,
    columns: u64,
}

impl HeadLayout {
    /// `None` if the tensor's rows do not divide that way.
    fn of(tensor: &Tensor, heads: u64) -> Option<Self> {
        let rows = *tensor.shape().first()?;
        let halves = heads.checked_mul(2)?;
        if rows == 0 || !rows.is_multiple_of(halves) {
            return None;
        }
        Some(Self {
            heads,
            rows_in_half: rows / halves,
            columns: tensor.descriptor.elements() / rows,
        })
    }

    /// In each head, GGUF's row `2j` is row `j` of the first half, and row `2j + 1` is row `j` of
    /// the second.
    fn uninterleave(&self, tensor: &mut Tensor) {
        let Self {
            heads,
            rows_in_half,
            columns,
        } = *self;
        let shape = [heads, 2, rows_in_half, columns];
        let strides = [2 * rows_in_half * columns, columns, 2 * columns, 1];
        tensor.map_values(|values| view::strided(values, 0, &shape, &strides));
    }
}

/// Adding 1 to the other side repeats the converter's rounding; taking 1 off GGUF's could not undo it.
fn add_one_to_norms(checkpoint: &Checkpoint) -> Result<Checkpoint> {
    let add_one = |values: &mut [f32]| {
        for value in values {
            *value += 1.0;
        }
    };
    let mut tensors = checkpoint.to_tensors();
    for tensor in &mut tensors {
        if tensor.name().ends_with("norm.weight") {
            tensor.map_values(|values| view::map_floats(values, add_one));
        }
    }
    checkpoint.with_tensors(tensors)
}
