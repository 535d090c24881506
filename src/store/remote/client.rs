//! One HTTP exchange. Redirects are followed by hand, so that credentials stay with their host.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use ureq::http::{self, Method, Response, StatusCode};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, AsSendBody, Body, Proxy};
use url::{Origin, Position, Url};

use super::fault::{Cost, Fault};
use super::proxy::Proxies;
use super::reply::Reply;
use super::retry::Attempt;

/// How many connections read ahead for one checkpoint.
pub(super) const CONNECTIONS: usize = 6;

/// How many remote files are opened at once. Opening one is mostly a wait for the server.
pub(super) const OPENED_AT_ONCE: usize = 16;

/// With fewer, a folder of many files would open a connection for nearly each.
const MAX_IDLE_PER_HOST: usize = OPENED_AT_ONCE + CONNECTIONS;

/// Enough for two hosts, such as the Hub and the storage that it redirects to.
const MAX_IDLE: usize = 2 * MAX_IDLE_PER_HOST;

const MAX_REDIRECTS: usize = 10;

/// How long each step of a request may take before it counts as a stall.
pub(super) const TIMEOUT: Duration = Duration::from_secs(10);

/// The longest wait that a server may ask for: the five minutes over which the Hub counts requests,
/// and the second that is added for rounding.
const MAX_RETRY_AFTER_SECONDS: u64 = 301;

/// What to ask of a URL.
pub(super) enum RequestKind {
    Head,
    Get,
    /// The range must not be empty.
    GetRange(Range<u64>),
}

/// A pool of connections, and the credentials for one origin.
pub(super) struct Client {
    agent: Agent,
    pub proxies: Proxies,
    credentials: Option<Authorization>,
    /// How long a repeated request may stall. It is at least [`TIMEOUT`].
    retry_timeout: Duration,
}

/// An `Authorization` value, and the one origin that may see it.
struct Authorization {
    origin: Origin,
    value: String,
}

/// A client without credentials.
impl Default for Client {
    fn default() -> Self {
        Self {
            agent: new_agent(),
            proxies: Proxies::from_env(),
            credentials: None,
            retry_timeout: TIMEOUT,
        }
    }
}

impl Client {
    /// A client for `home`, with `token` or else the user and password in that URL.
    pub fn new(home: &Url, token: Option<&str>, retry_timeout: Option<Duration>) -> Self {
        Self {
            credentials: Authorization::new(home, token),
            retry_timeout: retry_timeout.unwrap_or(TIMEOUT).max(TIMEOUT),
            ..Self::default()
        }
    }

    pub fn has_credentials(&self) -> bool {
        self.credentials.is_some()
    }

    /// Makes one attempt, and gives the reply at the end of its redirects.
    ///
    /// A status that says to come back later is a fault. Any other is for the caller to judge.
    pub fn send(&self, request: &RequestKind, url: &Url, attempt: Attempt) -> Result<Reply, Fault> {
        let timeout = match attempt {
            Attempt::First => TIMEOUT,
            Attempt::Retry => self.retry_timeout,
        };
        let mut url = url.clone();
        let mut credentials = self.credentials.as_ref();
        let mut commit = None;
        for _ in 0..=MAX_REDIRECTS {
            // Once a redirect has left the origin, the credentials are gone for good.
            if credentials.is_some_and(|credentials| credentials.origin != url.origin()) {
                credentials = None;
            }
            remove_login(&mut url);
            let mut reply = Reply {
                response: self.send_once(request, &url, credentials, timeout)?,
                url,
                commit,
            };
            if reply.commit.is_none() {
                reply.commit = reply.header("x-repo-commit").map(str::to_owned);
            }
            let Some(next) = redirect_to_follow(request, &reply)? else {
                check_available(&reply)?;
                return Ok(reply);
            };
            url = next;
            commit = reply.commit;
        }
        let cause = format!("more than {MAX_REDIRECTS} redirects");
        Err(Fault::permanent(cause, "check the address"))
    }

    fn send_once(
        &self,
        request: &RequestKind,
        url: &Url,
        credentials: Option<&Authorization>,
        timeout: Duration,
    ) -> Result<Response<Body>, Fault> {
        let method = match request {
            RequestKind::Head => Method::HEAD,
            RequestKind::Get | RequestKind::GetRange(_) => Method::GET,
        };
        let without_fragment = &url[..Position::AfterQuery];
        let mut builder = http::Request::builder()
            .method(method)
            .uri(without_fragment);
        if let Some(credentials) = credentials {
            builder = builder.header("Authorization", &credentials.value);
        }
        if let RequestKind::GetRange(range) = request {
            builder = builder.header("Range", range_header(range));
        }
        let request = builder.body(()).map_err(ureq::Error::from)?;
        self.exchange(request, self.proxies.for_url(url)?, timeout)
    }

