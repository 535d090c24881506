//! Writes a fingerprint, with a line for each tensor, so that a commit shows which ones changed.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde::Serialize;

use super::document::{Document, Entry, KeptFile, Version};
use super::{check_size, check_values, checksum, to_hex};
use crate::checkpoint::Checkpoint;
use crate::error::Result;
use crate::text::json;

/// The text for a checkpoint whose values have been replaced by their digests.
pub(crate) fn to_text(digested: &Checkpoint, files: BTreeMap<String, KeptFile>) -> Result<String> {
    let origin = digested.origin();
    let mut document = Document {
        schema: Version::V1,
        gguf: origin.is_gguf,
        metadata: origin.metadata.clone(),
        metadata_types: origin.metadata_types.clone(),
        files,
        tensors: digested.tensors().map(Entry::of).collect(),
        checksum: String::new(),
    };
    document.checksum = to_hex(checksum::of(&document));

    let mut text = String::new();
    lay_out(&document, &mut text).expect("a string takes any text");
    check_size(text.len() as u64)?;
    check_values(&text)?;
    Ok(text)
}

pub(crate) fn json_schema() -> String {
    format!("{:#}", schemars::schema_for!(Document).as_value())
}

fn lay_out(document: &Document, out: &mut String) -> std::fmt::Result {
    writeln!(out, "{{")?;
    writeln!(out, r#""schema": {},"#, one_line(&document.schema))?;
    writeln!(out, r#""gguf": {},"#, document.gguf)?;
    writeln!(out, r#""metadata": {},"#, one_line(&document.metadata))?;
    let types = one_line(&document.metadata_types);
    writeln!(out, r#""metadata_types": {types},"#)?;
    writeln!(out, r#""files": {},"#, one_line(&document.files))?;
    write!(out, r#""tensors": ["#)?;
    for (index, entry) in document.tensors.iter().enumerate() {
        let separator = if index == 0 { "" } else { "," };
        write!(out, "{separator}\n{}", one_line(entry))?;
    }
    writeln!(out, "\n],")?;
    writeln!(out, r#""checksum": {}"#, one_line(&document.checksum))?;
    writeln!(out, "}}")
}

fn one_line(value: &impl Serialize) -> String {
    json::to_ascii(&serde_json::to_string(value).expect("every key is text"))
}
