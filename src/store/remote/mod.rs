//! Checkpoints on the Hugging Face Hub, at a URL or in a bucket, read by range. Nothing is left on
//! disk.
//!
//! Each layer uses only those below it, and [`urls`]:
//!
//! | module | its job |
//! |---|---|
//! | `bucket` | the objects of S3, Google Cloud Storage or Azure, as a folder |
//! | [`hub`] | a repository at one commit, from the local cache or from a site |
//! | [`site`] | the files under one base URL, as a folder |
//! | [`read_ahead`] | those files as stores, fetched before they are read |
//! | [`route`] | the address at which a URL's ranges are asked for, as redirects expire |
//! | [`object`] | one file's ranges, all from the same version of it |
//! | [`whole`] | the limit on files from a server that ignores `Range` |
//! | [`client`], [`body`], [`reply`] | one request with its redirects, and what comes back |
//! | [`proxy`] | which proxy a request goes through |
//! | [`retry`], [`fault`] | which failures are worth another attempt, and how many |

mod body;
#[cfg(feature = "buckets")]
pub(super) mod bucket;
mod client;
mod fault;
mod hub;
mod object;
mod proxy;
mod read_ahead;
mod reply;
mod retry;
mod route;
mod site;
mod urls;
mod whole;

use url::Url;

use super::{HubOptions, IsFileName, Place};
use crate::error::{Error, Result};
use hub::Address;

const PUBLIC_HUB: &str = "https://huggingface.co";

/// The place at an `hf://` address, at the address of a page on the Hub, or at any other URL.
pub(super) fn locate(
    source: &str,
    options: &HubOptions,
    is_file_name: IsFileName,
) -> Result<Place> {
    let endpoint = options.endpoint.as_deref().unwrap_or(PUBLIC_HUB);
    let endpoint = parse_url(endpoint, "HF_ENDPOINT")?;
    if let Some(address) = source.strip_prefix("hf://") {
        return hub::locate(Address::parse(address)?, &endpoint, options, is_file_name);
    }
    let url = parse_url(source, "the address")?;
    match Address::of_page(&url, &endpoint) {
        Some(address) => hub::locate(address, &endpoint, options, is_file_name),
        None => site::locate(&url),
    }
}

/// An error calls the text `what`. The text is not quoted, because it may hold a password.
fn parse_url(text: &str, what: &str) -> Result<Url> {
    Url::parse(text).map_err(|error| {
        let cause = format!("{what} is not a valid URL: {error}");
        Error::usage(cause, "check it for typing errors")
    })
}
