//! A bucket as a folder. Its files are named by their whole keys.
//!
//! A listing gives each object's length and `ETag`, so an object in a folder that was listed is opened
//! without a request. Any other is asked for, which needs no right to list.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use foldhash::HashMap;
use ureq::http::StatusCode;

use super::address::Address;
use super::cloud::Entry;
use super::etag::StrongEtag;
use super::listing::{Listing, Unlisted, unusable};
use super::refusal::Reason;
use super::service::{Answer, PinnedObject, Service};
use crate::error::{Error, Result};
use crate::store::remote::client::OPENED_AT_ONCE;
use crate::store::remote::fault::Fault;
use crate::store::remote::object::{HEAD_LEN, Head, Object, WholeCopy};
use crate::store::remote::read_ahead::ReadAhead;
use crate::store::remote::reply::Reply;
use crate::store::remote::retry::retry;
use crate::store::remote::site::ABSENT_FILE;
use crate::store::remote::whole::Allowance;
use crate::store::{Folder, Memory, Store};

pub(super) struct Bucket {
    service: Arc<Service>,
    address: Address,
    read_ahead: Arc<ReadAhead>,
    allowance: Allowance,
    /// By prefix. A folder is listed once, so that all who ask see the same files.
    listings: Mutex<HashMap<String, Arc<Listing>>>,
    /// The error of the first listing that got no answer. No other is asked for after it, since each
    /// of any number of subfolders would wait as long.
    outage: OnceLock<Error>,
    /// By key.
    opened: Mutex<HashMap<String, Arc<dyn Store>>>,
    /// The denials that were taken for absence, by key.
    denials: Mutex<HashMap<String, Error>>,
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
    pub fn new(service: Service, address: Address) -> Self {
        Self {
            service: Arc::new(service),
            address,
            read_ahead: Arc::default(),
            allowance: Allowance::default(),
            listings: Mutex::default(),
            outage: OnceLock::new(),
            opened: Mutex::default(),
            denials: Mutex::default(),
        }
    }

    /// Whether any key starts with `prefix`. The bucket itself is a folder even if it is empty.
    pub fn has_folder(&self, prefix: &str) -> Result<bool, Unlisted> {
        Ok(self.listing(prefix)?.exists || prefix.is_empty())
    }

    pub fn look_up(&self, key: &str) -> Result<Lookup> {
        if let Some(store) = locked(&self.opened).get(key) {
            return Ok(Lookup::Found(store.clone()));
        }
        let lookup = self
            .look_up_anew(key)
            .map_err(|error| error.in_file(self.label(key)))?;
        if let Lookup::Found(store) = &lookup {
            locked(&self.opened).insert(key.to_owned(), store.clone());
        }
        Ok(lookup)
    }

    fn look_up_anew(&self, key: &str) -> Result<Lookup> {
        let KeyParts { prefix, name } = split_key(key);
        let Some(listing) = self.earlier_listing(prefix) else {
            return retry(|_| self.ask_for(key));
        };
        match listing.files.get(name) {
            Some(entry) => Ok(Lookup::Found(self.open_listed(entry)?)),
            None => Ok(Lookup::Absent),
        }
    }

    fn open_listed(&self, entry: &Entry) -> Result<Arc<dyn Store>> {
        let key = &entry.key;
        if entry.len == 0 {
            return Ok(self.hold_whole(key, Vec::new()));
        }
        let Some(etag) = &entry.etag else {
            // Its first reply will pin it. Only the length ties that reply to the listing.
            return match retry(|_| self.ask_for(key))? {
                Lookup::Found(store) if store.len() == entry.len => Ok(store),
                Lookup::Found(_) | Lookup::Absent => Err(Error::changed()),
                Lookup::Denied(error) => Err(error),
            };
        };
        let object = Object {
            name: self.label(key),
            len: entry.len,
            version: Some(etag.version().to_owned()),
            ranges: Box::new(PinnedObject::new(&self.service, key, Some(etag.clone()))),
            whole_copy: Some(WholeCopy::new(&self.allowance)),
        };
        Ok(self.read_ahead.add(object, Vec::new()))
    }

    fn ask_for(&self, key: &str) -> Result<Lookup, Fault> {
        let refusal = match self.service.get_range(key, &(0..HEAD_LEN), None)? {
            Answer::Granted(reply) => return Ok(Lookup::Found(self.receive(key, *reply)?)),
            Answer::Refused(refusal) => refusal,
        };
        match refusal.reason {
            Reason::NoSuchKey => Ok(Lookup::Absent),
            Reason::EmptyObject => Ok(Lookup::Found(self.hold_whole(key, Vec::new()))),
            Reason::Denied => Ok(Lookup::Denied(self.service.explain_read(&refusal))),
            _ => Err(Fault::Permanent(self.service.explain_read(&refusal))),
        }
    }

