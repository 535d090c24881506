//! What the converter leaves out, because no output depends on it. Each is set aside with a note.

use serde::Deserialize;

use super::reshape;
use crate::catalog::Catalog;
use crate::checkpoint::{Origin, Tensor};
use crate::error::Result;
use crate::text::json::Entries;
use crate::text::plural;

const TOKENIZER_FILE: &str = "tokenizer.json";

/// Removes the buffers of RoPE frequencies that older checkpoints hold. Loaders compute them anew.
pub(super) fn set_aside_inv_freq(converted: &Catalog, source: &mut Vec<Tensor>) -> Option<String> {
    let is_dropped = |tensor: &Tensor| {
        let name = tensor.name();
        let is_buffer = name.ends_with(".rotary_emb.inv_freq") || name == "rotary_emb.inv_freq";
        is_buffer && converted.get(name).is_none()
    };
    let count_with_them = source.len();
    source.retain(|tensor| !is_dropped(tensor));
    let count = count_with_them - source.len();
    (count > 0).then(|| {
        format!(
            "*.rotary_emb.inv_freq ({}) is not compared: the GGUF converter drops it",
            plural(count, "tensor")
        )
    })
}

/// Cuts the source's embedding to the GGUF's rows, if its own tokenizer has no token past them.
/// The GGUF's vocabulary would be no proof, as it may have been cut short too.
pub(super) fn cut_embedding(
    converted: &[Tensor],
    source: &mut [Tensor],
    origin: &Origin,
) -> Result<Option<String>> {
    let is_embedding = |tensor: &&Tensor| tensor.stored_name() == "token_embd.weight";
    let Some(cut) = converted.iter().find(is_embedding) else {
        return Ok(None);
    };
    let Some(whole) = source.iter_mut().find(|tensor| tensor.name() == cut.name()) else {
        return Ok(None);
    };
    let (&[kept, _], &[rows, _]) = (cut.shape(), whole.shape()) else {
        return Ok(None);
    };
    if kept >= rows {
        return Ok(None);
    }

    let cut_rows = format!("rows {kept} to {} of {}", rows - 1, whole.stored_name());
    let note = match last_token(origin)? {
        Some(last) if last < kept => {
            *whole = reshape::slice(whole, whole.name(), 0..kept)?;
            format!(
                "{cut_rows} are not compared: no token has them, and the GGUF converter cuts them"
            )
        }
        Some(last) => {
            format!("the GGUF lacks {cut_rows}, and {TOKENIZER_FILE} has tokens up to {last}")
        }
        None => format!(
            "the GGUF lacks {cut_rows}; to show that no token has them, \
             give the other side as a folder with its {TOKENIZER_FILE}"
        ),
    };
    Ok(Some(note))
}

#[derive(Deserialize)]
struct Tokenizer {
    model: TokenizerModel,
    added_tokens: Vec<AddedToken>,
}

#[derive(Deserialize)]
struct TokenizerModel {
    vocab: Entries<u64>,
}

#[derive(Deserialize)]
struct AddedToken {
    id: u64,
}

/// The highest id of a token, if there is a tokenizer that tells.
fn last_token(origin: &Origin) -> Result<Option<u64>> {
    let Some(file) = origin.sidecars.get(TOKENIZER_FILE) else {
        return Ok(None);
    };
    let Ok(tokenizer) = serde_json::from_str::<Tokenizer>(&file.text()?) else {
        return Ok(None);
    };
    let Entries(vocabulary) = tokenizer.model.vocab;
    let ids = vocabulary.into_iter().map(|(_, id)| id);
    let added_ids = tokenizer.added_tokens.iter().map(|token| token.id);
    Ok(ids.chain(added_ids).max())
}
