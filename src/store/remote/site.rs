//! The files under one base URL.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use url::Url;

use super::cache::Cache;
use super::http::{Client, Reply, refused};
use super::object::{Object, Opened};
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Folder, Memory, Place, Store};

/// How much of one checkpoint is held whole, where its server ignores `Range`.
const MAX_WHOLE: u64 = 64 << 20;
pub(super) const OPENED_AT_ONCE: usize = 16;

pub(super) struct Site {
    pub client: Arc<Client>,
    base: Url,
    cache: Arc<Cache>,
    /// A file is asked for once, whether to learn that it exists or to read it.
    opened: Mutex<HashMap<String, Arc<dyn Store>>>,
    held_whole: AtomicU64,
}

/// `url` with more path segments, each percent-encoded.
pub(super) fn join<'a>(url: &Url, segments: impl IntoIterator<Item = &'a str>) -> Url {
    let mut url = url.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

pub(super) fn decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(text)
        .decode_utf8_lossy()
        .into_owned()
}

/// An address without its password and query, which may be secrets.
fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

impl Site {
    pub fn new(client: Arc<Client>, base: Url) -> Self {
        Self {
            client,
            base,
            cache: Arc::default(),
            opened: Mutex::default(),
            held_whole: AtomicU64::new(0),
        }
    }

    /// A file by its name under the base, or the server's refusal.
    pub fn open_as(&self, file: &str, name: &str) -> Result<Result<Arc<dyn Store>, Reply>> {
        self.open_at(&join(&self.base, file.split('/')), name)
    }

    fn open_at(&self, url: &Url, name: &str) -> Result<Result<Arc<dyn Store>, Reply>> {
        let opened = || self.opened.lock().expect("no reader panics");
        if let Some(store) = opened().get(name) {
            return Ok(Ok(store.clone()));
        }
        let store = match Object::open(
            &self.client,
            url,
            name,
            MAX_WHOLE.saturating_sub(self.held_whole.load(Relaxed)),
        )? {
            Opened::Ranged(object, head) => self.cache.add(object, head),
            Opened::Whole(bytes) => {
                self.held_whole.fetch_add(bytes.len() as u64, Relaxed);
                Arc::new(Memory {
                    name: name.to_owned(),
                    bytes,
                })
            }
            Opened::Denied(reply) => return Ok(Err(reply)),
        };
        opened().insert(name.to_owned(), store.clone());
        Ok(Ok(store))
    }
}

fn denial(reply: &Reply) -> Error {
    let cause = format!("the server answered {}", reply.response.status());
    match reply.status() {
        404 | 410 => Error::new(
            ErrorKind::NotFound,
            cause,
            "check the address; a folder's ends in /",
        ),
        401 | 403 => refused(
            cause,
            "check the address, and the password or signature in it",
        ),
        _ => refused(cause, "check the address"),
    }
}

impl Folder for Site {
    fn label(&self, file: &str) -> String {
        shown(&join(&self.base, file.split('/')))
    }

    fn open(&self, file: &str) -> Result<Option<Arc<dyn Store>>> {
        match self.open_as(file, &self.label(file))? {
            Ok(store) => Ok(Some(store)),
            // Object stores answer 403 for what does not exist.
            Err(reply)
                if matches!(reply.status(), 403 | 404 | 410) || reply.url.path().ends_with('/') =>
            {
                Ok(None)
            }
            Err(reply) => Err(denial(&reply).in_file(self.label(file))),
        }
    }

    fn list(&self, _: &str) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    fn concurrency(&self) -> usize {
        OPENED_AT_ONCE
    }
}

/// The file or folder at a plain URL. Its query goes with the files beside it too.
pub(super) fn locate(url: &Url) -> Result<Place> {
    let (client, label) = (Arc::new(Client::new(url, None, None)), shown(url));
    let place = |site: Site, file| Place {
        folder: Arc::new(site),
        prefix: String::new(),
        file,
        label: label.clone(),
        revision: None,
    };
    let name = decoded(url.path().rsplit('/').next().unwrap_or_default());
    if !name.is_empty() {
        let mut parent = url.clone();
        let _ = parent.path_segments_mut().map(|mut path| _ = path.pop());
        let site = Site::new(client.clone(), parent);
        match site.open_at(url, &label)? {
            Ok(store) => return Ok(place(site, Some((name, store)))),
            Err(reply)
                if reply.url.path().ends_with('/')
                    || (reply.status() == 404 && !name.contains('.')) => {}
            Err(reply) => return Err(denial(&reply).in_file(&label)),
        }
    }
    Ok(place(Site::new(client, url.clone()), None))
}
