//! Whether a config, a tokenizer or a chat template differs, and what to show of it.

use std::sync::Arc;

use super::is_same_json;
use super::summary::summarize;
use crate::error::Result;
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
pub(super) fn change(
    name: &str,
    before: Option<&Arc<dyn Store>>,
    after: Option<&Arc<dyn Store>>,
) -> Option<MetadataChange> {
    let before = before.map(read);
    let after = after.map(read);
    if let (Some(Ok(before)), Some(Ok(after))) = (&before, &after) {
        return between(name, before, after);
    }
    Some(MetadataChange {
        key: name.to_owned(),
        before: before.map(shown_alone),
        after: after.map(shown_alone),
    })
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

fn shown_alone(file: Result<Vec<u8>>) -> String {
    match file {
        Ok(bytes) => as_text(&bytes, MAX_SHOWN_LEN).unwrap_or_else(|| summarize(&bytes)),
        Err(error) => format!("not read: {}", error.cause()),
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
