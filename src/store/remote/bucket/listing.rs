//! All that is directly under one prefix. A listing that may be incomplete is an error.

use std::collections::{BTreeMap, BTreeSet};

use super::cloud::{Entry, Page};
use super::refusal::Refusal;
use super::service::{Answer, Service};
use crate::error::{Error, Result};
use crate::store::remote::fault::{Cost, Fault};
use crate::store::remote::retry::retry;

/// Ends a listing whose pages never do. A page names up to 1,000 objects, or 5,000 in Azure.
const MAX_PAGES: usize = 1000;

/// Twice what 5,000 objects with keys of the greatest length take.
const MAX_PAGE_LEN: u64 = 20 << 20;

/// How much of a folder's names and tags is held: a million objects, at a hundred bytes each.
const MAX_TEXT_MEGABYTES: usize = 100;

/// Hadoop and EMR mark the folder `NAME` with an empty object named `NAME_$folder$`.
const HADOOP_MARKER_SUFFIX: &str = "_$folder$";

/// Why there is no listing.
pub(super) enum Unlisted {
    /// The service refused the first page, so nothing is known of the folder.
    Refused(Error),
    /// The service gave no answer, through all the attempts that a request gets.
    Unavailable(Error),
    /// What the service gave may be incomplete.
    Unusable(Error),
}

impl From<Unlisted> for Error {
    fn from(unlisted: Unlisted) -> Self {
        let (Unlisted::Refused(error) | Unlisted::Unavailable(error) | Unlisted::Unusable(error)) =
            unlisted;
        error
    }
}

#[derive(Default)]
pub(super) struct Listing {
    /// Whether any key starts with the prefix, if only the folder's own marker.
    pub exists: bool,
    /// By their bare names. That of an object whose key is the prefix itself is empty.
    pub files: BTreeMap<String, Entry>,
    pub subfolders: BTreeSet<String>,
}

impl Listing {
    pub fn fetch(service: &Service, prefix: &str) -> Result<Self, Unlisted> {
        let mut listing = Self::default();
        let mut token = None;
        let mut tokens_seen = BTreeSet::new();
        let mut text_len = 0;
        for page_number in 1..=MAX_PAGES {
            let answer = retry(|_| fetch_page(service, prefix, token.as_deref()));
            let page = match answer.map_err(Unlisted::Unavailable)? {
                PageAnswer::Granted(page) => page,
                PageAnswer::Refused(refusal) => {
                    let error = service.explain_listing(&refusal);
                    return Err(match page_number {
                        1 => Unlisted::Refused(error),
                        _ => Unlisted::Unusable(error),
                    });
                }
            };
            text_len += page.text_len();
            if text_len > MAX_TEXT_MEGABYTES * 1_000_000 {
                return Err(unusable(&format!(
                    "it has more than {MAX_TEXT_MEGABYTES} MB of names"
                )));
            }
            for entry in page.objects {
                listing.add_object(prefix, entry)?;
            }
            for key in &page.prefixes {
                listing.add_common_prefix(prefix, key)?;
            }
            let Some(next) = page.next else {
                listing.drop_folder_markers();
                return Ok(listing);
            };
            if !tokens_seen.insert(next.clone()) {
                return Err(unusable("its pages lead in a circle"));
            }
            token = Some(next);
        }
        Err(unusable(&format!("it has more than {MAX_PAGES} pages")))
    }

    fn add_object(&mut self, prefix: &str, entry: Entry) -> Result<(), Unlisted> {
        self.exists = true;
        let path = below(prefix, &entry.key)?.to_owned();
        if let Some((subfolder, _)) = path.split_once('/') {
            self.subfolders.insert(subfolder.to_owned());
        } else if self.files.insert(path, entry).is_some() {
            return Err(unusable("it names an object twice"));
        }
        Ok(())
    }

    fn add_common_prefix(&mut self, prefix: &str, key: &str) -> Result<(), Unlisted> {
        self.exists = true;
        let path = below(prefix, key)?;
        if let Some((subfolder, _)) = path.split_once('/') {
            self.subfolders.insert(subfolder.to_owned());
        } else if !path.is_empty() {
            return Err(unusable("it names a subfolder that does not end in /"));
        }
        Ok(())
    }

    /// Tools mark a folder with an empty object: `NAME/`, `NAME` or `NAME_$folder$`.
    fn drop_folder_markers(&mut self) {
        let subfolders = &self.subfolders;
        self.files.retain(|name, entry| {
            let is_named_as_marker = name.is_empty()
                || subfolders.contains(name)
                || name.ends_with(HADOOP_MARKER_SUFFIX);
            entry.len > 0 || !is_named_as_marker
        });
    }
}

enum PageAnswer {
    Granted(Page),
    Refused(Refusal),
}

fn fetch_page(service: &Service, prefix: &str, token: Option<&str>) -> Result<PageAnswer, Fault> {
    let mut reply = match service.get_page(prefix, token)? {
        Answer::Granted(reply) => reply,
        Answer::Refused(refusal) => return Ok(PageAnswer::Refused(refusal)),
    };
    let body = reply.response.body_mut().with_config();
    let bytes = match body.limit(MAX_PAGE_LEN).read_to_vec() {
        Err(ureq::Error::BodyExceedsLimit(_)) => {
            let why = format!("a page is longer than {} MiB", MAX_PAGE_LEN >> 20);
            return Err(Fault::Permanent(unusable(&why).into()));
        }
        bytes => bytes?,
    };
    if let Ok(xml) = str::from_utf8(&bytes)
        && let Some(page) = service.cloud.parse_page(xml)
    {
        return Ok(PageAnswer::Granted(page));
    }
    // S3 may break off a reply after it has said 200, so this is worth another attempt.
    let cause = "the listing is cut short, or is no listing";
    Err(Fault::transient(cause, Cost::High))
}

/// What follows `prefix` in `key`.
fn below<'a>(prefix: &str, key: &'a str) -> Result<&'a str, Unlisted> {
    key.strip_prefix(prefix)
        .ok_or_else(|| unusable("it names an object outside the folder"))
}

pub(super) fn unusable(why: &str) -> Unlisted {
    Unlisted::Unusable(Error::remote(
        format!("the folder's listing cannot be used: {why}"),
        "check the endpoint, or give the address of a weights file or of its *.index.json",
    ))
}