    /// Makes a store from the reply to a request for the object's head.
    fn receive(&self, key: &str, mut reply: Reply) -> Result<Arc<dyn Store>, Fault> {
        if reply.status() == StatusCode::OK {
            return Ok(self.hold_whole(key, self.allowance.receive(&mut reply)?));
        }
        let head = Head::receive(&mut reply)?;
        let etag = reply.header("etag").and_then(StrongEtag::parse);
        let object = Object {
            name: self.label(key),
            len: head.file_len,
            version: head.version,
            ranges: Box::new(PinnedObject::new(&self.service, key, etag)),
            whole_copy: None,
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

    fn required_listing(&self, prefix: &str) -> Result<Arc<Listing>> {
        self.listing(prefix)
            .map_err(|unlisted| Error::from(unlisted).in_file(self.label(prefix)))
    }

    fn listing(&self, prefix: &str) -> Result<Arc<Listing>, Unlisted> {
        let listing = match self.earlier_listing(prefix) {
            Some(listing) => listing,
            None => self.fetch_listing(prefix)?,
        };
        self.check_against_parent(prefix, &listing)?;
        Ok(listing)
    }

    fn earlier_listing(&self, prefix: &str) -> Option<Arc<Listing>> {
        locked(&self.listings).get(prefix).cloned()
    }

    fn fetch_listing(&self, prefix: &str) -> Result<Arc<Listing>, Unlisted> {
        if let Some(outage) = self.outage.get() {
            return Err(Unlisted::Unavailable(Error::remote(
                format!("not asked for, since on another folder {}", outage.cause()),
                "check the network and the server, and try again",
            )));
        }
        let outcome = Listing::fetch(&self.service, prefix);
        if let Err(Unlisted::Unavailable(error)) = &outcome {
            self.outage.get_or_init(|| error.clone());
        }
        let listing = Arc::new(outcome?);
        let mut listings = locked(&self.listings);
        let first = listings.entry(prefix.to_owned()).or_insert(listing);
        Ok(first.clone())
    }

    /// Fails if the folder above was listed, and disagrees on whether this one exists.
    fn check_against_parent(&self, prefix: &str, listing: &Listing) -> Result<(), Unlisted> {
        let Some(folder) = prefix.strip_suffix('/').map(split_key) else {
            return Ok(());
        };
        let Some(parent) = self.earlier_listing(folder.prefix) else {
            return Ok(());
        };
        let is_in_parent = parent.subfolders.contains(folder.name);
        match (is_in_parent, listing.exists) {
            (true, false) => Err(unusable("it is empty, though the folder above lists it")),
            (false, true) => Err(unusable("it has objects, though the folder above omits it")),
            _ => Ok(()),
        }
    }
}

impl Folder for Bucket {
    fn label(&self, file: &str) -> String {
        // The folder that the user named is called as it was typed, as a local one is.
        if file == self.address.folder_prefix() {
            return self.address.label.clone();
        }
        format!("{}{file}", self.address.root())
    }

    fn open(&self, file: &str) -> Result<Option<Arc<dyn Store>>> {
        match self.look_up(file)? {
            Lookup::Found(store) => Ok(Some(store)),
            Lookup::Absent => Ok(None),
            Lookup::Denied(error) => {
                if !self.denies_absent_objects(file)? {
                    return Err(error.in_file(self.label(file)));
                }
                locked(&self.denials).insert(file.to_owned(), error);
                Ok(None)
            }
        }
    }

    fn list(&self, prefix: &str) -> Result<Option<Vec<String>>> {
        let listing = self.required_listing(prefix)?;
        Ok(Some(listing.files.keys().cloned().collect()))
    }

    fn subfolders(&self, prefix: &str) -> Result<Vec<String>> {
        let listing = self.required_listing(prefix)?;
        Ok(listing.subfolders.iter().cloned().collect())
    }

    fn denial(&self, file: &str) -> Option<String> {
        Some(locked(&self.denials).get(file)?.cause().to_owned())
    }

    fn caveat(&self) -> Option<String> {
        if locked(&self.denials).is_empty() {
            return None;
        }
        Some(format!(
            "{} denies access to objects that do not exist, so an optional file that it withholds \
             counts as absent; allow listing to rule that out",
            self.address.root()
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
