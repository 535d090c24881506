//! One signed request to a bucket. Each attempt is signed anew, and no redirect is followed.

use std::ops::Range;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::http::header::{IF_MATCH, RANGE};
use ureq::http::{HeaderName, StatusCode};
use url::Url;

use super::address::Address;
use super::cloud::{self, Cloud, Target};
use super::credentials;
use super::etag::StrongEtag;
use super::refusal::{Action, Reason, Refusal};
use super::variables::Variables;
use crate::error::{Error, ErrorKind, Result};
use crate::store::remote::body::is_plain;
use crate::store::remote::client::{Client, TIMEOUT, check_available, range_header};
use crate::store::remote::fault::Fault;
use crate::store::remote::object::{Ranges, changed};
use crate::store::remote::reply::Reply;
use crate::store::remote::retry::Attempt;

/// All but what RFC 3986 leaves unreserved, which is the form that signatures are made over.
const ESCAPED_IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
const ESCAPED_IN_PATH: &AsciiSet = &ESCAPED_IN_QUERY.remove(b'/');

/// The values of `Content-Encoding` that a message may name. Any other is the service's own text.
const COMPRESSIONS: [&str; 5] = ["gzip", "br", "deflate", "zstd", "compress"];

/// The service that holds one bucket, and the connections to it.
pub(super) struct Service {
    client: Arc<Client>,
    pub cloud: Box<dyn Cloud>,
}

pub(super) enum Answer {
    /// With 200 or 206.
    Granted(Box<Reply>),
    Refused(Refusal),
}

impl Service {
    /// Finds the endpoint and the credentials. Nothing is asked of the bucket yet.
    pub fn connect(address: &Address, variables: Variables) -> Result<Self> {
        let client = Arc::new(Client::default());
        let context = credentials::context(&variables, &client);
        let cloud = cloud::configure(address, &variables, context)?;
        Ok(Self { client, cloud })
    }

    /// Asks for a range of an object, and with an `etag` only of that version.
    pub fn get_range(
        &self,
        key: &str,
        range: &Range<u64>,
        etag: Option<&StrongEtag>,
    ) -> Result<Answer, Fault> {
        // Somewhere on the way, such a path would be shortened into that of another object.
        if key.split('/').any(|part| matches!(part, "." | "..")) {
            return Err(Fault::Permanent(Error::new(
                ErrorKind::Unsupported,
                "a key with . or .. as a part of its path cannot be read",
                "give the path without them, or rename the object",
            )));
        }
        let mut headers: Vec<(HeaderName, String)> = vec![(RANGE, range_header(range))];
        if let Some(etag) = etag {
            headers.push((IF_MATCH, etag.condition()));
        }
        let answer = self.get(&Target {
            path_and_query: format!("/{}", utf8_percent_encode(key, ESCAPED_IN_PATH)),
            headers,
        })?;
        if let Answer::Granted(reply) = &answer {
            check_stored_plain(reply)?;
        }
        Ok(answer)
    }

    /// Asks for the page of a listing that `token` stands for, or for the first.
    pub fn get_page(&self, prefix: &str, token: Option<&str>) -> Result<Answer, Fault> {
        let mut parameters = Vec::new();
        for (name, value) in self.cloud.page_query(prefix, token) {
            if !value.is_empty() {
                let value = utf8_percent_encode(value, ESCAPED_IN_QUERY);
                parameters.push(format!("{name}={value}"));
            }
        }
        self.get(&Target {
            path_and_query: format!("?{}", parameters.join("&")),
            headers: Vec::new(),
        })
    }

    pub fn explain_read(&self, refusal: &Refusal) -> Error {
        refusal.explain(Action::Read, &self.cloud.identity())
    }

    pub fn explain_listing(&self, refusal: &Refusal) -> Error {
        refusal.explain(Action::List, &self.cloud.identity())
    }

    fn get(&self, target: &Target) -> Result<Answer, Fault> {
        let answer = self.get_once(target)?;
        if let Answer::Refused(refusal) = &answer
            && let Reason::OtherRegion(Some(region)) = &refusal.reason
        {
            self.cloud.move_to(region);
            return self.get_once(target);
        }
        Ok(answer)
    }

    /// The server that `url` is on, and the setting that named it. The query may be a secret.
    fn describe_endpoint(&self, url: &Url) -> String {
        let origin = url.origin().ascii_serialization();
        match self.cloud.endpoint_setting() {
            Some(setting) => format!("{origin} from {setting}"),
            None => origin,
        }
    }

    fn get_once(&self, target: &Target) -> Result<Answer, Fault> {
        let request = self.cloud.signed_request(target)?;
        let url = Url::parse(&request.uri().to_string()).map_err(|_| {
            Fault::permanent(
                "the bucket has no valid URL",
                "check its name and the endpoint",
            )
        })?;
        let proxy = self.client.proxies.for_url(&url)?;
        let is_proxied = proxy.is_some();
        let mut outcome = self.client.exchange(request, proxy, TIMEOUT);
        if let Err(Fault::Transient { cause, .. }) = &mut outcome {
            *cause += &format!(", at {}", self.describe_endpoint(&url));
            if is_proxied {
                *cause += ", through a proxy";
            }
        }
        let mut reply = Reply {
            response: outcome?,
            url,
            commit: None,
        };
        check_available(&reply)?;
        match reply.status() {
            StatusCode::OK | StatusCode::PARTIAL_CONTENT => Ok(Answer::Granted(Box::new(reply))),
            _ => Ok(Answer::Refused(Refusal::read(&mut reply))),
        }
    }
}

/// A download of a compressed object may or may not be inflated, so which bytes it stands for is unclear.
fn check_stored_plain(reply: &Reply) -> Result<(), Fault> {
    // Google inflates such an object itself, and then names the encoding in a header of its own.
    let stored_encoding = reply
        .header("x-goog-stored-content-encoding")
        .or(reply.header("content-encoding"))
        .unwrap_or_default();
    if is_plain(stored_encoding) {
        return Ok(());
    }
    let encoding = match COMPRESSIONS
        .iter()
        .find(|&name| stored_encoding.contains(name))
    {
        Some(name) => format!("Content-Encoding: {name}"),
        None => "an unknown Content-Encoding".to_owned(),
    };
    Err(Fault::permanent(
        format!("the object is stored with {encoding}, so it cannot be read by range"),
        "upload it without that, or download it",
    ))
}

/// One version of one object.
pub(super) struct PinnedObject {
    service: Arc<Service>,
    key: String,
    etag: Option<StrongEtag>,
}

impl PinnedObject {
    pub fn new(service: &Arc<Service>, key: &str, etag: Option<StrongEtag>) -> Self {
        Self {
            service: service.clone(),
            key: key.to_owned(),
            etag,
        }
    }
}

impl Ranges for PinnedObject {
    fn get(&self, range: Range<u64>, _attempt: Attempt) -> Result<Reply, Fault> {
        let etag = self.etag.as_ref();
        match self.service.get_range(&self.key, &range, etag)? {
            Answer::Granted(reply) => Ok(*reply),
            Answer::Refused(refusal) => match refusal.reason {
                Reason::OtherVersion
                | Reason::NoSuchKey
                | Reason::NoSuchRange
                | Reason::EmptyObject => Err(changed()),
                _ => Err(Fault::Permanent(self.service.explain_read(&refusal))),
            },
        }
    }
}
