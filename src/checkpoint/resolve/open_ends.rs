//! Numbered shards without an index, whose names cannot show that the first or the last is lost.

use std::collections::BTreeSet;

use super::file_names::MODEL_CONFIG;
use super::listing::Listing;
use super::{manifest, numbering};
use crate::checkpoint::Contents;
use crate::error::Result;
use crate::text::some_of;

/// How many shards a message names before it counts the rest.
const MAX_SHARDS_NAMED: usize = 3;

/// Records a fault if the config shows that `contents`, read from `files`, lacks such a shard. If
/// nothing shows it either way, records a note.
pub(super) fn check(listing: &Listing, files: &[String], contents: &mut Contents) -> Result<()> {
    let ends = numbering::open_ends(files);
    // The parts of a GGUF file count themselves in their headers.
    if ends.is_empty() || contents.gguf.is_some() {
        return Ok(());
    }
    let folder = listing.dir.label("");
    let ends = some_of(&ends, MAX_SHARDS_NAMED);
    if let Some(count) = manifest::layer_count(listing)?
        && let Some(layer) = first_missing_layer(contents, count)
    {
        contents.malformed.push(format!(
            "{folder}: no shard holds layer {layer} of the {count} in {MODEL_CONFIG}, so {ends} may be lost"
        ));
    } else {
        contents.notes.push(format!(
            "{folder} has no shard index, so nothing shows whether there was also {ends}"
        ));
    }
    Ok(())
}

/// A tensor's layer is taken to be the first number among the parts of its name.
fn first_missing_layer(contents: &Contents, count: u64) -> Option<u64> {
    let mut layers = BTreeSet::new();
    for tensor in &contents.tensors {
        let mut parts = tensor.name().split('.');
        layers.extend(parts.find_map(|part| part.parse::<u64>().ok()));
    }
    // Some models name no layers, and some, such as ALBERT, store one and repeat it.
    if layers.iter().all(|&layer| layer == 0) {
        return None;
    }
    // Some number their layers from 1.
    if layers.len() as u64 >= count {
        return None;
    }
    (0..count).find(|layer| !layers.contains(layer))
}
