//! What is asked of the Hub itself: a revision's commit, that commit's files, and their names.

use std::io::BufReader;
use std::sync::{Arc, OnceLock};

use serde_json::Value;
use url::Url;

use super::address::{Address, is_commit};
use super::denial;
use crate::error::{Error, ErrorKind, Result};
use crate::store::remote::client::{Client, Request};
use crate::store::remote::retry::retry;
use crate::store::remote::site::{Lookup, Site};
use crate::store::remote::urls;
use crate::store::{HubOptions, MAX_HEADER_LEN, Store};

/// Files to ask for. Asking for any file names the commit, as a rule even if the file is missing.
const PROBES: [&str; 5] = [
    "config.json",
    "model.safetensors",
    "model.safetensors.index.json",
    "adapter_config.json",
    "model_index.json",
];

/// One commit of a repository, as the Hub serves it.
pub(super) struct Online {
    pub commit: String,
    site: Site,
    listing_url: Url,
    /// Every path in the commit, fetched when first needed. `None` within if that failed.
    listing: OnceLock<Option<Vec<String>>>,
}

impl Online {
    /// Pins the address's revision to a commit, so that all files come from the same one.
    pub fn connect(address: &Address, endpoint: &Url, options: &HubOptions) -> Result<Self> {
        let client = Client::new(endpoint, options.token.as_deref(), options.timeout);
        let commit = resolve_commit(&client, address, endpoint)?;
        Ok(Self {
            site: Site::new(Arc::new(client), address.files_url(endpoint, &commit)),
            listing_url: address.info_url(endpoint, &commit),
            listing: OnceLock::new(),
            commit,
        })
    }

    /// `None` if the commit has no such file.
    pub fn open(&self, address: &Address, file: &str) -> Result<Option<Arc<dyn Store>>> {
        let label = address.label(file);
        let reply = match self.site.look_up(file, &label)? {
            Lookup::Found(store) => return Ok(Some(store)),
            Lookup::Denied(reply) => reply,
        };
        if let Some(error) = denial::explain(&reply, &self.site.client, address) {
            return Err(error.in_file(label));
        }
        if !denial::means_no_such_file(&reply, &self.site.url_of(file)) {
            return Err(denial::not_delivered(&reply).in_file(label));
        }
        Ok(None)
    }

    /// The names of the files directly under `prefix`.
    ///
    /// `None` if there is no listing. Mirrors may have no API; files are then found by their usual
    /// names.
    pub fn list(&self, prefix: &str) -> Option<Vec<String>> {
        let paths = self.listing.get_or_init(|| self.fetch_listing()).as_ref()?;
        let names = paths
            .iter()
            .filter_map(|path| path.strip_prefix(prefix))
            .filter(|name| !name.contains('/'));
        Some(names.map(String::from).collect())
    }

    fn fetch_listing(&self) -> Option<Vec<String>> {
        let client = &self.site.client;
        let reply = retry(|attempt| client.send(&Request::Get, &self.listing_url, attempt));
        let mut body = reply.ok()?.response.into_body();
        let reader = body.with_config().limit(MAX_HEADER_LEN).reader();
        let info: Value = serde_json::from_reader(BufReader::new(reader)).ok()?;

        let mut paths = Vec::new();
        for file in info["siblings"].as_array()? {
            paths.push(file["rfilename"].as_str()?.to_owned());
        }
        Some(paths)
    }
}

/// The commit that the address's revision stands for now.
fn resolve_commit(client: &Client, address: &Address, endpoint: &Url) -> Result<String> {
    let files_url = address.files_url(endpoint, address.revision_or_default());
    let mut probes = Vec::from(PROBES);
    if !address.path.is_empty() {
        probes.insert(0, &address.path);
    }
    for file in probes {
        let url = urls::join(&files_url, file.split('/'));
        if let Some(commit) = probe(client, address, &url)? {
            return Ok(commit);
        }
    }
    Err(Error::new(
        ErrorKind::NotFound,
        "no such repository, or no checkpoint in it",
        "check the name, or add the path of the weights file",
    ))
}

/// Asks for one file to learn the commit. `None` if the file is missing, and no commit is named.
fn probe(client: &Client, address: &Address, url: &Url) -> Result<Option<String>> {
    let reply = retry(|attempt| client.send(&Request::Head, url, attempt))?;
    if let Some(error) = denial::explain(&reply, client, address) {
        return Err(error);
    }
    // A server that names no commit will do, if the address names one.
    let named = reply.commit.as_ref().or(address.revision.as_ref());
    match named {
        Some(commit) if is_commit(commit) => Ok(Some(commit.clone())),
        _ if reply.is_error() => Ok(None),
        _ => Err(Error::remote(
            "the server names no commit, as the Hub would",
            "check HF_ENDPOINT, or give a commit as @revision",
        )),
    }
}
