//! A repository on the Hugging Face Hub, at one commit. Files in the local cache are read in place.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use serde_json::Value;
use ureq::http::Method;
use url::Url;

use super::address::Address;
use super::http::{Client, Reply, refused, retry};
use super::site::{OPENED_AT_ONCE, Site, join};
use crate::error::{Error, ErrorKind, Result};
use crate::store::file::LocalFile;
use crate::store::local::LocalFolder;
use crate::store::{Folder, HubOptions, MAX_HEADER, Place, Store};

/// Asking for any file names the commit, as a rule even if the file is missing.
const PROBES: [&str; 5] = [
    "config.json",
    "model.safetensors",
    "model.safetensors.index.json",
    "adapter_config.json",
    "model_index.json",
];

struct Repository {
    address: Address,
    /// The commit's folder in the local cache, which may be partial or missing.
    snapshot: Option<PathBuf>,
    /// `None` when offline.
    online: Option<Online>,
}

struct Online {
    site: Site,
    listing_url: Url,
    files: OnceLock<Option<Vec<String>>>,
}

fn is_commit(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(super) fn locate(address: Address, endpoint: &Url, options: &HubOptions) -> Result<Place> {
    let (label, path) = (address.label(&address.path), address.path.clone());
    let revision = address.revision.as_deref().unwrap_or("main");
    let cached = options.cache.as_ref().map(|cache| {
        cache.join(format!(
            "{}--{}",
            address.kind,
            address.repo.replace('/', "--")
        ))
    });
    let snapshot = |commit: &str| {
        cached
            .as_ref()
            .map(|cached| cached.join("snapshots").join(commit))
    };
    let not_cached = || {
        Error::new(
            ErrorKind::NotFound,
            "not in the local Hub cache, and HF_HUB_OFFLINE is set",
            "unset HF_HUB_OFFLINE, or download it first",
        )
        .in_file(&label)
    };

    let (commit, online) = if options.offline {
        let named = cached
            .as_ref()
            .and_then(|cached| std::fs::read_to_string(cached.join("refs").join(revision)).ok());
        let commit = named.as_deref().map_or(revision, str::trim);
        let held = is_commit(commit)
            && snapshot(commit).is_some_and(|snapshot| snapshot.join(&path).exists());
        (
            held.then(|| commit.to_owned()).ok_or_else(not_cached)?,
            None,
        )
    } else {
        let client = Arc::new(Client::new(
            endpoint,
            options.token.as_deref(),
            options.timeout,
        ));
        let files_at =
            |revision: &str| join(endpoint, address.segments().chain(["resolve", revision]));
        let commit =
            pin(&client, &files_at(revision), &address).map_err(|error| error.in_file(&label))?;
        let listing_url = join(
            endpoint,
            ["api", address.kind]
                .into_iter()
                .chain(address.repo.split('/'))
                .chain(["revision", &commit]),
        );
        let site = Site::new(client, files_at(&commit));
        (
            commit,
            Some(Online {
                site,
                listing_url,
                files: OnceLock::new(),
            }),
        )
    };
    let folder = Arc::new(Repository {
        snapshot: snapshot(&commit),
        address,
        online,
    });
    let store = if path.is_empty() {
        None
    } else {
        folder.open(&path)?
    };
    let (prefix, file) = match store {
        Some(store) => {
            let (prefix, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
            (prefix.to_owned(), Some((name.to_owned(), store)))
        }
        None if path.is_empty() => (path, None),
        None if [".safetensors", ".json", ".gguf", ".bin", ".pt"]
            .iter()
            .any(|ending| path.ends_with(ending)) =>
        {
            return Err(Error::new(
                ErrorKind::NotFound,
                "no such file in the repository",
                "check the path and the revision",
            )
            .in_file(label));
        }
        None => (path + "/", None),
    };
    Ok(Place {
        folder,
        prefix,
        file,
        label,
        revision: Some(commit),
    })
}

/// The commit that the revision in `base` stands for now.
fn pin(client: &Client, base: &Url, address: &Address) -> Result<String> {
    for file in Some(&*address.path)
        .filter(|path| !path.is_empty())
        .into_iter()
        .chain(PROBES)
    {
        let reply =
            retry(|repeat| client.send(&Method::HEAD, &join(base, file.split('/')), None, repeat))?;
        if let Some(error) = denial(&reply, client, address) {
            return Err(error);
        }
        match reply
            .commit
            .as_deref()
            .or(address.revision.as_deref())
            .filter(|commit| is_commit(commit))
        {
            Some(commit) => return Ok(commit.to_owned()),
            None if reply.status() < 400 => {
                return Err(refused(
                    "the server names no commit, as the Hub would",
                    "check HF_ENDPOINT, or give a commit as @revision",
                ));
            }
            None => {}
        }
    }
    Err(Error::new(
        ErrorKind::NotFound,
        "no such repository, or no checkpoint in it",
        "check the name, or add the path of the weights file",
    ))
}

/// What a refusal means, unless it is only that one file is missing.
fn denial(reply: &Reply, client: &Client, address: &Address) -> Option<Error> {
    let not_found =
        |cause: String, advice: &str| Some(Error::new(ErrorKind::NotFound, cause, advice));
    match (
        reply.header("x-error-code"),
        reply.status(),
        client.has_credentials(),
    ) {
        (Some("GatedRepo"), ..) => Some(refused(
            "this repository is gated",
            "accept its terms on its page on the Hub, and set HF_TOKEN to a token of that account",
        )),
        (Some("RevisionNotFound"), ..) => not_found(
            format!(
                "the repository has no revision \"{}\"",
                address.revision.as_deref().unwrap_or("main")
            ),
            "give a branch, tag or commit that it has after the @",
        ),
        // Without a token, the Hub does not say whether a repository is missing or private.
        (Some("RepoNotFound"), _, false) | (_, 401, false) => not_found(
            "the repository was not found, or is private".into(),
            "check its name; for a private one, set HF_TOKEN or run `hf auth login`",
        ),
        (_, 401, true) => Some(refused(
            "the Hub did not accept the token, or the repository was not found",
            "check the name; set HF_TOKEN to a valid token",
        )),
        (Some("RepoNotFound"), _, true) => not_found(
            "the repository was not found, or is private to another account".into(),
            "check its name, and that your token may read it",
        ),
        (_, 404 | ..=399, _) => None,
        (_, 403, _) => Some(refused(
            "the Hub denies access to this repository (403)",
            "check its name, and that HF_TOKEN may read it",
        )),
        _ => Some(refused(
            format!("the Hub answered {}", reply.response.status()),
            "check the address and HF_ENDPOINT",
        )),
    }
}

impl Online {
    /// Every path in the commit. Mirrors may have no API; files are then found by their usual names.
    fn files(&self) -> Option<&Vec<String>> {
        let fetch = || {
            let mut reply = retry(|repeat| {
                self.site
                    .client
                    .send(&Method::GET, &self.listing_url, None, repeat)
            })
            .ok()?;
            let info: Value = serde_json::from_reader(std::io::BufReader::new(
                reply
                    .response
                    .body_mut()
                    .with_config()
                    .limit(MAX_HEADER)
                    .reader(),
            ))
            .ok()?;
            info["siblings"]
                .as_array()?
                .iter()
                .map(|file| file["rfilename"].as_str().map(str::to_owned))
                .collect()
        };
        self.files.get_or_init(fetch).as_ref()
    }
}

impl Folder for Repository {
    fn label(&self, file: &str) -> String {
        self.address.label(file)
    }

    fn open(&self, file: &str) -> Result<Option<Arc<dyn Store>>> {
        if let Some(path) = self
            .snapshot
            .as_ref()
            .map(|snapshot| snapshot.join(file))
            .filter(|path| path.is_file())
        {
            return Ok(Some(Arc::new(LocalFile::open(&path, self.label(file))?)));
        }
        let Some(Online { site, .. }) = &self.online else {
            return Ok(None);
        };
        match site.open_as(file, &self.label(file))? {
            Ok(store) => Ok(Some(store)),
            Err(reply) => denial(&reply, &site.client, &self.address)
                .map_or(Ok(None), |error| Err(error.in_file(self.label(file)))),
        }
    }

    fn list(&self, prefix: &str) -> Result<Option<Vec<String>>> {
        let Some(online) = &self.online else {
            // A snapshot may be partial, so "all of its files" would not be known to be the model.
            return if prefix.is_empty() {
                Ok(None)
            } else {
                LocalFolder::new(&self.snapshot.clone().unwrap_or_default()).list(prefix)
            };
        };
        let within = |files: &Vec<String>| {
            files
                .iter()
                .filter_map(|file| file.strip_prefix(prefix))
                .filter(|name| !name.contains('/'))
                .map(String::from)
                .collect()
        };
        Ok(online.files().map(within))
    }

    fn concurrency(&self) -> usize {
        OPENED_AT_ONCE
    }
}
