//! `reinterpreted`: AFTER has BEFORE's bits under another dtype, or byte-swapped.

use serde_json::json;

use super::changed_pair::Detection;
use super::stored_pair::{Stored, StoredPair};
use crate::error::Result;
use crate::pipeline::content::{CHUNK_ELEMENTS, chunks};
use crate::view::{self, View};

const ID: &str = "reinterpreted";
/// One 16-bit value is another's mirror image by chance.
const MIN_SWAPPED_BYTES: u64 = 4;
/// The first read is small, because nearly every pair fails there. It is whole elements of any dtype.
const FIRST_READ_BYTES: u64 = 256;

pub(super) fn detect(pair: &StoredPair) -> Result<Detection> {
    let (Some(bytes), Some(after_bytes)) = (stored_bytes(&pair.before), stored_bytes(&pair.after))
    else {
        return Ok(Detection::RuledOut);
    };
    // Integers of one width can have the same bits and the same values.
    let has_equal_values = pair.diff.delta.is_some() && !pair.diff.moved();
    if bytes != after_bytes || has_equal_values {
        return Ok(Detection::RuledOut);
    }
    let from = &pair.before.side.dtype;
    let to = &pair.after.side.dtype;

    if from != to && has_equal_bytes(&pair.before.view, &pair.after.view, bytes)? {
        let message = format!(
            "AFTER has the very bits of BEFORE's {from}, labelled {to}; likely a view where a cast was needed"
        );
        return Ok(Detection::found(ID, message, json!({"as": to})));
    }
    let changed = pair.diff.delta.as_ref().map_or(0, |delta| delta.changed);
    if from == to && from.size() > 1 && changed * from.size() as u64 >= MIN_SWAPPED_BYTES {
        let swapped = view::byte_swapped(pair.before.view.clone());
        if has_equal_bytes(&swapped, &pair.after.view, bytes)? {
            let message = "AFTER is BEFORE with the bytes of each value reversed; likely big-endian data read as little-endian";
            return Ok(Detection::found(ID, message, json!({"as": "byte-swapped"})));
        }
    }
    Ok(Detection::RuledOut)
}

/// `None` if the view does not deliver the stored bits, as that of a quantized weight does not.
fn stored_bytes(stored: &Stored) -> Option<u64> {
    let dtype = stored.view.dtype();
    (*dtype == stored.side.dtype).then(|| stored.elements() * dtype.size() as u64)
}

fn has_equal_bytes(before: &View, after: &View, bytes: u64) -> Result<bool> {
    let first_end = bytes.min(FIRST_READ_BYTES);
    let first = chunks(0..first_end, CHUNK_ELEMENTS);
    for chunk in first.chain(chunks(first_end..bytes, CHUNK_ELEMENTS)) {
        let take = |view: &View| {
            let size = view.dtype().size();
            view.take(chunk.start / size as u64, chunk.count / size)
        };
        if take(before)?[..] != take(after)?[..] {
            return Ok(false);
        }
    }
    Ok(true)
}
