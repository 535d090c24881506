//! The tokens of a checkpoint's tokenizer, by their ids.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::{Origin, format};
use crate::error::{Error, Result};

/// Four times the largest vocabularies. It bounds the memory that a file of short lines can ask for.
const MAX_TOKENS: u64 = 1 << 20;

type Vocabulary = HashMap<u64, String>;
type Parser = fn(&str) -> serde_json::Result<Vocabulary>;

/// The files that list tokens, the most complete first.
const FILES: [(&str, Parser); 3] = [
    ("tokenizer.json", parse_tokenizer),
    ("vocab.json", parse_ids_by_token),
    ("vocab.txt", parse_lines),
];

/// The parts of a `tokenizer.json` that name tokens.
#[derive(Deserialize)]
struct Tokenizer<'a> {
    #[serde(default)]
    added_tokens: Vec<AddedToken>,
    #[serde(borrow)]
    model: Model<'a>,
}

#[derive(Deserialize)]
struct AddedToken {
    id: u64,
    content: String,
}

#[derive(Deserialize)]
struct Model<'a> {
    /// Unigram lists each token with its score. The other models map each to its id.
    #[serde(borrow)]
    vocab: &'a RawValue,
}

impl Origin {
    /// The vocabulary that goes with a tensor: a GGUF file's own, or that of a tokenizer beside it.
    pub fn vocabulary(&self, tensor: &str) -> Result<Option<Vocabulary>> {
        if self.is_gguf {
            for store in &self.stores {
                if let Some(tokens) = format::gguf_tokens(store)? {
                    return Ok(Some(numbered(tokens)));
                }
            }
        }
        for (file, parse) in FILES {
            if let Some(store) = self.sidecar(tensor, file)? {
                let invalid = |error| {
                    Error::invalid(format!("not a vocabulary: {error}")).in_file(store.name())
                };
                return parse(&store.text()?).map(Some).map_err(invalid);
            }
        }
        Ok(None)
    }
}

fn parse_tokenizer(text: &str) -> serde_json::Result<Vocabulary> {
    let tokenizer: Tokenizer = serde_json::from_str(text)?;
    let listed = tokenizer.model.vocab.get();
    let mut vocabulary = if listed.starts_with('[') {
        let scored: Vec<(String, IgnoredAny)> = serde_json::from_str(listed)?;
        numbered(scored.into_iter().map(|(token, _score)| token))
    } else {
        parse_ids_by_token(listed)?
    };
    for token in tokenizer.added_tokens {
        vocabulary.insert(token.id, token.content);
    }
    Ok(vocabulary)
}

fn parse_ids_by_token(text: &str) -> serde_json::Result<Vocabulary> {
    // Ordered, so that an id which two tokens share always gets the same one.
    let ids: BTreeMap<String, u64> = serde_json::from_str(text)?;
    Ok(ids.into_iter().map(|(token, id)| (id, token)).collect())
}

fn parse_lines(text: &str) -> serde_json::Result<Vocabulary> {
    Ok(numbered(text.lines().map(str::to_owned)))
}

/// The first tokens of a list, by their places in it.
fn numbered(tokens: impl IntoIterator<Item = String>) -> Vocabulary {
    (0..MAX_TOKENS).zip(tokens).collect()
}
