//! What is asked of the Hub itself: a revision's commit, that commit's files, and their names.

use std::sync::{Arc, OnceLock};

use url::Url;

use super::address::{Address, is_commit};
use super::tree::Tree;
use super::{denial, listing};
use crate::error::{Error, ErrorKind, Result};
use crate::store::remote::client::{Client, RequestKind};
use crate::store::remote::retry::retry;
use crate::store::remote::site::{Lookup, Site};
use crate::store::remote::urls;
use crate::store::{HubOptions, Store};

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
    /// Fetched when first needed.
    tree: OnceLock<Result<Option<Tree>>>,
}

impl Online {
    /// Pins the address's revision to a commit, so that all files come from the same one.
    pub fn connect(address: &Address, endpoint: &Url, options: &HubOptions) -> Result<Self> {
        let client = Client::new(endpoint, options.token.as_deref(), options.timeout);
        let commit = resolve_commit(&client, address, endpoint)?;
        Ok(Self {
            site: Site::new(Arc::new(client), address.files_url(endpoint, &commit)),
            listing_url: address.listing_url(endpoint, &commit),
            tree: OnceLock::new(),
            commit,
        })
    }

    /// `None` if the commit has no such file.
    pub fn open(&self, address: &Address, file: &str) -> Result<Option<Arc<dyn Store>>> {
        let label = address.label(file);
        let reply = match self.site.look_up(file, &label)? {
            Lookup::Found(store) => return Ok(Some(store)),
            Lookup::Other(reply) => reply,
        };
        if let Some(error) = denial::explain(&reply, &self.site.client, address) {
            return Err(error.in_file(label));
        }
        if !denial::means_no_such_file(&reply, &self.site.url_of(file)) {
            return Err(denial::not_delivered(&reply).in_file(label));
        }
        Ok(None)
    }

    /// `None` for a mirror that has no API. Its files are found by their usual names.
    pub fn tree(&self) -> Result<Option<&Tree>> {
        let url = &self.listing_url;
        let fetch = || listing::fetch(&self.site.client, url);
        match self.tree.get_or_init(fetch) {
            Ok(tree) => Ok(tree.as_ref()),
            Err(error) => Err(error.clone().in_file(urls::without_secrets(url))),
        }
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
    let reply = retry(|attempt| client.send(&RequestKind::Head, url, attempt))?;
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
