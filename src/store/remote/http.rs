//! One HTTP exchange: redirects followed by hand, credentials kept to their host, and faults retried.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use base64::Engine;
use ureq::http::{Method, Request, Response};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};
use url::{Origin, Url};

use crate::error::{Error, ErrorKind, Result};

pub(super) const CONNECTIONS: usize = 6;
const MAX_REDIRECTS: usize = 10;
const STALL: Duration = Duration::from_secs(10);
/// What a request may spend on faults: a quick one costs 1, and a stall or a refused connection 2.
const PATIENCE: u32 = 6;
const MAX_RETRY_AFTER: u64 = 120;

/// Why an attempt failed.
pub(super) enum Fault {
    Final(Error),
    Passing {
        cause: String,
        cost: u32,
        wait: Option<Duration>,
    },
}

impl Fault {
    pub fn passing(cause: impl Into<String>, cost: u32) -> Self {
        Self::Passing {
            cause: cause.into(),
            cost,
            wait: None,
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

/// Some of ureq's messages quote the address, whose query may be a secret. Those are not passed on.
impl From<ureq::Error> for Fault {
    fn from(error: ureq::Error) -> Self {
        use std::io::ErrorKind::{ConnectionRefused, InvalidData};
        let untrusted = |cause: String| {
            refused(
                cause,
                "add the server's certificate authority to the system's trust roots, or name it in SSL_CERT_FILE",
            )
            .into()
        };
        match error {
            ureq::Error::Timeout(_) => Self::passing("the server stalled", 2),
            ureq::Error::HostNotFound => Self::passing("the host was not found", 2),
            ureq::Error::Io(error)
                if error.kind() == InvalidData && error.to_string().contains("certificate") =>
            {
                untrusted(error.to_string())
            }
            ureq::Error::Io(error) => Self::passing(
                format!("the connection failed: {error}"),
                if error.kind() == ConnectionRefused {
                    2
                } else {
                    1
                },
            ),
            ureq::Error::Rustls(error) => untrusted(error.to_string()),
            ureq::Error::Protocol(_) | ureq::Error::ConnectionFailed => {
                Self::passing("the server's reply broke off, or was not HTTP", 1)
            }
            ureq::Error::ConnectProxyFailed(_) | ureq::Error::InvalidProxyUrl => refused(
                "the proxy refused the connection",
                "check HTTPS_PROXY and NO_PROXY",
            )
            .into(),
            _ => refused(
                "the request could not be made",
                "check the address and the token",
            )
            .into(),
        }
    }
}

pub(super) fn refused(cause: impl Into<String>, advice: &str) -> Error {
    Error::new(ErrorKind::Remote, cause, advice)
}

/// Repeats `attempt` with a growing pause. It is told whether it is a repeat.
pub(super) fn retry<T>(mut attempt: impl FnMut(bool) -> Result<T, Fault>) -> Result<T> {
    let (mut spent, mut attempts) = (0, 0);
    loop {
        match attempt(attempts > 0) {
            Ok(value) => return Ok(value),
            Err(Fault::Final(error)) => return Err(error),
            Err(Fault::Passing { cause, cost, wait }) => {
                (spent, attempts) = (spent + cost, attempts + 1);
                if spent >= PATIENCE {
                    return Err(refused(
                        format!("{cause} (tried {attempts} times)"),
                        "check the network and the server, and try again",
                    ));
                }
                std::thread::sleep(wait.unwrap_or(Duration::from_millis(125 << spent)));
            }
        }
    }
}

/// The end of a chain of redirects.
pub(super) struct Reply {
    pub response: Response<Body>,
    pub url: Url,
    /// The Hub names the commit on the redirect itself.
    pub commit: Option<String>,
}

impl Reply {
    pub fn status(&self) -> u16 {
        self.response.status().as_u16()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }
}

pub(super) struct Client {
    agent: Agent,
    /// An `Authorization` value, and the one origin that may see it.
    credentials: Option<(Origin, String)>,
    /// How long a repeated request may stall.
    patient: Duration,
}

impl Client {
    /// A client for `home`, with `token` or else the user and password in that URL.
    pub fn new(home: &Url, token: Option<&str>, patient: Option<Duration>) -> Self {
        #[allow(
            deprecated,
            reason = "aws-lc, the alternative, needs more than a C compiler on some targets"
        )]
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("stdiff/", env!("CARGO_PKG_VERSION")))
            .accept_encoding("identity")
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(4 * CONNECTIONS)
            .max_idle_connections_per_host(2 * CONNECTIONS);
        let login = (!home.username().is_empty() || home.password().is_some()).then(|| {
            let login = format!(
                "{}:{}",
                home.username(),
                home.password().unwrap_or_default()
            );
            format!(
                "Basic {}",
                base64::prelude::BASE64_STANDARD
                    .encode(Vec::from_iter(percent_encoding::percent_decode_str(&login)))
            )
        });
        let credentials = token
            .map(|token| format!("Bearer {token}"))
            .or(login)
            .map(|value| (home.origin(), value));
        Self {
            agent: config.build().into(),
            credentials,
            patient: patient.unwrap_or(STALL).max(STALL),
        }
    }

