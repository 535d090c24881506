//! Google Cloud Storage, through its XML API.

use pollster::block_on;
use reqsign_core::{Context, ProvideCredential};
use reqsign_google::{
    Credential, EnvCredentialProvider, RequestSigner, ServiceAccountTokenCredentialProvider,
    TokenCredentialProvider, VmMetadataCredentialProvider, WellKnownCredentialProvider,
};
use ureq::http::Request;

use super::{Cloud, Page, Parameter, Target, bucket_under, list_objects};
use crate::error::Result;
use crate::store::remote::bucket::credentials::{Credentials, Identity, Source};
use crate::store::remote::bucket::variables::{Variables, parse_endpoint};
use crate::store::remote::fault::Fault;

const PUBLIC_ENDPOINT: &str = "https://storage.googleapis.com";

/// Google's libraries send no credentials to the server that this names.
const EMULATOR: &str = "STORAGE_EMULATOR_HOST";

/// gcloud's setting. It names the JSON API, which lies at [`JSON_API_PATH`] below the XML API.
const ENDPOINT_OVERRIDE: &str = "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE";
const JSON_API_PATH: &str = "/storage/v1";

const TOKEN_VARIABLES: [&str; 2] = ["CLOUDSDK_AUTH_ACCESS_TOKEN", "GOOGLE_OAUTH_ACCESS_TOKEN"];

/// All that a service account's token needs to allow.
const READ_ONLY_SCOPE: &str = "https://www.googleapis.com/auth/devstorage.read_only";

const HOW_TO_SIGN_IN: &str =
    "run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS";

pub(super) struct Gcs {
    bucket_url: String,
    endpoint_setting: Option<&'static str>,
    credentials: Credentials<Credential>,
}

impl Gcs {
    pub fn new(bucket: &str, variables: &Variables, context: Context) -> Result<Self> {
        let endpoint = match variables.get(EMULATOR) {
            Some(url) if url.contains("://") => parse_endpoint(url, EMULATOR)?,
            Some(host) => parse_endpoint(&format!("http://{host}"), EMULATOR)?,
            None => {
                let url = variables.get(ENDPOINT_OVERRIDE).unwrap_or(PUBLIC_ENDPOINT);
                let url = url.trim_end_matches('/').trim_end_matches(JSON_API_PATH);
                parse_endpoint(url, ENDPOINT_OVERRIDE)?
            }
        };
        let is_set = variables.get(endpoint.setting).is_some();
        Ok(Self {
            bucket_url: bucket_under(&endpoint.url, bucket),
            endpoint_setting: is_set.then_some(endpoint.setting),
            credentials: Credentials::find(sources(variables), variables, context)?,
        })
    }
}

impl Cloud for Gcs {
    fn signed_request(&self, target: &Target) -> Result<Request<()>, Fault> {
        self.credentials.sign(
            target.request_to(&self.bucket_url),
            &RequestSigner::new("storage"),
        )
    }

    fn page_query<'a>(&self, prefix: &'a str, token: Option<&'a str>) -> Vec<Parameter<'a>> {
        list_objects::query(prefix, token)
    }

    fn parse_page(&self, xml: &str) -> Option<Page> {
        list_objects::parse(xml)
    }

    fn endpoint_setting(&self) -> Option<&'static str> {
        self.endpoint_setting
    }

    fn identity(&self) -> Identity {
        self.credentials.identity(HOW_TO_SIGN_IN)
    }
}

/// A token, and then Application Default Credentials in their own order.
fn sources(variables: &Variables) -> Vec<Source<Credential>> {
    let mut sources = Vec::new();
    if variables.get(EMULATOR).is_some() {
        return sources;
    }
    for name in TOKEN_VARIABLES {
        if let Some(token) = variables.get(name) {
            sources.push(Source::new(name, TokenCredentialProvider::new(token)));
        }
    }
    sources.extend([
        Source::from_fn("GOOGLE_APPLICATION_CREDENTIALS", |context| {
            token_from(&EnvCredentialProvider::new(), context)
        }),
        Source::from_fn("`gcloud auth application-default login`", |context| {
            token_from(&WellKnownCredentialProvider::new(), context)
        }),
    ]);
    if variables.allows_instance_metadata() && !variables.is_on("NO_GCE_CHECK") {
        let provider = VmMetadataCredentialProvider::new();
        sources.push(Source::new("the instance's service account", provider).ignoring_failure());
    }
    sources
}

/// Loads a credentials file. A service account's key is traded for a token at the address that the
/// file gives, as Google's libraries do.
fn token_from(
    file: &impl ProvideCredential<Credential = Credential>,
    context: &Context,
) -> reqsign_core::Result<Option<Credential>> {
    let credential = block_on(file.provide_credential(context))?;
    let Some(account) = credential.as_ref().and_then(Credential::service_account) else {
        return Ok(credential);
    };
    let mut exchange =
        ServiceAccountTokenCredentialProvider::new(account.clone()).with_scope(READ_ONLY_SCOPE);
    if let Some(token_uri) = account.token_uri() {
        exchange = exchange.with_token_uri(token_uri)?;
    }
    block_on(exchange.provide_credential(context))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_instance_is_asked_only_while_no_switch_forbids_it() {
        let asks_instance = |variables| {
            sources(&variables)
                .iter()
                .any(|source| source.name.contains("instance"))
        };

        assert!(asks_instance(Variables::from([])));
        for switch in ["STDIFF_NO_INSTANCE_METADATA", "NO_GCE_CHECK"] {
            assert!(!asks_instance(Variables::from([(switch, "true")])));
        }
    }
}
