//! Reads a service's refusal, and words it with its next step. None of the service's text is kept.

use serde::Deserialize;
use ureq::http::StatusCode;

use super::cloud::is_region;
use super::credentials::Identity;
use crate::error::{Error, ErrorKind};
use crate::store::remote::reply::Reply;

/// The most that is read of an error's body.
const MAX_BODY_LEN: u64 = 64 << 10;

pub(super) struct Refusal {
    pub reason: Reason,
    status: StatusCode,
}

pub(super) enum Reason {
    NoSuchKey,
    NoSuchBucket,
    NoSuchRange,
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
        Self {
            reason: Reason::of(status, code, region),
            status,
        }
    }

    pub fn explain(&self, action: Action, identity: &Identity) -> Error {
        let status = self.status;
        let credentials = identity.source.unwrap_or("nowhere");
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
            Reason::Denied | Reason::BadCredentials | Reason::ExpiredCredentials
                if identity.source.is_none() =>
            {
                let cause = format!("access is denied without credentials ({status})");
                Error::remote(cause, identity.how_to_sign_in)
            }
            Reason::Denied => action.denied(credentials),
            Reason::BadCredentials => Error::remote(
                format!("the credentials from {credentials} were not accepted ({status})"),
                "check that they are whole, current and meant for this endpoint",
            ),
            Reason::ExpiredCredentials => Error::remote(
                format!("the credentials from {credentials} have expired"),
                "sign in again, or set new ones",
            ),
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
            Reason::NoSuchKey | Reason::NoSuchRange | Reason::OtherVersion | Reason::Unknown => {
                Error::remote(
                    format!("the service answered {status}"),
                    "check the address, the endpoint and the region",
                )
            }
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
        match status {
            _ if may_name_region && region.is_some() => Self::OtherRegion(region),
            _ if status.is_redirection() => Self::Redirected,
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
                "allow them to list the bucket, or give the address of the weights file or its index",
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
