//! A bucket as a folder. Its files are named by their whole keys.
//!
//! A listing gives each object's length and `ETag`, so an object in a folder that was listed is opened
//! without a request. Any other is asked for, which needs no right to list.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use foldhash::HashMap;
use ureq::http::StatusCode;

use super::listing::Listing;
use super::refusal::Reason;
use super::service::{Answer, Key, Service};
use crate::error::{Error, Result};
use crate::store::remote::body::receive_whole;
use crate::store::remote::client::OPENED_AT_ONCE;
use crate::store::remote::fault::Fault;
use crate::store::remote::object::{HEAD_LEN, Head, Object};
use crate::store::remote::read_ahead::ReadAhead;
use crate::store::remote::reply::Reply;
use crate::store::remote::retry::retry;
use crate::store::remote::site::ABSENT_FILE;
use crate::store::{Folder, Memory, Store};

pub(super) struct Bucket {
    service: Arc<Service>,
    /// Its address, ending in `/`.
    root: String,
    read_ahead: Arc<ReadAhead>,
    /// By prefix. A folder is listed once, so that all who ask see the same files.
    listings: Mutex<HashMap<String, Arc<Listing>>>,
    /// By key.
    opened: Mutex<HashMap<String, Arc<dyn Store>>>,
    took_denied_for_absent: AtomicBool,
}

/// The service's answer to a request for an object.
pub(super) enum Lookup {
    Found(Arc<dyn Store>),
    Absent,
    /// To those who may not list, a service says this of absent objects too.
    Denied(Error),
}

pub(super) struct KeyParts<'a> {
    /// Empty, or ending in `/`.
    pub prefix: &'a str,
    pub name: &'a str,
}

pub(super) fn split_key(key: &str) -> KeyParts<'_> {
    let name_start = key.rfind('/').map_or(0, |slash| slash + 1);
    let (prefix, name) = key.split_at(name_start);
    KeyParts { prefix, name }
}

impl Bucket {
    pub fn new(service: Service, root: String) -> Self {
        Self {
            service: Arc::new(service),
            root,
            read_ahead: Arc::default(),
            listings: Mutex::default(),
            opened: Mutex::default(),
            took_denied_for_absent: AtomicBool::new(false),
        }
    }

    /// Whether any key starts with `prefix`. The bucket itself is a folder even if it is empty.
    pub fn has_folder(&self, prefix: &str) -> Result<bool> {
        Ok(self.listing(prefix)?.exists || prefix.is_empty())
    }

    pub fn look_up(&self, key: &str) -> Result<Lookup> {
        if let Some(store) = locked(&self.opened).get(key) {
            return Ok(Lookup::Found(store.clone()));
        }
        let lookup = match self.look_up_in_listing(key) {
            Some(lookup) => lookup,
            None => retry(|_| self.ask_for(key)).map_err(|error| error.in_file(self.label(key)))?,
        };
        if let Lookup::Found(store) = &lookup {
            locked(&self.opened).insert(key.to_owned(), store.clone());
        }
        Ok(lookup)
    }

    /// `None` if the object has to be asked for.
    fn look_up_in_listing(&self, key: &str) -> Option<Lookup> {
        let KeyParts { prefix, name } = split_key(key);
        let listing = locked(&self.listings).get(prefix)?.clone();
        let Some(entry) = listing.files.get(name) else {
            return Some(Lookup::Absent);
        };
        if entry.len == 0 {
            return Some(Lookup::Found(self.hold_whole(key, Vec::new())));
        }
        let etag = entry.etag.clone()?;
        let object = Object {
            name: self.label(key),
            len: entry.len,
            version: Some(etag.clone()),
            ranges: Box::new(Key::new(&self.service, key, Some(etag))),
        };
        Some(Lookup::Found(self.read_ahead.add(object, Vec::new())))
    }

