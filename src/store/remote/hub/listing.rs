//! Asks the Hub's API for a commit's files, a page at a time.

use serde::Deserialize;
use ureq::http::StatusCode;
use url::Url;

use super::tree::Tree;
use crate::error::{Error, Result};
use crate::store::MAX_HEADER_LEN;
use crate::store::remote::client::{Client, RequestKind};
use crate::store::remote::fault::Fault;
use crate::store::remote::reply::Reply;
use crate::store::remote::retry::{Attempt, retry};

/// Ends a listing whose pages lead in a circle.
const MAX_PAGES: usize = 1000;

struct Page {
    json: Vec<u8>,
    next: Option<Url>,
}

#[derive(Deserialize)]
struct Entry {
    /// `file` or `directory`.
    #[serde(rename = "type")]
    kind: String,
    path: String,
}

/// `None` if the server is a mirror without the API. Any other failure is an error, since a
/// repository that was not listed is not known to be empty.
pub(super) fn fetch(client: &Client, first_page: &Url) -> Result<Option<Tree>> {
    let mut tree = Tree::default();
    let mut url = first_page.clone();
    let mut total_len = 0;
    for _ in 0..MAX_PAGES {
        let Some(page) = retry(|attempt| fetch_page(client, &url, attempt))? else {
            if url == *first_page {
                return Ok(None);
            }
            return Err(cannot_list("one of its pages is missing"));
        };
        total_len += page.json.len() as u64;
        if total_len > MAX_HEADER_LEN {
            break;
        }
        add_files(&page.json, &mut tree)?;
        match page.next {
            Some(next) => url = next,
            None => return Ok(Some(tree)),
        }
    }
    Err(cannot_list("the listing is too long"))
}

/// `None` if the server knows no such address.
fn fetch_page(client: &Client, url: &Url, attempt: Attempt) -> Result<Option<Page>, Fault> {
    let mut reply = client.send(&RequestKind::Get, url, attempt)?;
    if lacks_api(&reply) {
        return Ok(None);
    }
    if reply.status() != StatusCode::OK {
        return Err(Fault::Permanent(cannot_list(&reply.cause())));
    }
    let body = reply.response.body_mut().with_config();
    Ok(Some(Page {
        json: body.limit(MAX_HEADER_LEN).read_to_vec()?,
        next: reply.next_page(),
    }))
}

/// The API itself gives a code with each 404.
fn lacks_api(reply: &Reply) -> bool {
    let is_unknown = matches!(
        reply.status(),
        StatusCode::NOT_FOUND | StatusCode::NOT_IMPLEMENTED
    );
    is_unknown && reply.header("x-error-code").is_none()
}

fn add_files(json: &[u8], tree: &mut Tree) -> Result<()> {
    let entries: Vec<Entry> = serde_json::from_slice(json)
        .map_err(|error| cannot_list(&format!("the reply is no list of files: {error}")))?;
    for entry in entries {
        if entry.kind != "directory" {
            tree.insert(entry.path)?;
        }
    }
    Ok(())
}

fn cannot_list(why: &str) -> Error {
    Error::remote(
        format!("the repository cannot be listed: {why}"),
        "check HF_TOKEN and HF_ENDPOINT, or add the path of the weights file or of its index",
    )
}
