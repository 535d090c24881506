//! A GGUF file's tokens, of which its metadata keeps only a summary.

use std::sync::Arc;

use super::MAGIC;
use super::fields::{FieldReader, value_type};
use crate::error::Result;
use crate::store::Store;

const TOKENS_KEY: &str = "tokenizer.ggml.tokens";

/// Reads the header again, up to the tokens. `None` if it has none, or the file is of another format.
pub(crate) fn gguf_tokens(store: &Arc<dyn Store>) -> Result<Option<Vec<String>>> {
    let mut fields = FieldReader::new(store);
    if fields.fixed::<[u8; 4]>()? != MAGIC {
        return Ok(None);
    }
    let _version: u32 = fields.fixed()?;
    let _tensors: u64 = fields.fixed()?;
    let entries: u64 = fields.fixed()?;
    for _ in 0..entries {
        let key = fields.string()?;
        let type_id = fields.fixed()?;
        if key == TOKENS_KEY && type_id == value_type::ARRAY {
            return read_strings(&mut fields);
        }
        fields.value(type_id)?;
    }
    Ok(None)
}

/// `None` for an array of anything else.
fn read_strings(fields: &mut FieldReader) -> Result<Option<Vec<String>>> {
    if fields.fixed::<u32>()? != value_type::STRING {
        return Ok(None);
    }
    let count: u64 = fields.fixed()?;
    let strings: Result<_> = (0..count).map(|_| fields.string()).collect();
    strings.map(Some)
}
