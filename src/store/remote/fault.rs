//! Why an attempt at a request failed, and whether another attempt could succeed.

use std::io;
use std::time::Duration;

use crate::error::Error;

/// Why an attempt failed.
pub(super) enum Fault {
    /// Another attempt would fail in the same way.
    Permanent(Error),
    /// Another attempt may succeed.
    Transient {
        cause: String,
        cost: Cost,
        /// How long the server asked its client to wait, if it did.
        retry_after: Option<Duration>,
    },
}

/// How much of a request's retry budget a transient fault uses up.
#[derive(Clone, Copy)]
pub(super) enum Cost {
    /// The server is there, and failed quickly.
    Low = 1,
    /// The server stalled, refused the connection or was not found.
    High = 2,
}

impl Fault {
    pub fn permanent(cause: impl Into<String>, advice: &str) -> Self {
        Self::Permanent(Error::remote(cause, advice))
    }

    pub fn transient(cause: impl Into<String>, cost: Cost) -> Self {
        Self::Transient {
            cause: cause.into(),
            cost,
            retry_after: None,
        }
    }

    /// The server does not serve ranges as it was asked to.
    pub fn bad_ranges(cause: &str) -> Self {
        let advice = "use a server that honours Range requests, or download the file first";
        Self::permanent(cause, advice)
    }

    fn untrusted(cause: String) -> Self {
        let advice = "add the server's certificate authority to the system's trust roots, \
                      or name it in SSL_CERT_FILE";
        Self::permanent(cause, advice)
    }

    fn of_connection(error: &io::Error) -> Self {
        // A certificate that fails in the handshake comes as an I/O error.
        let message = error.to_string();
        if error.kind() == io::ErrorKind::InvalidData && message.contains("certificate") {
            return Self::untrusted(message);
        }
        let cost = match error.kind() {
            io::ErrorKind::ConnectionRefused => Cost::High,
            _ => Cost::Low,
        };
        Self::transient(format!("the connection failed: {message}"), cost)
    }
}

/// Some of ureq's messages quote the address, whose query may be a secret. Those are not passed on.
impl From<ureq::Error> for Fault {
    fn from(error: ureq::Error) -> Self {
        match error {
            ureq::Error::Timeout(_) => Self::transient("the server stalled", Cost::High),
            ureq::Error::HostNotFound => Self::transient("the host was not found", Cost::High),
            ureq::Error::Io(error) => Self::of_connection(&error),
            ureq::Error::Rustls(error) => Self::untrusted(error.to_string()),
            ureq::Error::Protocol(_) | ureq::Error::ConnectionFailed => {
                Self::transient("the server's reply broke off, or was not HTTP", Cost::Low)
            }
            ureq::Error::ConnectProxyFailed(_) | ureq::Error::InvalidProxyUrl => Self::permanent(
                "the proxy refused the connection",
                "check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY",
            ),
            _ => Self::permanent(
                "the request could not be made",
                "check the address and the token",
            ),
        }
    }
}
