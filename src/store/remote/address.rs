//! The ways in which a place on the Hub is written.

use url::Url;

use super::site::decoded;
use crate::error::{Error, Result};

const KINDS: [&str; 3] = ["models", "datasets", "spaces"];

#[derive(Debug, PartialEq)]
pub(super) struct Address {
    /// One of [`KINDS`].
    pub kind: &'static str,
    /// `owner/name`.
    pub repo: String,
    pub revision: Option<String>,
    pub path: String,
}

/// Takes the repository's kind off the front.
fn kind<'a>(segments: &'a [&'a str]) -> (&'static str, &'a [&'a str]) {
    let stated = KINDS
        .into_iter()
        .find(|kind| segments.len() > 2 && segments[0] == *kind);
    (
        stated.unwrap_or(KINDS[0]),
        &segments[usize::from(stated.is_some())..],
    )
}

impl Address {
    /// `rest` is what follows the revision's first segment. Only these two kinds of ref hold a bare slash.
    fn new(
        kind: &'static str,
        repo: &[&str],
        revision: Option<&str>,
        rest: &[&str],
    ) -> Option<Self> {
        let (revision, path) = match (revision, rest) {
            (Some("refs"), [group @ ("pr" | "convert"), name, path @ ..]) => {
                (Some(format!("refs/{group}/{name}")), path)
            }
            _ => (revision.map(decoded), rest),
        };
        let is_name = |name: &&str| {
            !name.is_empty()
                && !name.starts_with('.')
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let stays = |text: &str| {
            text.split(['/', '\\'])
                .all(|segment| !matches!(segment, "" | "." | ".."))
        };
        let valid = repo.iter().all(is_name)
            && revision.as_deref().is_none_or(stays)
            && path.iter().all(|segment| stays(segment));
        valid.then(|| Self {
            kind,
            repo: repo.join("/"),
            revision,
            path: path.join("/"),
        })
    }

    /// What follows `hf://`.
    pub fn parse(text: &str) -> Result<Self> {
        let segments: Vec<&str> = text
            .split('?')
            .next()
            .unwrap_or_default()
            .trim_end_matches('/')
            .split('/')
            .collect();
        let (kind, segments) = kind(&segments);
        let (repo, rest) = segments.split_at(if segments[0].contains('@') {
            1
        } else {
            segments.len().min(2)
        });
        let mut repo = repo.to_vec();
        let revision = repo.last_mut().and_then(|last| {
            last.split_once('@')
                .map(|(name, revision)| (*last = name, revision).1)
        });
        Self::new(kind, &repo, revision, rest).ok_or_else(|| {
            Error::usage(
                "this is not a valid hf:// address",
                "write hf://owner/name[@revision][/path]",
            )
        })
    }

    /// The address of a repository's page, or of a folder or file in it.
    pub fn of_page(url: &Url, endpoint: &Url) -> Option<Self> {
        let public = matches!(
            url.host_str()?,
            "huggingface.co" | "www.huggingface.co" | "hf.co"
        );
        let path = url
            .path()
            .strip_prefix(endpoint.path().trim_end_matches('/'))
            .filter(|_| url.origin() == endpoint.origin())
            .or(public.then(|| url.path()))?;
        let segments: Vec<&str> = path.trim_matches('/').split('/').collect();
        match kind(&segments) {
            (kind, [owner, name]) if public || !(name.contains('.') || path.ends_with('/')) => {
                Self::new(kind, &[owner, name], None, &[])
            }
            (
                kind,
                [
                    owner,
                    name,
                    "tree" | "blob" | "resolve" | "raw" | "commit",
                    revision,
                    rest @ ..,
                ],
            ) => {
                let rest: Vec<String> = rest.iter().map(|segment| decoded(segment)).collect();
                Self::new(
                    kind,
                    &[owner, name],
                    Some(revision),
                    &Vec::from_iter(rest.iter().map(String::as_str)),
                )
            }
            _ => None,
        }
    }

    /// The repository's path on the Hub's site.
    pub fn segments(&self) -> impl Iterator<Item = &str> {
        Some(self.kind)
            .filter(|&kind| kind != KINDS[0])
            .into_iter()
            .chain(self.repo.split('/'))
    }

    /// As `hf://`, with `path` in the repository.
    pub fn label(&self, path: &str) -> String {
        let revision = self
            .revision
            .as_ref()
            .map_or(String::new(), |revision| format!("@{revision}"));
        format!(
            "hf://{}{revision}/{path}",
            Vec::from_iter(self.segments()).join("/")
        )
        .trim_end_matches('/')
        .to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_and_its_hf_form_are_one_address() {
        let endpoint = Url::parse("https://hub.example").unwrap();
        for (short, page) in [
            ("a/b.1", "https://huggingface.co/a/b.1"),
            (
                "a/b@main/x y/m.bin",
                "https://huggingface.co/a/b/blob/main/x%20y/m.bin?download=true",
            ),
            (
                "datasets/a/b@refs/pr/3/sub",
                "https://hub.example/datasets/a/b/tree/refs%2Fpr%2F3/sub",
            ),
        ] {
            let address = Address::parse(short).unwrap();
            assert_eq!(address.label(&address.path), format!("hf://{short}"));
            assert_eq!(
                Address::of_page(&Url::parse(page).unwrap(), &endpoint),
                Some(address)
            );
        }
        assert_eq!(
            Address::of_page(&Url::parse("https://other.example/a/b").unwrap(), &endpoint),
            None
        );
        for bad in ["", "a/../b", "a/b@", "a/b@..%2F..", "a/b/../c", "a b/c"] {
            assert!(Address::parse(bad).is_err(), "{bad}");
        }
    }
}
