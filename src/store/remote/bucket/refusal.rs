//! Reads a service's refusal, and words it with its next step. None of the service's text is kept.

use serde::Deserialize;
use ureq::http::StatusCode;

use super::cloud::is_region;
use super::credentials::Identity;
use crate::error::{Error, ErrorKind};
use crate::store::remote::reply::Reply;

/// The most that is read of an error's body.
const MAX_BODY_LEN: u64 = 64 << 10;

/// S3 has no code of its own for an object with a customer's key. Its `InvalidRequest` then says this.
const CUSTOMER_KEY_PHRASE: &str = "Server Side Encryption";

/// It names what needs no listing, since a `.metadata` and a `model_index.json` do need one.
const LISTING_ADVICE: &str = "allow them to list the bucket; without that, only a weights file or \
                              its *.index.json can be read";

pub(super) struct Refusal {
    pub reason: Reason,
    status: StatusCode,
}

pub(super) enum Reason {
    NoSuchKey,
    NoSuchBucket,
    NoSuchRange,
    /// No range exists, and the reply does not say that the object has any byte.
    EmptyObject,
    /// `If-Match` was false.
    OtherVersion,
    /// With the bucket's region, if the reply names one.
    OtherRegion(Option<String>),
    Redirected,
    Denied,
    BadCredentials,
    ExpiredCredentials,
    WrongClock,
    Archived,
    RequesterPays,
    CustomerKey,
    Unknown,
}

/// What was refused.
#[derive(Clone, Copy)]
pub(super) enum Action {
    Read,
    List,
}

/// The body of an error, in all three clouds.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct ErrorBody {
    code: String,
    message: String,
    region: Option<String>,
}

impl Refusal {
    pub fn read(reply: &mut Reply) -> Self {
        let body = reply.response.body_mut().with_config().limit(MAX_BODY_LEN);
        let xml = body.read_to_string().unwrap_or_default();
        let body: ErrorBody = quick_xml::de::from_str(&xml).unwrap_or_default();

        let status = reply.status();
        let code = reply.header("x-ms-error-code").unwrap_or(&body.code);
        let region = reply.header("x-amz-bucket-region").map(str::to_owned);
        let region = region.or(body.region).filter(|region| is_region(region));
        let reason = if reply.is_for_empty_file() {
            Reason::EmptyObject
        } else if code == "InvalidRequest" && body.message.contains(CUSTOMER_KEY_PHRASE) {
            Reason::CustomerKey
        } else {
            Reason::of(status, code, region)
        };
        Self { reason, status }
    }

    pub fn explain(&self, action: Action, identity: &Identity) -> Error {
        let status = self.status;
        match self.reason {
            Reason::NoSuchBucket => Error::new(
                ErrorKind::NotFound,
                "no such bucket",
                "check its name, and the endpoint or the account",
            ),
            Reason::OtherRegion(_) => Error::remote(
                format!("the bucket is in another region ({status})"),
                "set AWS_REGION to its region, and any endpoint to that region's",
            ),
            Reason::Redirected => Error::remote(
                format!("the service redirects ({status}), and credentials follow no redirect"),
                "set the endpoint to the address that serves the bucket",
            ),
            Reason::Denied => self.blame(identity, |source| action.denied(source)),
            Reason::BadCredentials => self.blame(identity, |source| {
                Error::remote(
                    format!("the credentials from {source} were not accepted ({status})"),
                    "check that they are whole, current and meant for this endpoint",
                )
            }),
            Reason::ExpiredCredentials => self.blame(identity, |source| {
                Error::remote(
                    format!("the credentials from {source} have expired"),
                    "sign in again, or set new ones",
                )
            }),
            Reason::WrongClock => Error::remote(
                "the signature's time is too far from the service's",
                "set this machine's clock",
            ),
            Reason::Archived => Error::remote(
                "the object is archived",
                "restore it to a storage class that can be read, and try again",
            ),
            Reason::RequesterPays => Error::remote(
                "the bucket bills its readers",
                "set GOOGLE_CLOUD_QUOTA_PROJECT to the project that pays",
            ),
            Reason::CustomerKey => Error::remote(
                "the object is encrypted with a key that the service does not hold",
                "download it with that key",
            ),
            Reason::NoSuchKey
            | Reason::NoSuchRange
            | Reason::EmptyObject
            | Reason::OtherVersion
            | Reason::Unknown => Error::remote(
                format!("the service answered {status}"),
                "check the address, the endpoint and the region",
            ),
        }
    }

