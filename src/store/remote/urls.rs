//! Builds URLs from names, and turns them back into text that is safe to show.

use percent_encoding::percent_decode_str;
use url::Url;

/// `url` with more path segments, each percent-encoded. Its query stays.
pub(super) fn join<'a>(url: &Url, segments: impl IntoIterator<Item = &'a str>) -> Url {
    let mut url = url.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

/// `url` without its last path segment. Its query stays.
pub(super) fn parent(url: &Url) -> Url {
    let mut url = url.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop();
    }
    url
}

/// The last path segment, decoded. It is empty if the path ends in `/`.
pub(super) fn file_name(url: &Url) -> String {
    decode(url.path().rsplit('/').next().unwrap_or_default())
}

/// Undoes percent-encoding.
pub(super) fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// An address without its password and query, which may be secrets.
pub(super) fn without_secrets(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}
