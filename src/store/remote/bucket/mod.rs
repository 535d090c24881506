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
//! | [`etag`] | the tag that pins an object to one version |
//! | [`address`], [`variables`] | what the user gave |
//!
//! # Secrets
//!
//! A service's error may repeat the request, and so may a credential provider's. So no message quotes
//! either: each is worded here, from a status or a known code. No redirect is followed.

mod address;
mod cloud;
mod credentials;
mod etag;
mod folder;
mod listing;
mod refusal;
mod service;
mod variables;

use std::sync::Arc;

use crate::error::{Error, ErrorKind, Result};
use crate::store::{BucketOptions, NamedFile, Place, Store};
use address::Address;
use folder::{Bucket, Lookup, split_key};
use listing::Unlisted;
use service::Service;
use variables::Variables;

/// What an address turns out to name.
enum Named {
    Object(Arc<dyn Store>),
    /// Its prefix is empty, or ends in `/`.
    Folder {
        prefix: String,
    },
}

/// The object or folder at an `s3://`, `gs://` or `az://` address.
pub(in crate::store) fn locate(source: &str, options: &BucketOptions) -> Result<Place> {
    let address = Address::parse(source)?;
    find(&address, options).map_err(|error| error.in_file(&address.label))
}

fn find(address: &Address, options: &BucketOptions) -> Result<Place> {
    let service = Service::connect(address, Variables::of(options))?;
    let bucket = Arc::new(Bucket::new(service, address.clone()));
    let (prefix, file) = match identify(&bucket, address)? {
        Named::Folder { prefix } => (prefix, None),
        Named::Object(store) => {
            let parts = split_key(&address.key);
            let name = parts.name.to_owned();
            (parts.prefix.to_owned(), Some(NamedFile { name, store }))
        }
    };
    Ok(Place {
        folder: bucket,
        prefix,
        file,
        label: address.label.clone(),
        revision: None,
    })
}

fn identify(bucket: &Bucket, address: &Address) -> Result<Named> {
    let prefix = address.folder_prefix();
    let may_be_object = address.key != prefix;
    let object = if may_be_object {
        bucket.look_up(&address.key)?
    } else {
        Lookup::Absent
    };
    let has_folder = bucket.has_folder(&prefix);

    match (object, has_folder) {
        (Lookup::Found(store), Ok(true)) if store.len() > 0 => Err(ambiguous()),
        // An empty object marks the folder. A policy may allow `run/*`, and so deny `run`.
        (_, Ok(true)) => Ok(Named::Folder { prefix }),
        (Lookup::Found(store), Ok(false)) => Ok(Named::Object(store)),
        (Lookup::Absent, Ok(false)) => Err(not_found()),
        (Lookup::Denied(error), Ok(false)) => Err(error),
        // An object needs only the right to read.
        (Lookup::Found(store), Err(Unlisted::Refused(_))) if store.len() > 0 => {
            Ok(Named::Object(store))
        }
        (Lookup::Denied(of_object), Err(Unlisted::Refused(of_folder))) => {
            Err(both_refused(of_object, &of_folder))
        }
        (_, Err(unlisted)) => Err(unlisted.into()),
    }
}

fn ambiguous() -> Error {
    Error::new(
        ErrorKind::Ambiguous,
        "both an object and a folder have this name",
        "end the address in / for the folder, or rename the object",
    )
}

/// Which of the two the user meant is not known, so both causes are given.
fn both_refused(of_object: Error, of_folder: &Error) -> Error {
    if of_object.cause() == of_folder.cause() {
        return of_object;
    }
    Error::remote(
        format!(
            "as a folder, {}; as an object, {}",
            of_folder.cause(),
            of_object.cause()
        ),
        "check the address; a folder needs the rights to list and to read, and a weights file \
         the right to read; for a public bucket, set STDIFF_ANONYMOUS=1",
    )
}

fn not_found() -> Error {
    Error::new(
        ErrorKind::NotFound,
        "no such object or folder in the bucket",
        "check the address; its path is taken as it is, with no percent-decoding",
    )
}