    /// The error that `of_source` words for the source of the credentials, or else that there are none.
    fn blame(&self, identity: &Identity, of_source: impl FnOnce(&str) -> Error) -> Error {
        match identity.source {
            Some(source) => of_source(source),
            None => Error::remote(
                format!("access is denied without credentials ({})", self.status),
                identity.how_to_sign_in,
            ),
        }
    }
}

impl Reason {
    /// The codes are those of S3, of Google's XML API and of Azure. No two clouds differ on one.
    fn of(status: StatusCode, code: &str, region: Option<String>) -> Self {
        match code {
            "NoSuchBucket" | "ContainerNotFound" => Self::NoSuchBucket,
            "PermanentRedirect"
            | "AuthorizationHeaderMalformed"
            | "IllegalLocationConstraintException" => Self::OtherRegion(region),
            "InvalidAccessKeyId"
            | "SignatureDoesNotMatch"
            | "InvalidToken"
            | "InvalidSecurity"
            | "AuthenticationRequired"
            | "AuthenticationFailed"
            | "InvalidAuthenticationInfo" => Self::BadCredentials,
            "ExpiredToken" | "TokenRefreshRequired" => Self::ExpiredCredentials,
            "RequestTimeTooSkewed" => Self::WrongClock,
            "InvalidObjectState" | "BlobArchived" | "BlobBeingRehydrated" => Self::Archived,
            "UserProjectMissing" => Self::RequesterPays,
            "ResourceIsEncryptedWithCustomerEncryptionKey"
            | "BlobUsesCustomerSpecifiedEncryption" => Self::CustomerKey,
            // Azure hides a private container from an unsigned request with these.
            "PublicAccessNotPermitted" | "ResourceNotFound" => Self::Denied,
            _ => Self::of_status(status, region),
        }
    }

    fn of_status(status: StatusCode, region: Option<String>) -> Self {
        let may_name_region = status.is_redirection() || status == StatusCode::BAD_REQUEST;
        if may_name_region && region.is_some() {
            return Self::OtherRegion(region);
        }
        if status.is_redirection() {
            return Self::Redirected;
        }
        match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Self::Denied,
            StatusCode::NOT_FOUND => Self::NoSuchKey,
            StatusCode::PRECONDITION_FAILED => Self::OtherVersion,
            StatusCode::RANGE_NOT_SATISFIABLE => Self::NoSuchRange,
            _ => Self::Unknown,
        }
    }
}

impl Action {
    fn denied(self, credentials: &str) -> Error {
        match self {
            Self::Read => Error::remote(
                format!("reading is denied to the credentials from {credentials}"),
                "check the address, and allow them to read and list the bucket; \
                 for a public one, set STDIFF_ANONYMOUS=1",
            ),
            Self::List => Error::remote(
                format!("listing is denied to the credentials from {credentials}"),
                LISTING_ADVICE,
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_denial_without_credentials_says_how_to_give_some() {
        let identity = Identity {
            source: None,
            how_to_sign_in: "run `login`",
        };
        let status = StatusCode::FORBIDDEN;
        let reason = Reason::of(status, "AccessDenied", None);

        let error = Refusal { reason, status }.explain(Action::Read, &identity);

        assert_eq!(
            error.to_string(),
            "access is denied without credentials (403 Forbidden)\n  next: run `login`"
        );
    }
}
