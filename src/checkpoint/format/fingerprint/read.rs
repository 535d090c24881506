//! Reads a fingerprint, or says what happened to it.

use std::sync::Arc;

use serde::Deserialize;

use super::document::{Document, KeptFile};
use super::{RESTORE, check_size, check_values, checksum, damaged, to_hex};
use crate::checkpoint::Contents;
use crate::checkpoint::contents::Split;
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Memory, Store};
use crate::text;

/// Starts the `schema` of every version.
const FORMAT: &str = "stdiff.fingerprint/";
const OWN_VERSION: &str = "1";

/// Whether JSON that starts with `head` is one. A formatter that sorts keys puts the checksum first.
pub(in crate::checkpoint) fn is_fingerprint(head: &str) -> bool {
    let first_key = head.trim_start_matches('{').trim_start();
    head.contains(FORMAT) || first_key.starts_with("\"checksum\"")
}

pub(in crate::checkpoint) fn read(store: &Arc<dyn Store>) -> Result<Contents> {
    check_size(store.len())?;
    let document = parse(store.as_ref())?;
    if document.checksum != to_hex(checksum::of(&document)) {
        return Err(damaged(
            "the fingerprint was edited or damaged: its checksum does not match",
        ));
    }

    let mut contents = Contents {
        metadata: document.metadata,
        metadata_types: document.metadata_types,
        is_fingerprint: true,
        // So a config that it lacks shows as added, and none is looked for beside it.
        is_folder: true,
        gguf: document.gguf.then_some(Split::NONE),
        ..Contents::default()
    };
    for entry in document.tensors {
        let tensor = entry.to_tensor();
        let tensor = tensor.map_err(|error| error.of_tensor(&entry.name))?;
        contents.tensors.push(tensor);
    }
    for (path, file) in document.files {
        match file {
            KeptFile::Text(text) => {
                let file = Memory {
                    name: format!("{path} in {}", store.name()),
                    bytes: text.into_bytes(),
                };
                contents.sidecars.insert(path, Arc::new(file));
            }
            KeptFile::Summary(summary) => {
                contents.sidecar_summaries.insert(path, summary);
            }
        }
    }
    Ok(contents)
}

fn parse(store: &dyn Store) -> Result<Document> {
    let mut bytes = vec![0; store.len() as usize];
    store.read(0, &mut bytes)?;
    let text = text::decode(&bytes);
    check_values(&text)?;
    serde_json::from_str(&text).map_err(|error| {
        if let Some(version) = other_version(&text) {
            let cause = format!(
                "this fingerprint has version {version:.20}, and this stdiff reads version {OWN_VERSION}"
            );
            let advice = "upgrade stdiff, or make the fingerprint again with this release";
            Error::new(ErrorKind::Unsupported, cause, advice)
        } else if error.is_eof() {
            Error::new(ErrorKind::Truncated, "the fingerprint is truncated", RESTORE)
        } else {
            damaged(format!("the fingerprint was edited or damaged: {error}"))
        }
    })
}

fn other_version(text: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct AnyVersion {
        schema: String,
    }
    let AnyVersion { schema } = serde_json::from_str(text).ok()?;
    let version = schema.strip_prefix(FORMAT)?;
    (version != OWN_VERSION).then(|| version.to_owned())
}
