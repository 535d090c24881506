//! All that is directly under one prefix. A listing that may be incomplete is an error.

use std::collections::{BTreeMap, BTreeSet};

use super::cloud::{Entry, Page};
use super::service::{Answer, Service};
use crate::error::{Error, Result};
use crate::store::MAX_HEADER_LEN;
use crate::store::remote::fault::{Cost, Fault};
use crate::store::remote::retry::retry;

/// Ends a listing whose pages never do. A page names up to 1,000 objects, or 5,000 in Azure.
const MAX_PAGES: usize = 1000;

/// Twice what 5,000 objects with keys of the greatest length take.
const MAX_PAGE_LEN: u64 = 20 << 20;

#[derive(Default)]
pub(super) struct Listing {
    /// Whether any key starts with the prefix, if only the folder's own marker.
    pub exists: bool,
    /// By their bare names.
    pub files: BTreeMap<String, Entry>,
    pub subfolders: BTreeSet<String>,
}

impl Listing {
    pub fn fetch(service: &Service, prefix: &str) -> Result<Self> {
        let mut listing = Self::default();
        let mut token = None;
        let mut tokens_seen = BTreeSet::new();
        let mut kept_len = 0;
        while tokens_seen.len() < MAX_PAGES && kept_len <= MAX_HEADER_LEN {
            let page = retry(|_| fetch_page(service, prefix, token.as_deref()))?;
            kept_len += page.text_len() as u64;
            for entry in page.objects {
                listing.add_object(prefix, entry)?;
            }
            for key in &page.prefixes {
                listing.add_subfolder(below(prefix, key)?);
            }
            let Some(next) = page.next else {
                listing.drop_folder_markers();
                return Ok(listing);
            };
            if !tokens_seen.insert(next.clone()) {
                return Err(cannot_list("its pages lead in a circle"));
            }
            token = Some(next);
        }
        Err(cannot_list("it is too long"))
    }

    fn add_object(&mut self, prefix: &str, entry: Entry) -> Result<()> {
        self.exists = true;
        let name = below(prefix, &entry.key)?.to_owned();
        // The folder's own marker has the prefix for its key.
        if name.is_empty() || name.contains('/') {
            self.add_subfolder(&name);
        } else if self.files.insert(name, entry).is_some() {
            return Err(cannot_list("it names an object twice"));
        }
        Ok(())
    }

    /// Adds the folder with which `path` starts, if it has one.
    fn add_subfolder(&mut self, path: &str) {
        self.exists = true;
        if let Some((name, _)) = path.split_once('/') {
            self.subfolders.insert(name.to_owned());
        }
    }

    /// Some tools mark a folder with an empty object of its name.
    fn drop_folder_markers(&mut self) {
        let subfolders = &self.subfolders;
        self.files
            .retain(|name, entry| entry.len > 0 || !subfolders.contains(name));
    }
}

fn fetch_page(service: &Service, prefix: &str, token: Option<&str>) -> Result<Page, Fault> {
    let mut reply = match service.get_page(prefix, token)? {
        Answer::Granted(reply) => reply,
        Answer::Refused(refusal) => {
            return Err(Fault::Permanent(service.explain_listing(&refusal)));
        }
    };
    let body = reply.response.body_mut().with_config();
    let bytes = match body.limit(MAX_PAGE_LEN).read_to_vec() {
        Err(ureq::Error::BodyExceedsLimit(_)) => {
            return Err(Fault::Permanent(cannot_list("a page is too long")));
        }
        bytes => bytes?,
    };
    let xml = str::from_utf8(&bytes).ok();
    // S3 may break off a reply after it has said 200, so this is worth another attempt.
    xml.and_then(|xml| service.cloud.parse_page(xml))
        .ok_or_else(|| Fault::transient("the listing is cut short, or is no listing", Cost::High))
}

/// What follows `prefix` in `key`.
fn below<'a>(prefix: &str, key: &'a str) -> Result<&'a str> {
    key.strip_prefix(prefix)
        .ok_or_else(|| cannot_list("it names an object outside the folder"))
}

fn cannot_list(why: &str) -> Error {
    Error::remote(
        format!("the folder's listing cannot be used: {why}"),
        "check the endpoint, or give the address of the weights file or of its index",
    )
}