    /// Sends `request` as it is, and follows no redirect. Each step may take up to `timeout`.
    pub fn exchange(
        &self,
        request: http::Request<impl AsSendBody>,
        proxy: Option<Proxy>,
        timeout: Duration,
    ) -> Result<Response<Body>, Fault> {
        let configured = self
            .agent
            .configure_request(request)
            .proxy(proxy)
            .timeout_resolve(Some(timeout))
            .timeout_connect(Some(timeout))
            .timeout_recv_response(Some(timeout))
            .timeout_recv_body(Some(timeout))
            .build();
        Ok(self.agent.run(configured)?)
    }
}

impl Authorization {
    fn new(home: &Url, token: Option<&str>) -> Option<Self> {
        let value = match token {
            Some(token) => format!("Bearer {token}"),
            None => basic_authorization(home)?,
        };
        Some(Self {
            origin: home.origin(),
            value,
        })
    }
}

/// The `Range` value for a range that is not empty.
pub(super) fn range_header(range: &Range<u64>) -> String {
    format!("bytes={}-{}", range.start, range.end - 1)
}

/// The `Authorization` value for the user and password in `url`, if it has either.
fn basic_authorization(url: &Url) -> Option<String> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let login: Vec<u8> = percent_decode_str(&login).collect();
    Some(format!("Basic {}", BASE64_STANDARD.encode(login)))
}

/// Leaves [`Authorization`] as the only way for a password to reach a server.
fn remove_login(url: &mut Url) {
    // These fail only for a URL that cannot have a login.
    let _ = url.set_username("");
    let _ = url.set_password(None);
}

fn new_agent() -> Agent {
    #[allow(
        deprecated,
        reason = "aws-lc, the alternative, needs more than a C compiler on some targets"
    )]
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .build();
    Agent::config_builder()
        .tls_config(tls)
        // Each request has its own.
        .proxy(None)
        .user_agent(concat!("stdiff/", env!("CARGO_PKG_VERSION")))
        // The ranges of a compressed reply would not be those of the file.
        .accept_encoding("identity")
        .http_status_as_error(false)
        .max_redirects(0)
        .max_idle_connections(MAX_IDLE)
        .max_idle_connections_per_host(MAX_IDLE_PER_HOST)
        .build()
        .into()
}

/// Where to ask next. `None` if `reply` is the answer.
fn redirect_to_follow(request: &RequestKind, reply: &Reply) -> Result<Option<Url>, Fault> {
    let Some(next) = reply.location() else {
        return Ok(None);
    };
    if next.scheme() != "https" && next.scheme() != reply.url.scheme() {
        return Err(Fault::permanent(
            "the server redirects to an address that is not encrypted",
            "if you trust it, give that address itself",
        ));
    }
    // A `HEAD` stays on its host, since it is the Hub's own answer that it asks for.
    if matches!(request, RequestKind::Head) && next.origin() != reply.url.origin() {
        return Ok(None);
    }
    Ok(Some(next))
}

/// Fails if the reply says to come back later.
pub(super) fn check_available(reply: &Reply) -> Result<(), Fault> {
    let status = reply.status();
    if !is_transient(status) {
        return Ok(());
    }
    let seconds = reply.rate_limit_seconds().or(reply.retry_after_seconds());
    let is_throttled = matches!(
        status,
        StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE
    );
    if is_throttled
        && let Some(seconds) = seconds
        && seconds > MAX_RETRY_AFTER_SECONDS
    {
        let cause = format!("{}, and asks to wait {seconds} seconds", reply.cause());
        // `RateLimit` is how the Hub says that a quota is used up.
        let advice = match reply.rate_limit_seconds() {
            Some(_) => "try again then; on the Hub, a token raises the rate limit",
            None => "try again then",
        };
        return Err(Fault::permanent(cause, advice));
    }
    let seconds = seconds.map(|seconds| seconds.min(MAX_RETRY_AFTER_SECONDS));
    Err(Fault::Transient {
        cause: reply.cause(),
        cost: Cost::Low,
        retry_after: seconds.map(Duration::from_secs),
    })
}

fn is_transient(status: StatusCode) -> bool {
    match status {
        StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => true,
        StatusCode::NOT_IMPLEMENTED => false,
        _ => status >= StatusCode::INTERNAL_SERVER_ERROR,
    }
}
