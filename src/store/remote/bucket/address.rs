//! Parses `SCHEME://BUCKET/KEY`.

use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub(super) enum Scheme {
    S3,
    Gcs,
    Azure,
}

#[derive(Clone)]
pub(super) struct Address {
    pub scheme: Scheme,
    /// In Azure, the container. It is safe as a part of a host's name or of a path.
    pub bucket: String,
    /// As it was typed: `%20` is three characters, as it is to the clouds' own tools.
    pub key: String,
    /// What to call it in a report.
    pub label: String,
}

impl Address {
    /// No error quotes the address, since a wrong one may hold a password or a signature.
    pub fn parse(text: &str) -> Result<Self> {
        let (scheme, rest) = text.split_once("://").ok_or_else(malformed)?;
        let scheme = match scheme.to_lowercase().as_str() {
            "s3" => Scheme::S3,
            "gs" => Scheme::Gcs,
            "az" => Scheme::Azure,
            _ => return Err(malformed()),
        };
        if rest
            .split_once('?')
            .is_some_and(|(_, query)| query.contains('='))
        {
            return Err(Error::usage(
                "the address of a bucket takes no query",
                "put a SAS token in AZURE_STORAGE_SAS_TOKEN, or give a signed https:// address",
            ));
        }
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        if !is_bucket_name(bucket) {
            return Err(malformed());
        }
        Ok(Self {
            label: format!("{}://{rest}", scheme.name()),
            scheme,
            bucket: bucket.to_owned(),
            key: key.to_owned(),
        })
    }

    /// What the keys start with, if this is the address of a folder. It is empty, or ends in `/`.
    pub fn folder_prefix(&self) -> String {
        if self.key.is_empty() || self.key.ends_with('/') {
            return self.key.clone();
        }
        format!("{}/", self.key)
    }

    /// The address of the whole bucket, ending in `/`.
    pub fn root(&self) -> String {
        format!("{}://{}/", self.scheme.name(), self.bucket)
    }
}

impl Scheme {
    fn name(self) -> &'static str {
        match self {
            Self::S3 => "s3",
            Self::Gcs => "gs",
            Self::Azure => "az",
        }
    }
}

/// Looser than any cloud's rule. Azure's own containers start with `$`.
fn is_bucket_name(name: &str) -> bool {
    let name = name.strip_prefix('$').unwrap_or(name);
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
    name.starts_with(|first: char| first.is_ascii_alphanumeric()) && name.bytes().all(is_allowed)
}

fn malformed() -> Error {
    Error::usage(
        "the address does not start with the name of a bucket",
        "write s3://BUCKET/PATH, gs://BUCKET/PATH or az://CONTAINER/PATH; \
         accounts and keys go in the environment",
    )
}