    fn ask_for(&self, key: &str) -> Result<Lookup, Fault> {
        let refusal = match self.service.get_range(key, &(0..HEAD_LEN), None)? {
            Answer::Granted(reply) => return Ok(Lookup::Found(self.receive(key, *reply)?)),
            Answer::Refused(refusal) => refusal,
        };
        match refusal.reason {
            Reason::NoSuchKey => Ok(Lookup::Absent),
            // Only an empty object has no first byte.
            Reason::NoSuchRange => Ok(Lookup::Found(self.hold_whole(key, Vec::new()))),
            Reason::Denied => Ok(Lookup::Denied(self.service.explain_read(&refusal))),
            _ => Err(Fault::Permanent(self.service.explain_read(&refusal))),
        }
    }

    /// Makes a store from the reply to a request for the object's head.
    fn receive(&self, key: &str, mut reply: Reply) -> Result<Arc<dyn Store>, Fault> {
        if reply.status() == StatusCode::OK {
            return Ok(self.hold_whole(key, receive_whole(&mut reply, HEAD_LEN)?));
        }
        let head = Head::receive(&mut reply)?;
        // `If-Match` is never true of a weak tag.
        let has_strong_etag = reply
            .header("etag")
            .is_some_and(|tag| !tag.starts_with("W/"));
        let etag = head.version.clone().filter(|_| has_strong_etag);
        let object = Object {
            name: self.label(key),
            len: head.file_len,
            version: head.version,
            ranges: Box::new(Key::new(&self.service, key, etag)),
        };
        Ok(self.read_ahead.add(object, head.bytes))
    }

    fn hold_whole(&self, key: &str, bytes: Vec<u8>) -> Arc<dyn Store> {
        Arc::new(Memory {
            name: self.label(key),
            bytes,
        })
    }

    /// Whether the service also denies what does not exist, in the folder of `key`.
    fn denies_absent_objects(&self, key: &str) -> Result<bool> {
        let absent = format!("{}{ABSENT_FILE}", split_key(key).prefix);
        Ok(matches!(self.look_up(&absent)?, Lookup::Denied(_)))
    }

    fn listing(&self, prefix: &str) -> Result<Arc<Listing>> {
        if let Some(listing) = locked(&self.listings).get(prefix) {
            return Ok(listing.clone());
        }
        let listing = Listing::fetch(&self.service, prefix)
            .map_err(|error| error.in_file(self.label(prefix)))?;
        let mut listings = locked(&self.listings);
        let first = listings.entry(prefix.to_owned()).or_insert(listing.into());
        Ok(first.clone())
    }
}

impl Folder for Bucket {
    fn label(&self, file: &str) -> String {
        format!("{}{file}", self.root)
    }

    fn open(&self, file: &str) -> Result<Option<Arc<dyn Store>>> {
        match self.look_up(file)? {
            Lookup::Found(store) => Ok(Some(store)),
            Lookup::Absent => Ok(None),
            Lookup::Denied(_) if self.denies_absent_objects(file)? => {
                self.took_denied_for_absent.store(true, Relaxed);
                Ok(None)
            }
            Lookup::Denied(error) => Err(error.in_file(self.label(file))),
        }
    }

    fn list(&self, prefix: &str) -> Result<Option<Vec<String>>> {
        Ok(Some(self.listing(prefix)?.files.keys().cloned().collect()))
    }

    fn subfolders(&self, prefix: &str) -> Result<Vec<String>> {
        Ok(self.listing(prefix)?.subfolders.iter().cloned().collect())
    }

    fn caveat(&self) -> Option<String> {
        if !self.took_denied_for_absent.load(Relaxed) {
            return None;
        }
        Some(format!(
            "{} denies access to objects that do not exist, so an optional file that it withholds \
             counts as absent; allow listing to rule that out",
            self.root
        ))
    }

    fn concurrency(&self) -> usize {
        OPENED_AT_ONCE
    }
}

/// No lock is held during a request, so that files open side by side.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no reader panics")
}
