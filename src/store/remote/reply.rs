//! A server's reply, and what its status and headers say.

use std::ops::Range;
use std::time::SystemTime;

use ureq::Body;
use ureq::http::{Response, StatusCode};
use url::Url;

use super::urls;

/// A response, and where it came from.
pub(super) struct Reply {
    pub response: Response<Body>,
    /// The address that answered, after any redirects. It has no user or password.
    pub url: Url,
    /// The first commit that was named on the way here. The Hub names it on the redirect itself.
    pub commit: Option<String>,
}

/// Which part of a file a reply holds.
pub(super) struct ContentRange {
    /// Not empty, and within the file.
    pub range: Range<u64>,
    pub file_len: u64,
}

impl Reply {
    pub fn status(&self) -> StatusCode {
        self.response.status()
    }

    pub fn is_error(&self) -> bool {
        self.status() >= StatusCode::BAD_REQUEST
    }

    /// The status, as the cause of an error.
    pub fn cause(&self) -> String {
        format!("the server answered {}", self.status())
    }

    /// `None` if the header is missing, or is not text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    /// Whether a folder answered, or a page that is addressed as one.
    pub fn is_from_folder(&self) -> bool {
        self.url.path().ends_with('/')
    }

    /// Whether `url` names a folder. Servers redirect a folder's name to the same with a slash.
    /// A redirect to any other page, such as a login, says nothing of `url`.
    pub fn is_from_folder_at(&self, url: &Url) -> bool {
        self.is_from_folder() && urls::file_name(&urls::parent(&self.url)) == urls::file_name(url)
    }

    /// Whether a 416 is for want of any byte. Its `Content-Range`, if any, gives the file's length.
    pub fn is_for_empty_file(&self) -> bool {
        self.status() == StatusCode::RANGE_NOT_SATISFIABLE
            && matches!(self.header("content-range"), None | Some("bytes */0"))
    }

    /// Whether a request for `url` was answered from another address.
    pub fn was_redirected_from(&self, url: &Url) -> bool {
        self.url.origin() != url.origin()
            || self.url.path() != url.path()
            || self.url.query() != url.query()
    }

    /// Where a redirect leads.
    pub fn location(&self) -> Option<Url> {
        if !self.status().is_redirection() {
            return None;
        }
        self.url.join(self.header("location")?).ok()
    }

    /// Parses `Link: <URL>; rel="next"`, which may stand among other links.
    pub fn next_page(&self) -> Option<Url> {
        for header in self.response.headers().get_all("link") {
            for link in String::from_utf8_lossy(header.as_bytes()).split('<') {
                if let Some((target, parameters)) = link.split_once('>')
                    && parameters.replace('"', "").contains("rel=next")
                {
                    return self.url.join(target).ok();
                }
            }
        }
        None
    }

    /// Parses `Content-Range: bytes FIRST-LAST/LENGTH`. `None` if it is missing or makes no sense.
    pub fn content_range(&self) -> Option<ContentRange> {
        let value = self.header("content-range")?.strip_prefix("bytes ")?;
        let (range, file_len) = value.split_once('/')?;
        let (first, last) = range.split_once('-')?;
        let first: u64 = first.trim().parse().ok()?;
        let last: u64 = last.parse().ok()?;
        let file_len: u64 = file_len.parse().ok()?;
        if first > last || last >= file_len {
            return None;
        }
        Some(ContentRange {
            range: first..last + 1,
            file_len,
        })
    }

    /// What tells this version of the file from others: its `ETag`, weak or strong and without the
    /// quotes, or else its `Last-Modified`.
    pub fn version(&self) -> Option<&str> {
        let tag = self.header("etag").or(self.header("last-modified"))?;
        Some(tag.trim_start_matches("W/").trim_matches('"'))
    }

    /// For a 429, how long it is until every quota that is used up has been renewed.
    pub fn rate_limit_seconds(&self) -> Option<u64> {
        if self.status() != StatusCode::TOO_MANY_REQUESTS {
            return None;
        }
        let quotas = self.header("ratelimit")?.split(',');
        let seconds = quotas.filter_map(seconds_until_renewed).max()?;
        // The server rounds its figure, perhaps down.
        Some(seconds.saturating_add(1))
    }

    /// Parses `Retry-After`, which is a number of seconds or a date.
    pub fn retry_after_seconds(&self) -> Option<u64> {
        let value = self.header("retry-after")?.trim();
        if let Ok(seconds) = value.parse() {
            return Some(seconds);
        }
        let date = httpdate::parse_http_date(value).ok()?;
        match date.duration_since(SystemTime::now()) {
            // Rounded up, so as not to come back too early.
            Ok(wait) => Some(wait.as_secs() + 1),
            Err(_already_past) => Some(0),
        }
    }
}

/// Parses one quota of `RateLimit`: `"NAME";r=REMAINING;t=SECONDS`. `None` unless it is used up.
fn seconds_until_renewed(quota: &str) -> Option<u64> {
    let parameter = |wanted: &str| -> Option<u64> {
        let mut pairs = quota.split(';').filter_map(|pair| pair.split_once('='));
        let (_, value) = pairs.find(|(key, _)| key.trim() == wanted)?;
        value.trim().parse().ok()
    };
    if parameter("r")? > 0 {
        return None;
    }
    parameter("t")
}
