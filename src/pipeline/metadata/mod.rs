//! Which header keys and sidecars differ. A sidecar is a file that is loaded with the weights.

mod sidecar;
mod summary;

use std::collections::{BTreeMap, BTreeSet};

use crate::checkpoint::Origin;
use crate::result::MetadataChange;
use crate::text::json;

/// Any whole number of this many digits fits a `u64`. The JSON parser may round a longer one.
const EXACT_DIGITS: usize = 19;

/// Sidecars are compared only between two folders; a lone file has none to lose.
pub(super) fn changes(before: &Origin, after: &Origin) -> Vec<MetadataChange> {
    let mut changes = differing(&before.metadata, &after.metadata);
    if before.is_folder && after.is_folder {
        let names: BTreeSet<&String> = before
            .sidecars
            .keys()
            .chain(after.sidecars.keys())
            .collect();
        for name in names {
            changes.extend(sidecar::change(
                name,
                before.sidecars.get(name),
                after.sidecars.get(name),
            ));
        }
    }
    changes
}

fn differing(
    before: &BTreeMap<String, String>,
    after: &BTreeMap<String, String>,
) -> Vec<MetadataChange> {
    let keys: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    let mut changes = Vec::new();
    for key in keys {
        match (before.get(key), after.get(key)) {
            (Some(before), Some(after)) if before == after || is_same_json(before, after) => {}
            (before, after) => {
                changes.push(MetadataChange {
                    key: key.clone(),
                    before: before.cloned(),
                    after: after.cloned(),
                });
            }
        }
    }
    changes
}

/// Whether two texts are JSON that differs in spacing and in the order of keys alone.
fn is_same_json(before: &str, after: &str) -> bool {
    let canonical = json::canonical(before);
    canonical.is_some()
        && canonical == json::canonical(after)
        && long_numbers(before) == long_numbers(after)
}

/// The runs of digits that parsing could round, such as a 128-bit seed.
fn long_numbers(text: &str) -> BTreeSet<&str> {
    let runs = text.split(|character: char| !character.is_ascii_digit());
    runs.filter(|digits| digits.len() > EXACT_DIGITS).collect()
}
