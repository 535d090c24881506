//! Which header keys and config files differ.

use std::collections::{BTreeMap, BTreeSet};

use crate::checkpoint::Contents;
use crate::result::MetadataChange;
use crate::text::json;

/// Config files are compared only between two folders; a lone file has none to lose.
pub(crate) fn changes(before: &Contents, after: &Contents) -> Vec<MetadataChange> {
    let mut changes = differing(&before.metadata, &after.metadata);
    if before.is_folder && after.is_folder {
        changes.extend(differing(&before.configs, &after.configs));
    }
    changes
}

fn differing(
    before: &BTreeMap<String, String>,
    after: &BTreeMap<String, String>,
) -> Vec<MetadataChange> {
    let same_json = |a: &str, b: &str| {
        json::canonical(a).is_some_and(|a| Some(a) == json::canonical(b))
            && long_numbers(a) == long_numbers(b)
    };
    let keys: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let changed = keys.into_iter().filter(|&key| {
        !before
            .get(key)
            .zip(after.get(key))
            .is_some_and(|(a, b)| a == b || same_json(a, b))
    });
    changed
        .map(|key| MetadataChange {
            key: key.clone(),
            before: before.get(key).cloned(),
            after: after.get(key).cloned(),
        })
        .collect()
}

/// The runs of digits that parsing could round, such as a 128-bit seed.
fn long_numbers(text: &str) -> BTreeSet<&str> {
    text.split(|c: char| !c.is_ascii_digit())
        .filter(|digits| digits.len() > 19)
        .collect()
}
