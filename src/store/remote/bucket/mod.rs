//! The objects of S3, Google Cloud Storage and Azure Blob Storage, as folders of files.
//!
//! Each layer uses only those below it:
//!
//! | module | its job |
//! |---|---|
//! | [`folder`] | a bucket as a folder: which objects exist, and each as a store |
//! | [`listing`] | all that is directly under one prefix, or an error |
//! | [`service`] | one signed request, and one object's ranges |
//! | [`refusal`] | what the service's error codes mean |
//! | [`cloud`] | all that differs between the clouds: endpoints, signatures, pages |
//! | [`credentials`] | who signs, found in each cloud's usual places |
//! | [`address`], [`variables`] | what the user gave |
//!
//! # Secrets
//!
//! A service's error may repeat the request, and so may a credential provider's. So no message quotes
//! either: each is worded here, from a status or a known code. No redirect is followed.

mod address;
mod cloud;
mod credentials;
mod folder;
mod listing;
mod refusal;
mod service;
mod variables;

use std::sync::Arc;

use crate::error::{Error, ErrorKind, Result};
use crate::store::{BucketOptions, Folder, NamedFile, Place, Store};
use address::Address;
use folder::{Bucket, Lookup, split_key};
use service::Service;
use variables::Variables;

/// The object or folder at an `s3://`, `gs://` or `az://` address.
pub(in crate::store) fn locate(source: &str, options: &BucketOptions) -> Result<Place> {
    let address = Address::parse(source)?;
    let label = format!("{}{}", address.root(), address.key);
    find(&address, options, &label).map_err(|error| error.in_file(&label))
}

fn find(address: &Address, options: &BucketOptions, label: &str) -> Result<Place> {
    let service = Service::connect(address, Variables::of(options))?;
    let bucket = Arc::new(Bucket::new(service, address.root()));
    let key = address.key.as_str();
    let object = if key.is_empty() || key.ends_with('/') {
        if !bucket.has_folder(key)? {
            return Err(not_found());
        }
        None
    } else {
        object_unless_folder(&bucket, key)?
    };

    let mut place = Place {
        folder: bucket,
        prefix: key.to_owned(),
        file: None,
        label: label.to_owned(),
        revision: None,
    };
    if let Some(store) = object {
        let parts = split_key(key);
        place.prefix = parts.prefix.to_owned();
        place.file = Some(NamedFile {
            name: parts.name.to_owned(),
            store,
        });
    } else if !key.is_empty() && !key.ends_with('/') {
        place.prefix.push('/');
    }
    Ok(place)
}

/// The object at `key`. `None` if the key is a folder's, written without its final slash.
fn object_unless_folder(bucket: &Bucket, key: &str) -> Result<Option<Arc<dyn Store>>> {
    let is_folder = || bucket.has_folder(&format!("{key}/"));
    match bucket.look_up(key)? {
        // Some tools mark a folder with an empty object of its name.
        Lookup::Found(store) if store.len() == 0 && is_folder()? => Ok(None),
        Lookup::Found(store) => Ok(Some(store)),
        Lookup::Absent if is_folder()? => Ok(None),
        Lookup::Absent => Err(not_found()),
        // A policy may allow `run/*` and so deny `run`.
        Lookup::Denied(_) if matches!(is_folder(), Ok(true)) => Ok(None),
        Lookup::Denied(error) => Err(error.in_file(bucket.label(key))),
    }
}

fn not_found() -> Error {
    Error::new(
        ErrorKind::NotFound,
        "no such object or folder in the bucket",
        "check the address; its path is taken as it is, with no percent-decoding",
    )
}
