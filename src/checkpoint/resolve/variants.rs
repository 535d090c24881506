//! Tells a variant of the weights from a part of them, where the tag in a file's name could be either.
//!
//! `model.v2.safetensors` may be the whole model once more, and `model.decoder.safetensors` the only
//! copy of its decoder. Their tensors' names decide.

use std::collections::{BTreeMap, BTreeSet};

use super::file_names;
use super::listing::Listing;
use crate::error::Result;

/// The tagged files that nothing shows to be variants of the weights in the files `plain`.
pub(super) fn tagged_parts(listing: &Listing, plain: &[String]) -> Result<Vec<String>> {
    let doubtful = files_by_unknown_tag(listing);
    if doubtful.is_empty() {
        return Ok(Vec::new());
    }
    let plain_names = tensor_names(listing, plain)?;
    let mut parts = Vec::new();
    for files in doubtful.into_values() {
        if tensor_names(listing, &files)? != plain_names {
            parts.extend(files);
        }
    }
    Ok(parts)
}

fn files_by_unknown_tag(listing: &Listing) -> BTreeMap<String, Vec<String>> {
    let mut by_tag: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for file in listing.weight_files() {
        if let Some(tag) = file_names::variant_of(&file)
            && !file_names::is_known_variant(tag)
        {
            by_tag.entry(tag.to_owned()).or_default().push(file);
        }
    }
    by_tag
}

fn tensor_names(listing: &Listing, files: &[String]) -> Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    for contents in listing.dir.read_files(files, "the folder lists it")? {
        for tensor in &contents.tensors {
            names.insert(tensor.name().to_owned());
        }
    }
    Ok(names)
}
