//! The files under one base URL.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use foldhash::HashMap;
use ureq::http::StatusCode;
use url::Url;

use super::client::{Client, OPENED_AT_ONCE};
use super::read_ahead::ReadAhead;
use super::reply::Reply;
use super::route::{self, Opened};
use super::urls;
use super::whole::Allowance;
use crate::error::{Error, ErrorKind, Result};
use crate::store::{Folder, Memory, NamedFile, Place, Store};

/// A name that no folder has, to learn how a server says so.
pub(super) const ABSENT_FILE: &str = "stdiff-asks-for-no-such-file";

/// The file or folder at a plain URL. Its query goes with the files beside it too.
pub(super) fn locate(url: &Url) -> Result<Place> {
    let client = Arc::new(Client::new(url, None, None));
    let label = urls::without_secrets(url);
    let name = urls::file_name(url);
    if !name.is_empty() {
        let site = Site::new(client.clone(), urls::parent(url));
        match site.look_up_url(url, &label)? {
            Lookup::Found(store) => {
                return Ok(Place {
                    file: Some(NamedFile { name, store }),
                    ..site.into_place(label)
                });
            }
            Lookup::Other(reply) if may_be_folder(url, &reply) => {}
            Lookup::Other(reply) => return Err(denial(&reply).in_file(label)),
        }
    }
    Ok(Site::new(client, url.clone()).into_place(label))
}

/// Whether a URL that gave no file may be a folder's, written without its final slash.
fn may_be_folder(url: &Url, reply: &Reply) -> bool {
    let has_extension = urls::file_name(url).contains('.');
    reply.is_from_folder_at(url) || (reply.status() == StatusCode::NOT_FOUND && !has_extension)
}

/// A folder on a server. It cannot be listed, so its files are found by asking for them.
pub(super) struct Site {
    pub client: Arc<Client>,
    base: Url,
    read_ahead: Arc<ReadAhead>,
    /// By label. A file is asked for once, whether to learn that it exists or to read it.
    opened: Mutex<HashMap<String, Arc<dyn Store>>>,
    allowance: Allowance,
    /// Found out at the first 403.
    forbids_absent_files: OnceLock<Result<bool>>,
}

/// A server's answer to a request for a file.
pub(super) enum Lookup {
    Found(Arc<dyn Store>),
    /// Any other answer. Whether it means only that the file is missing depends on the kind of server.
    Other(Box<Reply>),
}

impl Site {
    pub fn new(client: Arc<Client>, base: Url) -> Self {
        Self {
            client,
            base,
            read_ahead: Arc::default(),
            opened: Mutex::default(),
            allowance: Allowance::default(),
            forbids_absent_files: OnceLock::new(),
        }
    }

    /// Asks for a file by its name under the base. `label` is what to call it in a message.
    pub fn look_up(&self, file: &str, label: &str) -> Result<Lookup> {
        self.look_up_url(&self.url_of(file), label)
    }

    fn look_up_url(&self, url: &Url, label: &str) -> Result<Lookup> {
        if let Some(store) = self.opened().get(label) {
            return Ok(Lookup::Found(store.clone()));
        }
        let store: Arc<dyn Store> = match route::open(&self.client, url, label, &self.allowance)? {
            Opened::Ranged { object, head } => self.read_ahead.add(object, head),
            Opened::Whole(bytes) => Arc::new(Memory {
                name: label.to_owned(),
                bytes,
            }),
            Opened::Other(reply) => return Ok(Lookup::Other(Box::new(reply))),
        };
        self.opened().insert(label.to_owned(), store.clone());
        Ok(Lookup::Found(store))
    }

    /// Whether the server answers 403 for what does not exist, as a bucket does that may not be listed.
    fn forbids_absent_files(&self) -> Result<bool> {
        let ask = || match self.look_up(ABSENT_FILE, &self.label(ABSENT_FILE))? {
            Lookup::Other(reply) => Ok(is_forbidden(&reply)),
            Lookup::Found(_) => Ok(false),
        };
        self.forbids_absent_files.get_or_init(ask).clone()
    }

    pub fn url_of(&self, file: &str) -> Url {
        urls::join(&self.base, file.split('/'))
    }

    /// The lock is not held during a request, so that files open side by side.
    fn opened(&self) -> MutexGuard<'_, HashMap<String, Arc<dyn Store>>> {
        self.opened.lock().expect("no reader panics")
    }

    /// The place that is this whole folder.
    fn into_place(self, label: String) -> Place {
        Place {
            folder: Arc::new(self),
            prefix: String::new(),
            file: None,
            label,
            revision: None,
        }
    }
}

impl Folder for Site {
    fn label(&self, file: &str) -> String {
        // Joining an empty name would add a trailing slash.
        if file.is_empty() {
            return urls::without_secrets(&self.base);
        }
        urls::without_secrets(&self.url_of(file))
    }

    fn open(&self, file: &str) -> Result<Option<Arc<dyn Store>>> {
        let label = self.label(file);
        let url = self.url_of(file);
        match self.look_up_url(&url, &label)? {
            Lookup::Found(store) => Ok(Some(store)),
            Lookup::Other(reply) if means_no_such_file(&reply, &url) => Ok(None),
            Lookup::Other(reply) if is_forbidden(&reply) && self.forbids_absent_files()? => {
                Ok(None)
            }
            Lookup::Other(reply) => Err(denial_in_folder(&reply).in_file(label)),
        }
    }

    fn list(&self, _prefix: &str) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    fn subfolders(&self, _prefix: &str) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn denial(&self, _file: &str) -> Option<String> {
        let Some(Ok(true)) = self.forbids_absent_files.get() else {
            return None;
        };
        Some("the server answers 403 for both".to_owned())
    }

    fn caveat(&self) -> Option<String> {
        let Some(Ok(true)) = self.forbids_absent_files.get() else {
            return None;
        };
        Some(format!(
            "{} answers 403 for files that do not exist, so an optional file that it withholds \
             counts as absent; allow listing to rule that out",
            self.label("")
        ))
    }

    fn concurrency(&self) -> usize {
        OPENED_AT_ONCE
    }
}

/// Whether the reply shows that no file is at `url`.
///
/// A 403 alone does not. Object stores give it for what does not exist, but also for what they withhold,
/// and which files are absent decides what a folder's checkpoint is.
fn means_no_such_file(reply: &Reply, url: &Url) -> bool {
    let is_missing = matches!(reply.status(), StatusCode::NOT_FOUND | StatusCode::GONE);
    is_missing || reply.is_from_folder_at(url)
}

fn is_forbidden(reply: &Reply) -> bool {
    reply.status() == StatusCode::FORBIDDEN
}

/// As [`denial`], for a file that the user did not name, and that need not exist.
fn denial_in_folder(reply: &Reply) -> Error {
    if !is_forbidden(reply) {
        return denial(reply);
    }
    Error::remote(
        format!("{}, so this file may be withheld", reply.cause()),
        "allow reading it, or give the address of the weights file or its index",
    )
}

fn denial(reply: &Reply) -> Error {
    let cause = reply.cause();
    match reply.status() {
        StatusCode::OK | StatusCode::PARTIAL_CONTENT => Error::remote(
            "the server redirects to a page in place of the file",
            "check the address, and whether the server wants a login",
        ),
        StatusCode::NOT_FOUND | StatusCode::GONE => {
            let advice = "check the address; a folder's ends in /";
            Error::new(ErrorKind::NotFound, cause, advice)
        }
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
            let advice = "check the address, and the password or signature in it";
            Error::remote(cause, advice)
        }
        _ => Error::remote(cause, "check the address"),
    }
}
