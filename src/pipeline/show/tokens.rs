//! Names the slices of an embedding or a head by their tokens.

use crate::checkpoint::Checkpoint;
use crate::result::Closeup;

/// A tensor with a vocabulary axis has one of these in its name.
const VOCABULARY_WORDS: [&str; 11] = [
    "embed_tokens",
    "embed_in",
    "embed_out",
    "embedding",
    "embd",
    "wte",
    "shared",
    "lm_head",
    "predictions",
    "proj_out",
    "vocab",
];
/// Or it has just this name, as in GGUF and Meta's files.
const BARE_NAMES: [&str; 2] = ["output.weight", "embed.weight"];
/// These are embeddings of something else.
const OTHER_WORDS: [&str; 4] = ["position", "token_type", "patch", "expert"];

/// An embedding is padded to a round size, and now and then lacks the last few added tokens. So its
/// length may be off by this share of the vocabulary, and by the padding.
const SIZE_MARGIN: f64 = 0.1;
const MAX_PADDING: f64 = 128.0;

/// A tokenizer that cannot be read costs the labels alone, and leaves a note.
pub(super) fn label(closeup: &mut Closeup, after: &Checkpoint) {
    let (Some(slices), Some(side)) = (&mut closeup.slices, &closeup.tensor.after) else {
        return;
    };
    if slices.width > 1 || slices.top.is_empty() || !suggests_vocabulary(&side.name) {
        return;
    }
    let vocabulary = match after.origin().vocabulary(&side.name) {
        Ok(Some(vocabulary)) => vocabulary,
        Ok(None) => return,
        Err(error) => {
            closeup
                .notes
                .push(format!("the tokens are not shown: {error}"));
            return;
        }
    };
    if vocabulary_axis(&side.shape, vocabulary.len()) != Some(slices.axis) {
        return;
    }
    for slice in &mut slices.top {
        slice.label = vocabulary.get(&slice.index).cloned();
    }
}

fn suggests_vocabulary(name: &str) -> bool {
    let has_any = |words: &[&str]| words.iter().any(|word| name.contains(word));
    BARE_NAMES.contains(&name) || (has_any(&VOCABULARY_WORDS) && !has_any(&OTHER_WORDS))
}

/// The first axis that is about as long as the vocabulary.
fn vocabulary_axis(shape: &[u64], tokens: usize) -> Option<usize> {
    let tokens = tokens as f64;
    let margin = tokens * SIZE_MARGIN;
    let lengths = tokens - margin..=tokens + margin + MAX_PADDING;
    shape
        .iter()
        .position(|&len| lengths.contains(&(len as f64)))
}
