//! The ways in which a place on the Hub is written: as `hf://…`, and as the URLs of its site.

use url::Url;

use crate::error::{Error, Result};
use crate::store::remote::urls;

const DEFAULT_REVISION: &str = "main";

/// The hosts whose pages are the Hub's, whatever the endpoint is.
const PUBLIC_HOSTS: [&str; 3] = ["huggingface.co", "www.huggingface.co", "hf.co"];

/// The pages of a repository whose paths go on with a revision, and perhaps a file or folder.
const REVISION_PAGES: [&str; 5] = ["tree", "blob", "resolve", "raw", "commit"];

/// The hexadecimal digits of a SHA-1 hash.
const COMMIT_LEN: usize = 40;

/// A repository, or a file or folder in one.
///
/// No part of it can lead out of a folder, so it is safe to build paths in the local cache from.
#[derive(Debug, PartialEq)]
pub(in crate::store::remote) struct Address {
    pub(super) repo_type: RepoType,
    /// `owner/name`, or a bare name.
    pub(super) repo: String,
    /// A branch, tag, ref or commit, if one was given.
    pub(super) revision: Option<String>,
    /// Empty for the whole repository.
    pub(super) path: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum RepoType {
    Model,
    Dataset,
    Space,
}

impl RepoType {
    const ALL: [Self; 3] = [Self::Model, Self::Dataset, Self::Space];

    /// Its name in URLs and in the local cache.
    pub fn plural(self) -> &'static str {
        match self {
            Self::Model => "models",
            Self::Dataset => "datasets",
            Self::Space => "spaces",
        }
    }

    /// Takes the type off the front of a path. Where none is stated, it is a model's.
    fn take(segments: &mut &[&str]) -> Self {
        // Unless an owner and a name follow it, the first segment is the owner.
        let [first, _owner, _name, ..] = segments else {
            return Self::Model;
        };
        let Some(stated) = Self::ALL.into_iter().find(|known| known.plural() == *first) else {
            return Self::Model;
        };
        *segments = &segments[1..];
        stated
    }
}

impl Address {
    /// Parses what follows `hf://`: `[type/]owner/name[@revision][/path]`.
    pub fn parse(text: &str) -> Result<Self> {
        let without_query = text.split('?').next().unwrap_or_default();
        let segments: Vec<&str> = without_query.trim_end_matches('/').split('/').collect();
        let mut segments = segments.as_slice();
        let repo_type = RepoType::take(&mut segments);

        let has_owner = segments.len() > 1 && !segments[0].contains('@');
        let (repo, rest) = segments.split_at(if has_owner { 2 } else { 1 });
        let repo = repo.join("/");
        let address = match repo.split_once('@') {
            Some((repo, revision)) => Self::with_revision(repo_type, repo, revision, rest),
            None => Self::new(repo_type, &repo, None, rest),
        };
        address.ok_or_else(|| {
            Error::usage(
                "this is not a valid hf:// address",
                "write hf://owner/name[@revision][/path]",
            )
        })
    }

    /// The address of a repository's page, or of a folder or file in it. `None` for any other URL.
    pub fn of_page(url: &Url, endpoint: &Url) -> Option<Self> {
        let is_public = PUBLIC_HOSTS.contains(&url.host_str()?);
        let path = match path_under(endpoint, url) {
            Some(path) => path,
            None if is_public => url.path(),
            None => return None,
        };
        let segments: Vec<&str> = path.trim_matches('/').split('/').collect();
        let mut segments = segments.as_slice();
        let repo_type = RepoType::take(&mut segments);

        let [owner, name, within @ ..] = segments else {
            return None;
        };
        let repo = format!("{owner}/{name}");
        // Another endpoint may serve plain files and folders beside its repositories.
        let may_be_plain = !is_public && (name.contains('.') || path.ends_with('/'));
        match within {
            [] if !may_be_plain => Self::new(repo_type, &repo, None, &[]),
            [page, revision, rest @ ..] if REVISION_PAGES.contains(page) => {
                let rest: Vec<String> = rest.iter().map(|segment| urls::decode(segment)).collect();
                let rest: Vec<&str> = rest.iter().map(String::as_str).collect();
                Self::with_revision(repo_type, &repo, revision, &rest)
            }
            _ => None,
        }
    }

    /// `first` is the revision's first segment, still percent-encoded. `rest` is all that follows.
    fn with_revision(repo_type: RepoType, repo: &str, first: &str, rest: &[&str]) -> Option<Self> {
        // Only these two kinds of ref hold a bare slash.
        if first == "refs"
            && let [group @ ("pr" | "convert"), name, path @ ..] = rest
        {
            return Self::new(repo_type, repo, Some(format!("refs/{group}/{name}")), path);
        }
        Self::new(repo_type, repo, Some(urls::decode(first)), rest)
    }

