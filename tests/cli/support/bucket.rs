//! A bucket on loopback, in any of the three clouds.
//!
//! It checks that a request carries credentials, and not that their signature is right.
//! `scripts/check-buckets.sh` has real servers do that.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use url::form_urlencoded;

use super::TestDir;
use super::server::{Request, Response, Server};

/// The bucket's name.
const NAME: &str = "runs";

/// The secret in every cloud. It is valid base64, as an Azure key has to be.
pub const SECRET: &str = "hunter22";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cloud {
    S3,
    Gcs,
    Azure,
}

impl Cloud {
    pub const ALL: [Self; 3] = [Self::S3, Self::Gcs, Self::Azure];

    pub fn address(self, key: &str) -> String {
        let scheme = match self {
            Self::S3 => "s3",
            Self::Gcs => "gs",
            Self::Azure => "az",
        };
        format!("{scheme}://{NAME}/{key}")
    }

    /// Points later runs in `dir` at `server`, with static credentials.
    pub fn connect(self, dir: &mut TestDir, server: &Server) {
        // Should a request be meant for a real cloud, it still goes no further than this server.
        dir.set_env("HTTPS_PROXY", &server.url);
        dir.set_env("HOME", dir.path("home").to_str().unwrap());
        dir.set_env("AWS_EC2_METADATA_DISABLED", "true");
        match self {
            Self::S3 => {
                dir.set_env("AWS_ENDPOINT_URL", &server.url);
                dir.set_env("AWS_ACCESS_KEY_ID", "reader");
                dir.set_env("AWS_SECRET_ACCESS_KEY", SECRET);
            }
            Self::Gcs => {
                let json_api = format!("{}/storage/v1/", server.url);
                dir.set_env("CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE", &json_api);
                dir.set_env("CLOUDSDK_AUTH_ACCESS_TOKEN", SECRET);
            }
            Self::Azure => {
                dir.set_env("AZURE_STORAGE_SERVICE_ENDPOINT", &server.url);
                dir.set_env("AZURE_STORAGE_ACCOUNT", "lab");
                dir.set_env("AZURE_STORAGE_SAS_TOKEN", &format!("?sv=1&sig={SECRET}"));
            }
        }
    }
}

/// The objects of a bucket, and the answers that a sound service gives about them.
#[derive(Clone)]
pub struct FakeBucket {
    pub cloud: Cloud,
    /// How many objects and subfolders a page of a listing names.
    pub page_len: usize,
    pub is_public: bool,
    /// Without the right to list, what is absent is denied too.
    pub allows_listing: bool,
    pub lists_etags: bool,
    objects: BTreeMap<String, Object>,
}

#[derive(Clone)]
struct Object {
    bytes: Arc<Vec<u8>>,
    etag: String,
}

impl FakeBucket {
    /// A private bucket with short pages.
    pub fn new(cloud: Cloud) -> Self {
        Self {
            cloud,
            page_len: 2,
            is_public: false,
            allows_listing: true,
            lists_etags: true,
            objects: BTreeMap::new(),
        }
    }

    pub fn put(&mut self, key: &str, bytes: impl Into<Vec<u8>>) {
        let bytes = Arc::new(bytes.into());
        let mut hasher = DefaultHasher::new();
        bytes.hash(&mut hasher);
        let etag = format!("\"{:x}\"", hasher.finish());
        self.objects.insert(key.to_owned(), Object { bytes, etag });
    }

    pub fn remove(&mut self, key: &str) {
        self.objects.remove(key).unwrap();
    }

    /// Copies the files in and below a folder of `dir` to the keys that are their paths.
    pub fn upload(&mut self, dir: &TestDir, folder: &str) {
        for entry in dir.path(folder).read_dir().unwrap() {
            let entry = entry.unwrap();
            let key = format!("{folder}/{}", entry.file_name().to_str().unwrap());
            if entry.path().is_dir() {
                self.upload(dir, &key);
            } else {
                self.put(&key, std::fs::read(entry.path()).unwrap());
            }
        }
    }

    /// Starts a sound server, and points later runs in `dir` at it.
    pub fn serve(self, dir: &mut TestDir) -> Server {
        self.serve_with(dir, |bucket, request| bucket.answer(request))
    }

    /// As [`serve`](Self::serve), with the answers that `answer` gives.
    pub fn serve_with(
        self,
        dir: &mut TestDir,
        answer: impl Fn(&Self, &Request) -> Response + Send + Sync + 'static,
    ) -> Server {
        let cloud = self.cloud;
        let server = Server::start(move |request| answer(&self, request));
        cloud.connect(dir, &server);
        server
    }

