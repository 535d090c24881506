//! Checkpoints on the Hugging Face Hub or at a URL, read by range. Nothing is saved to disk.

mod address;
mod cache;
mod http;
mod hub;
mod object;
mod segments;
mod site;

use url::Url;

use super::{HubOptions, Place};
use crate::error::{Error, Result};
use address::Address;

pub(super) fn locate(source: &str, options: &HubOptions) -> Result<Place> {
    // The text is not quoted, because it may hold a password.
    let parse = |text: &str, what: &str| {
        Url::parse(text).map_err(|error| {
            Error::usage(
                format!("{what} is not a valid URL: {error}"),
                "check it for typing errors",
            )
        })
    };
    let endpoint = parse(
        options
            .endpoint
            .as_deref()
            .unwrap_or("https://huggingface.co"),
        "HF_ENDPOINT",
    )?;
    if let Some(address) = source.strip_prefix("hf://") {
        return hub::locate(Address::parse(address)?, &endpoint, options);
    }
    let url = parse(source, "the address")?;
    match Address::of_page(&url, &endpoint) {
        Some(address) => hub::locate(address, &endpoint, options),
        None => site::locate(&url),
    }
}