    pub fn has_credentials(&self) -> bool {
        self.credentials.is_some()
    }

    /// Follows redirects. A `HEAD` stays on its host, since it is the Hub's own answer that it asks for.
    pub fn send(
        &self,
        method: &Method,
        url: &Url,
        range: Option<(u64, u64)>,
        repeat: bool,
    ) -> Result<Reply, Fault> {
        let (mut url, mut commit, mut credentials) = (url.clone(), None, self.credentials.as_ref());
        let stall = Some(if repeat { self.patient } else { STALL });
        for _ in 0..=MAX_REDIRECTS {
            // Once a redirect has left the origin, the credentials are gone for good.
            credentials = credentials.filter(|(origin, _)| *origin == url.origin());
            let _ = (url.set_username(""), url.set_password(None));
            let mut request = Request::builder()
                .method(method)
                .uri(&url[..url::Position::AfterQuery]);
            if let Some((_, value)) = credentials {
                request = request.header("Authorization", value);
            }
            if let Some((start, end)) = range {
                request = request.header("Range", format!("bytes={start}-{}", end - 1));
            }
            let request = self
                .agent
                .configure_request(request.body(()).map_err(ureq::Error::Http)?);
            let request = request
                .timeout_resolve(stall)
                .timeout_connect(stall)
                .timeout_recv_response(stall)
                .timeout_recv_body(stall)
                .build();
            let mut reply = Reply {
                response: self.agent.run(request)?,
                url,
                commit: None,
            };
            commit = commit.or(reply.header("x-repo-commit").map(str::to_owned));
            let next = reply
                .header("location")
                .filter(|_| reply.response.status().is_redirection())
                .and_then(|to| reply.url.join(to).ok());
            match next.filter(|next| method != Method::HEAD || next.origin() == reply.url.origin())
            {
                Some(next) if next.scheme() != "https" && next.scheme() != reply.url.scheme() => {
                    return Err(refused(
                        "the server redirects to an address that is not encrypted",
                        "if you trust it, give that address itself",
                    )
                    .into());
                }
                Some(next) => url = next,
                None => {
                    reply.commit = commit;
                    return busy(&reply).map_or(Ok(reply), Err);
                }
            }
        }
        Err(refused(
            format!("more than {MAX_REDIRECTS} redirects"),
            "check the address",
        )
        .into())
    }
}

/// The fault in a reply that says to come back later.
fn busy(reply: &Reply) -> Option<Fault> {
    let cause = format!("the server answered {}", reply.response.status());
    let seconds = reply.header("retry-after").map(str::trim).and_then(|when| {
        let until = |date: SystemTime| {
            date.duration_since(SystemTime::now())
                .map_or(0, |wait| wait.as_secs() + 1)
        };
        when.parse::<u64>()
            .ok()
            .or(httpdate::parse_http_date(when).ok().map(until))
    });
    match (reply.status(), seconds) {
        (429 | 503, Some(seconds)) if seconds > MAX_RETRY_AFTER => Some(
            refused(
                format!("{cause}, and asks to wait {seconds} seconds"),
                "try again then; on the Hub, a token raises the rate limit",
            )
            .into(),
        ),
        (408 | 429 | 500 | 502.., _) => Some(Fault::Passing {
            cause,
            cost: 1,
            wait: seconds.map(|seconds| Duration::from_secs(seconds.min(MAX_RETRY_AFTER))),
        }),
        _ => None,
    }
}
