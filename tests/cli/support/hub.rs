//! A stand-in for the Hugging Face Hub, on loopback.

use std::collections::HashMap;
use std::sync::Mutex;

use serde_json::{Value, json};

use super::server::{Request, Response, Server};

/// The commit that `main` of `o/m` points to.
pub const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// A signed address expires after this many requests, and the client must ask the Hub for another.
const USES_OF_A_SIGNED_ADDRESS: usize = 2;

/// A Hub that knows three repositories:
///
/// - `o/m` holds one file, `model.safetensors`;
/// - `o/old` has been renamed to `o/m`;
/// - `o/gated` has terms that nobody has accepted.
pub struct FakeHub {
    /// The server for `HF_ENDPOINT`. It redirects to signed addresses on `cdn`.
    pub endpoint: Server,
    /// The server that holds the weights, on another origin.
    pub cdn: Server,
}

impl FakeHub {
    /// Starts both servers, with `weights` as the content of `model.safetensors`.
    pub fn start(weights: &'static [u8]) -> Self {
        let cdn = start_cdn(weights);
        let cdn_url = cdn.url.clone();
        let endpoint = Server::start(move |request| answer(request, &cdn_url));
        Self { endpoint, cdn }
    }
}

fn start_cdn(weights: &'static [u8]) -> Server {
    let uses_by_address: Mutex<HashMap<String, usize>> = Mutex::default();
    Server::start(move |request| {
        let mut uses_by_address = uses_by_address.lock().unwrap();
        let uses = uses_by_address.entry(request.target.clone()).or_default();
        *uses += 1;
        if *uses <= USES_OF_A_SIGNED_ADDRESS {
            Response::ranged(request, weights)
        } else {
            Response::status(403)
        }
    })
}

fn answer(request: &Request, cdn_url: &str) -> Response {
    let segments: Vec<&str> = request.target.split('/').skip(1).collect();
    match segments.as_slice() {
        ["o", "gated", ..] => error(403, "GatedRepo"),
        ["o", "old", rest @ ..] => redirect(307, &format!("/o/m/{}", rest.join("/"))),
        ["o", "m", "resolve", "main" | COMMIT, "model.safetensors"] => {
            let signed_address = format!("{cdn_url}/blob?signature={}", request.index);
            redirect(302, &signed_address).with_header("X-Repo-Commit", COMMIT)
        }
        ["o", "m", "resolve", "main" | COMMIT, _] => {
            error(404, "EntryNotFound").with_header("X-Repo-Commit", COMMIT)
        }
        ["api", "models", "o", "m" | "old", "tree", ..] => listing(&["model.safetensors"]),
        ["o", "m", "resolve", ..] => error(404, "RevisionNotFound"),
        _ if request.header("Authorization").is_some() => error(404, "RepoNotFound"),
        // The Hub does not tell an anonymous client whether a repository is missing or private.
        _ => error(401, "RepoNotFound"),
    }
}

/// One page of the API's list of a commit's files.
pub fn listing(paths: &[&str]) -> Response {
    let entry = |path| json!({"type": "file", "path": path});
    let entries: Value = paths.iter().map(entry).collect();
    Response::whole(entries.to_string().as_bytes())
}

fn redirect(status: u16, location: &str) -> Response {
    Response::status(status).with_header("Location", location)
}

fn error(status: u16, code: &str) -> Response {
    Response::status(status).with_header("X-Error-Code", code)
}