    /// `None` if any part is not valid.
    fn new(
        repo_type: RepoType,
        repo: &str,
        revision: Option<String>,
        path: &[&str],
    ) -> Option<Self> {
        let is_valid = repo.split('/').all(is_valid_name)
            && revision.as_deref().is_none_or(stays_inside)
            && path.iter().all(|segment| stays_inside(segment));
        if !is_valid {
            return None;
        }
        Some(Self {
            repo_type,
            repo: repo.to_owned(),
            revision,
            path: path.join("/"),
        })
    }

    pub(super) fn revision_or_default(&self) -> &str {
        self.revision.as_deref().unwrap_or(DEFAULT_REVISION)
    }

    /// As `hf://`, with `path` in the repository.
    pub(super) fn label(&self, path: &str) -> String {
        let repo = self.site_path();
        let label = match &self.revision {
            Some(revision) => format!("hf://{repo}@{revision}/{path}"),
            None => format!("hf://{repo}/{path}"),
        };
        label.trim_end_matches('/').to_owned()
    }

    /// The URL under which the files of `revision` are served.
    pub(super) fn files_url(&self, endpoint: &Url, revision: &str) -> Url {
        let repo_url = urls::join(endpoint, self.site_path().split('/'));
        urls::join(&repo_url, ["resolve", revision])
    }

    /// The URL at which the Hub's API lists all the files of `revision`.
    pub(super) fn listing_url(&self, endpoint: &Url, revision: &str) -> Url {
        let api_url = urls::join(endpoint, ["api", self.repo_type.plural()]);
        let repo_url = urls::join(&api_url, self.repo.split('/'));
        let mut url = urls::join(&repo_url, ["tree", revision]);
        url.query_pairs_mut().append_pair("recursive", "true");
        url
    }

    /// The repository's path on the Hub's site, where a model's type is left out.
    fn site_path(&self) -> String {
        match self.repo_type {
            RepoType::Model => self.repo.clone(),
            other => format!("{}/{}", other.plural(), self.repo),
        }
    }
}

/// Whether a revision is a full commit hash.
pub(super) fn is_commit(revision: &str) -> bool {
    revision.len() == COMMIT_LEN && revision.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// What follows `endpoint` in `url`, if `url` starts with it.
fn path_under<'a>(endpoint: &Url, url: &'a Url) -> Option<&'a str> {
    if url.origin() != endpoint.origin() {
        return None;
    }
    let prefix = endpoint.path().trim_end_matches('/');
    url.path().strip_prefix(prefix)
}

/// Whether this may be the name of an owner or of a repository.
fn is_valid_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    !name.is_empty() && !name.starts_with('.') && name.chars().all(is_allowed)
}

/// Whether `path`, joined to a folder, names something inside that folder.
fn stays_inside(path: &str) -> bool {
    path.split(['/', '\\'])
        .all(|segment| !matches!(segment, "" | "." | ".."))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One place, as it follows `hf://` and as the address of its page.
    struct Spellings {
        short: &'static str,
        page: &'static str,
    }

    const PLACES: [Spellings; 3] = [
        Spellings {
            short: "a/b.1",
            page: "https://huggingface.co/a/b.1",
        },
        Spellings {
            short: "a/b@main/x y/m.bin",
            page: "https://huggingface.co/a/b/blob/main/x%20y/m.bin?download=true",
        },
        Spellings {
            short: "datasets/a/b@refs/pr/3/sub",
            page: "https://hub.example/datasets/a/b/tree/refs%2Fpr%2F3/sub",
        },
    ];

    fn of_page(page: &str) -> Option<Address> {
        let endpoint = Url::parse("https://hub.example").unwrap();
        Address::of_page(&Url::parse(page).unwrap(), &endpoint)
    }

    #[test]
    fn an_address_is_labelled_as_it_was_written() {
        for Spellings { short, .. } in PLACES {
            let address = Address::parse(short).unwrap();
            assert_eq!(address.label(&address.path), format!("hf://{short}"));
        }
    }

    #[test]
    fn a_page_and_its_hf_form_are_one_address() {
        for Spellings { short, page } in PLACES {
            assert_eq!(of_page(page), Some(Address::parse(short).unwrap()));
        }
    }

    #[test]
    fn a_page_on_another_host_is_not_the_hubs() {
        assert_eq!(of_page("https://other.example/a/b"), None);
    }

    #[test]
    fn a_missing_or_malformed_part_is_refused() {
        for text in ["", "a/b@", "a b/c"] {
            assert!(Address::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_part_that_leads_out_of_its_folder_is_refused() {
        for text in ["a/../b", "a/b@..%2F..", "a/b/../c"] {
            assert!(Address::parse(text).is_err(), "{text}");
        }
    }
}
