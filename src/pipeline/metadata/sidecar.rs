//! Whether a config, a tokenizer or a chat template differs, and what to show of it.

use std::sync::Arc;

use super::is_same_json;
use super::summary::summarize;
use crate::checkpoint::Origin;
use crate::checkpoint::fingerprint::KeptFile;
use crate::error::{Error, Result};
use crate::result::MetadataChange;
use crate::store::Store;
use crate::text;

/// The largest file that a report holds in full. Configs and chat templates are smaller.
const MAX_SHOWN_LEN: usize = 64 << 10;
/// The largest JSON whose spacing and order of keys are ignored. That takes parsing it, into many
/// times its size.
const MAX_PARSED_LEN: usize = 2 << 20;

/// `None` if both sides have the file, and it is the same.
///
/// A file that cannot be read is not known to be the same, so it is a change that gives the cause.
pub(super) fn change(name: &str, before: &Origin, after: &Origin) -> Option<MetadataChange> {
    match (Sidecar::of(before, name), Sidecar::of(after, name)) {
        (Some(Sidecar::Whole(before)), Some(Sidecar::Whole(after))) => {
            between(name, &before, &after)
        }
        (Some(before), Some(after)) if before.is_known() && after.is_known() => {
            between_summaries(name, before.into_summary(), after.into_summary())
        }
        (before, after) => Some(MetadataChange {
            key: name.to_owned(),
            before: before.map(shown_alone),
            after: after.map(shown_alone),
        }),
    }
}

fn between_summaries(name: &str, before: String, after: String) -> Option<MetadataChange> {
    if before == after {
        return None;
    }
    Some(MetadataChange {
        key: name.to_owned(),
        before: Some(before),
        after: Some(after),
    })
}

/// What a fingerprint keeps of a file: all of it, if a report would show all of it.
pub(in crate::pipeline) fn keep(store: &Arc<dyn Store>) -> Result<KeptFile> {
    let bytes = read(store)?;
    match str::from_utf8(&bytes) {
        Ok(text) if text.len() <= MAX_SHOWN_LEN => Ok(KeptFile::Text(text.to_owned())),
        _ => Ok(KeptFile::Summary(summarize(&bytes))),
    }
}

/// As much of a file as one side has.
enum Sidecar {
    Whole(Vec<u8>),
    /// From a fingerprint.
    Summary(String),
    Unreadable(Error),
}

impl Sidecar {
    fn of(origin: &Origin, name: &str) -> Option<Self> {
        if let Some(summary) = origin.sidecar_summaries.get(name) {
            return Some(Self::Summary(summary.clone()));
        }
        let bytes = read(origin.sidecars.get(name)?);
        Some(bytes.map_or_else(Self::Unreadable, Self::Whole))
    }

    fn is_known(&self) -> bool {
        !matches!(self, Self::Unreadable(_))
    }

    fn into_summary(self) -> String {
        match self {
            Self::Whole(bytes) => summarize(&bytes),
            other => shown_alone(other),
        }
    }
}

fn read(store: &Arc<dyn Store>) -> Result<Vec<u8>> {
    let bytes = store.read_header(0, store.len())?;
    store.verify()?;
    Ok(bytes)
}

fn between(name: &str, before: &[u8], after: &[u8]) -> Option<MetadataChange> {
    if before == after || (name.ends_with(".json") && differ_in_layout_alone(before, after)) {
        return None;
    }
    let (before, after) = match (
        as_text(before, MAX_SHOWN_LEN),
        as_text(after, MAX_SHOWN_LEN),
    ) {
        // Equal texts of unequal bytes differ in their encoding, which only a summary shows.
        (Some(before), Some(after)) if before != after => (before, after),
        _ => (summarize(before), summarize(after)),
    };
    Some(MetadataChange {
        key: name.to_owned(),
        before: Some(before),
        after: Some(after),
    })
}

fn differ_in_layout_alone(before: &[u8], after: &[u8]) -> bool {
    match (
        as_text(before, MAX_PARSED_LEN),
        as_text(after, MAX_PARSED_LEN),
    ) {
        (Some(before), Some(after)) => is_same_json(&before, &after),
        _ => false,
    }
}

fn shown_alone(file: Sidecar) -> String {
    match file {
        Sidecar::Whole(bytes) => {
            as_text(&bytes, MAX_SHOWN_LEN).unwrap_or_else(|| summarize(&bytes))
        }
        Sidecar::Summary(summary) => summary,
        Sidecar::Unreadable(error) => format!("not read: {}", error.cause()),
    }
}

/// `None` for a file that is longer than `max_len`, or that decoding would not keep whole.
fn as_text(bytes: &[u8], max_len: usize) -> Option<String> {
    if bytes.len() > max_len {
        return None;
    }
    let text = text::decode(bytes);
    let is_lossy = text.contains(char::REPLACEMENT_CHARACTER) && str::from_utf8(bytes).is_err();
    if is_lossy {
        return None;
    }
    Some(text.into_owned())
}
