//! The JSON files that tell a loader which weights to read.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::dir::confined_path;
use super::file_names::MODEL_CONFIG;
use super::listing::Listing;
use crate::error::{Error, Result};
use crate::text::json;

/// Parsed JSON takes up to 70 times the room of its text. Real manifests have a few kilobytes, and
/// a config with 20,000 labels has about 2 MiB.
const MAX_MANIFEST_LEN: usize = 4 << 20;

/// The key by which a config overrides the usual names of the weights.
pub(super) const WEIGHTS_KEY: &str = "transformers_weights";

/// Reads a manifest that was found to exist.
pub(super) fn read<T: DeserializeOwned>(listing: &Listing, file: &str) -> Result<T> {
    let store = listing.open(file)?;
    let value = parse(&store.text()?).map_err(|error| error.in_file(store.name()))?;
    serde_json::from_value(value)
        .map_err(|error| Error::invalid(format!("bad manifest: {error}")).in_file(store.name()))
}

/// The folder of a component that a manifest names, ending in `/`.
pub(super) fn subfolder(name: &str) -> Result<String> {
    match confined_path(name.trim_end_matches('/')) {
        Some(path) => Ok(format!("{path}/")),
        None => Err(Error::invalid(format!(
            "the component \"{name}\" is outside its folder"
        ))),
    }
}

/// The weights file or shard index that the folder's config names, if it names one.
pub(super) fn configured_weights(listing: &Listing) -> Result<Option<String>> {
    if !listing.has(MODEL_CONFIG)? {
        return Ok(None);
    }
    let store = listing.open(MODEL_CONFIG)?;
    weights_in_config(&store.text()?).map_err(|error| error.in_file(store.name()))
}

/// How many layers the folder's config gives its model, if it says.
pub(super) fn layer_count(listing: &Listing) -> Result<Option<u64>> {
    if !listing.has(MODEL_CONFIG)? {
        return Ok(None);
    }
    let Ok(config) = parse(&listing.open(MODEL_CONFIG)?.text()?) else {
        return Ok(None);
    };
    Ok(config["num_hidden_layers"].as_u64())
}

/// Whether the folder's config, which was found to exist, is that of a model of `class`.
pub(super) fn configures_class(listing: &Listing, class: &str) -> Result<bool> {
    let Ok(config) = parse(&listing.open(MODEL_CONFIG)?.text()?) else {
        return Ok(false);
    };
    // The first is the key of diffusers, and the second that of transformers.
    Ok(config["_class_name"] == class || config["architectures"][0] == class)
}

fn weights_in_config(text: &str) -> Result<Option<String>> {
    let config = match parse(text) {
        Ok(config) => config,
        Err(error) if text.contains(WEIGHTS_KEY) => return Err(error),
        // Many programs have a `config.json`. One that has no say in the weights is only compared.
        Err(_) => return Ok(None),
    };
    let value = &config[WEIGHTS_KEY];
    if value.is_null() {
        return Ok(None);
    }
    match value.as_str().and_then(confined_path) {
        Some(file) => Ok(Some(file)),
        None => Err(Error::invalid(format!(
            "{WEIGHTS_KEY} is {value}, which is no file in its folder"
        ))),
    }
}

fn parse(text: &str) -> Result<Value> {
    if text.len() > MAX_MANIFEST_LEN {
        let cause = format!(
            "a manifest of {} bytes is past the limit of 4 MiB",
            text.len()
        );
        return Err(Error::limit(cause));
    }
    json::parse(text).map_err(|error| Error::invalid(format!("bad JSON: {error}")))
}
