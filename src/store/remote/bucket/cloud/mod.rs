//! All that differs between the clouds: where a bucket is, how a request is signed, and how a page of
//! a listing is asked for and read.

mod aws_profile;
mod azure;
mod azure_account;
mod gcs;
mod list_objects;
mod s3;

use reqsign_core::Context;
use ureq::http::{HeaderName, Request, request};
use url::Url;

use super::address::{Address, Scheme};
use super::credentials::Identity;
use super::etag::StrongEtag;
use super::variables::Variables;
use crate::error::Result;
use crate::store::remote::fault::Fault;

/// One bucket of one cloud, with the credentials for it.
pub(super) trait Cloud: Send + Sync {
    /// A `GET`, ready to be sent now. It is unsigned if there are no credentials.
    fn signed_request(&self, target: &Target) -> Result<Request<()>, Fault>;

    /// The parameters that ask for a page of what is directly under `prefix`. Empty ones are left out.
    fn page_query<'a>(&self, prefix: &'a str, token: Option<&'a str>) -> Vec<Parameter<'a>>;

    /// `None` unless `xml` is a whole page, which says whether another follows.
    fn parse_page(&self, xml: &str) -> Option<Page>;

    /// What to call the setting that gave the endpoint. `None` if none did.
    fn endpoint_setting(&self) -> Option<&'static str>;

    fn identity(&self) -> Identity;

    /// Sends later requests to this region, in a cloud whose requests name one.
    fn move_to(&self, _region: &str) {}
}

/// A name and its value, which is not yet escaped.
pub(super) type Parameter<'a> = (&'static str, &'a str);

/// What a request asks of a bucket.
pub(super) struct Target {
    /// What follows the bucket's own URL, escaped. It starts with `/` or `?`.
    pub path_and_query: String,
    pub headers: Vec<(HeaderName, String)>,
}

/// One page of a listing.
pub(super) struct Page {
    pub objects: Vec<Entry>,
    /// The subfolders, as whole keys that end in `/`.
    pub prefixes: Vec<String>,
    /// The token of the next page. `None` if this is the last.
    pub next: Option<String>,
}

/// An object in a listing.
pub(super) struct Entry {
    pub key: String,
    pub len: u64,
    pub etag: Option<StrongEtag>,
}

/// The cloud that `address` is in, as the variables and the files that they lead to set it up.
pub(super) fn configure(
    address: &Address,
    variables: &Variables,
    context: Context,
) -> Result<Box<dyn Cloud>> {
    let bucket = &address.bucket;
    Ok(match address.scheme {
        Scheme::S3 => Box::new(s3::S3::new(bucket, variables, context)?),
        Scheme::Gcs => Box::new(gcs::Gcs::new(bucket, variables, context)?),
        Scheme::Azure => Box::new(azure::Azure::new(bucket, variables, context)?),
    })
}

impl Target {
    /// The request so far, for a bucket whose URL does not end in `/`.
    fn request_to(&self, bucket_url: &str) -> request::Builder {
        let mut builder = Request::get(format!("{bucket_url}{}", self.path_and_query));
        for (name, value) in &self.headers {
            builder = builder.header(name, value);
        }
        builder
    }
}

impl Page {
    /// The bytes of text that it holds.
    pub fn text_len(&self) -> usize {
        let mut len = self.next.as_ref().map_or(0, String::len);
        for entry in &self.objects {
            len += entry.key.len() + entry.etag.as_ref().map_or(0, |etag| etag.version().len());
        }
        len + self.prefixes.iter().map(String::len).sum::<usize>()
    }
}

impl Entry {
    /// `etag` may be in quotes, or empty for none.
    fn new(key: String, len: u64, etag: &str) -> Self {
        Self {
            key,
            len,
            etag: StrongEtag::parse(etag),
        }
    }
}

/// The URL of a bucket that is named in the path.
fn bucket_under(endpoint: &Url, bucket: &str) -> String {
    format!("{}/{bucket}", endpoint.as_str().trim_end_matches('/'))
}

/// A region becomes one label of a host's name, so it must not be able to name another host.
pub(super) fn is_region(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    !text.is_empty() && text.bytes().all(is_allowed)
}
