//! Turns the Hub's refusals into errors, each with its own next step.

use ureq::http::StatusCode;
use url::Url;

use super::address::Address;
use crate::error::{Error, ErrorKind};
use crate::store::remote::client::Client;
use crate::store::remote::reply::Reply;

/// What a refusal means. `None` if the reply is no refusal, or says only that one file is missing.
pub(super) fn explain(reply: &Reply, client: &Client, address: &Address) -> Option<Error> {
    let status = reply.status();
    let code = reply.header("x-error-code");
    if code == Some("GatedRepo") {
        return Some(gated());
    }
    if code == Some("RevisionNotFound") {
        return Some(no_such_revision(address));
    }
    if code == Some("RepoNotFound") || status == StatusCode::UNAUTHORIZED {
        return Some(no_such_repository(status, client));
    }
    if !reply.is_error() || status == StatusCode::NOT_FOUND {
        return None;
    }
    if status == StatusCode::FORBIDDEN {
        return Some(Error::remote(
            "the Hub denies access to this repository (403)",
            "check its name, and that HF_TOKEN may read it",
        ));
    }
    let cause = format!("the Hub answered {status}");
    Some(Error::remote(cause, "check the address and HF_ENDPOINT"))
}

/// Whether the Hub says that the file at `url` is not in the commit.
///
/// A 404 from the storage that it redirects to does not: the Hub has then found the file.
pub(super) fn means_no_such_file(reply: &Reply, url: &Url) -> bool {
    let is_from_hub =
        reply.url.origin() == url.origin() || reply.header("x-error-code") == Some("EntryNotFound");
    reply.status() == StatusCode::NOT_FOUND && is_from_hub
}

/// For a reply that holds neither a file nor the news that there is none.
pub(super) fn not_delivered(reply: &Reply) -> Error {
    let cause = format!("the Hub did not deliver this file: {}", reply.cause());
    Error::remote(cause, "check HF_ENDPOINT, and try again")
}

fn gated() -> Error {
    Error::remote(
        "this repository is gated",
        "accept its terms on its page on the Hub, and set HF_TOKEN to a token of that account",
    )
}

fn no_such_revision(address: &Address) -> Error {
    let revision = address.revision_or_default();
    Error::new(
        ErrorKind::NotFound,
        format!("the repository has no revision \"{revision}\""),
        "give a branch, tag or commit that it has after the @",
    )
}

fn no_such_repository(status: StatusCode, client: &Client) -> Error {
    // Without a token, the Hub does not say whether a repository is missing or private.
    if !client.has_credentials() {
        return Error::new(
            ErrorKind::NotFound,
            "the repository was not found, or is private",
            "check its name; for a private one, set HF_TOKEN or run `hf auth login`",
        );
    }
    if status == StatusCode::UNAUTHORIZED {
        return Error::remote(
            "the Hub did not accept the token, or the repository was not found",
            "check the name; set HF_TOKEN to a valid token",
        );
    }
    Error::new(
        ErrorKind::NotFound,
        "the repository was not found, or is private to another account",
        "check its name, and that your token may read it",
    )
}