    pub fn answer(&self, request: &Request) -> Response {
        if !self.is_public && !has_credentials(request) {
            return error(403, "AccessDenied");
        }
        let path = request.target.split('?').next().unwrap();
        let Some(rest) = path.strip_prefix(&format!("/{NAME}")) else {
            return match self.cloud {
                Cloud::Azure => error(404, "ContainerNotFound"),
                _ => error(404, "NoSuchBucket"),
            };
        };
        let Some(key) = rest.strip_prefix('/') else {
            if !self.allows_listing {
                return error(403, "AccessDenied");
            }
            return Response::whole(self.page(request).as_bytes());
        };
        // As S3 does, it takes a bare plus for a space.
        let key = key.replace('+', " ");
        let key = percent_decode_str(&key).decode_utf8().unwrap();
        let Some(Object { bytes, etag }) = self.objects.get(&*key) else {
            if !self.allows_listing {
                return error(403, "AccessDenied");
            }
            return error(404, "NoSuchKey");
        };
        if request.header("If-Match").is_some_and(|tag| tag != etag) {
            return error(412, "PreconditionFailed");
        }
        if bytes.is_empty() {
            return error(416, "InvalidRange");
        }
        Response::ranged(request, bytes).with_header("ETag", etag)
    }

    /// The XML of the page that `request` asks for. A token is the first key of its page.
    pub fn page(&self, request: &Request) -> String {
        let prefix = parameter(request, "prefix").unwrap_or_default();
        let start = page_token(request).unwrap_or_default();
        let mut keys = BTreeSet::new();
        for key in self.objects.keys() {
            if let Some(rest) = key.strip_prefix(&prefix) {
                let first_part = rest.split_inclusive('/').next().unwrap_or_default();
                keys.insert(format!("{prefix}{first_part}"));
            }
        }
        let mut keys = keys.range(start..);
        let mut entries = String::new();
        for key in keys.by_ref().take(self.page_len) {
            if key.ends_with('/') && *key != prefix {
                entries += &self.subfolder_xml(key);
            } else {
                entries += &self.object_xml(key);
            }
        }
        let next = escape(keys.next().map_or("", String::as_str));
        let is_truncated = !next.is_empty();
        let encoding = match self.cloud {
            Cloud::Azure => {
                return format!(
                    "\u{feff}<?xml version=\"1.0\"?><EnumerationResults><Blobs>{entries}</Blobs>\
                     <NextMarker>{next}</NextMarker></EnumerationResults>"
                );
            }
            Cloud::S3 => "<EncodingType>url</EncodingType>",
            Cloud::Gcs => "",
        };
        format!(
            "<ListBucketResult>{encoding}<IsTruncated>{is_truncated}</IsTruncated>{entries}\
             <NextContinuationToken>{next}</NextContinuationToken></ListBucketResult>"
        )
    }

    fn object_xml(&self, key: &str) -> String {
        let Object { bytes, etag } = &self.objects[key];
        let etag = if self.lists_etags { etag } else { "" };
        let len = bytes.len();
        let key = self.key_xml(key);
        match self.cloud {
            Cloud::Azure => format!(
                "<Blob><Name>{key}</Name><Properties><Etag>{}</Etag>\
                 <Content-Length>{len}</Content-Length></Properties></Blob>",
                etag.trim_matches('"')
            ),
            _ => format!(
                "<Contents><Key>{key}</Key><ETag>{etag}</ETag><Size>{len}</Size></Contents>"
            ),
        }
    }

    fn subfolder_xml(&self, key: &str) -> String {
        let key = self.key_xml(key);
        match self.cloud {
            Cloud::Azure => format!("<BlobPrefix><Name>{key}</Name></BlobPrefix>"),
            _ => format!("<CommonPrefixes><Prefix>{key}</Prefix></CommonPrefixes>"),
        }
    }

    fn key_xml(&self, key: &str) -> String {
        match self.cloud {
            Cloud::S3 => form_urlencoded::byte_serialize(key.as_bytes()).collect(),
            _ => escape(key),
        }
    }
}

/// A refusal, in the form that all three clouds give it.
pub fn error(status: u16, code: &str) -> Response {
    let body = format!("<Error><Code>{code}</Code></Error>");
    Response::status(status).with_body(body.as_bytes())
}

pub fn has_credentials(request: &Request) -> bool {
    request.header("Authorization").is_some() || parameter(request, "sig").is_some()
}

pub fn is_listing(request: &Request) -> bool {
    parameter(request, "delimiter").is_some()
}

/// The folder whose listing is asked for. `None` for the whole bucket, and for an object.
pub fn listed_prefix(request: &Request) -> Option<String> {
    parameter(request, "prefix")
}

/// `None` unless a later page of a listing is asked for.
pub fn page_token(request: &Request) -> Option<String> {
    parameter(request, "continuation-token").or(parameter(request, "marker"))
}

fn parameter(request: &Request, name: &str) -> Option<String> {
    let (_, query) = request.target.split_once('?')?;
    let (_, value) = form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name)?;
    Some(value.into_owned())
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
