//! Which header keys and sidecars differ. A sidecar is a file that is loaded with the weights.

mod sidecar;
mod summary;

use std::collections::BTreeSet;

pub(super) use sidecar::keep;

use crate::checkpoint::Origin;
use crate::result::MetadataChange;
use crate::text::json;

/// Any whole number of this many digits fits a `u64`. The JSON parser may round a longer one.
const EXACT_DIGITS: usize = 19;

/// Sidecars are compared only between two folders; a lone file has none to lose.
pub(super) fn changes(before: &Origin, after: &Origin) -> Vec<MetadataChange> {
    let mut changes = differing(before, after);
    if before.is_folder && after.is_folder {
        let mut names = BTreeSet::new();
        for side in [before, after] {
            names.extend(side.sidecars.keys());
            names.extend(side.sidecar_summaries.keys());
        }
        for name in names {
            changes.extend(sidecar::change(name, before, after));
        }
    }
    changes
}

fn differing(before: &Origin, after: &Origin) -> Vec<MetadataChange> {
    let mut keys = BTreeSet::new();
    for side in [before, after] {
        keys.extend(side.metadata.keys());
        keys.extend(side.metadata_types.keys());
    }
    let mut changes = Vec::new();
    for key in keys {
        let before_text = before.metadata.get(key);
        let after_text = after.metadata.get(key);
        if !is_same_text(before_text, after_text) {
            changes.push(MetadataChange {
                key: key.clone(),
                before: before_text.cloned(),
                after: after_text.cloned(),
            });
        } else if before.metadata_types.differ_at(&after.metadata_types, key) {
            changes.push(MetadataChange {
                key: key.clone(),
                before: with_type(before, key),
                after: with_type(after, key),
            });
        }
    }
    changes
}

fn is_same_text(before: Option<&String>, after: Option<&String>) -> bool {
    match (before, after) {
        (Some(before), Some(after)) => before == after || is_same_json(before, after),
        _ => before == after,
    }
}

/// A value as it is shown when only its type has changed.
fn with_type(origin: &Origin, key: &str) -> Option<String> {
    match (origin.metadata.get(key), origin.metadata_types.get(key)) {
        (Some(text), Some(type_name)) => Some(format!("{text} ({type_name})")),
        (None, Some(type_name)) => Some(format!("({type_name})")),
        (text, None) => text.cloned(),
    }
}

/// Whether two texts are JSON that differs in spacing and in the order of keys alone.
fn is_same_json(before: &str, after: &str) -> bool {
    json::are_equal(before, after) && long_numbers(before) == long_numbers(after)
}

/// The runs of digits that parsing could round, such as a 128-bit seed.
fn long_numbers(text: &str) -> BTreeSet<&str> {
    let runs = text.split(|character: char| !character.is_ascii_digit());
    runs.filter(|digits| digits.len() > EXACT_DIGITS).collect()
}
