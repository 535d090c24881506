//! Azure Blob Storage.

use percent_encoding::percent_decode_str;
use reqsign_azure_storage::{
    AzureCliCredentialProvider, AzurePipelinesCredentialProvider,
    ClientCertificateCredentialProvider, ClientSecretCredentialProvider, Credential,
    ImdsCredentialProvider, RequestSigner, WorkloadIdentityCredentialProvider,
};
use reqsign_core::{Context, ProvideCredential};
use serde::Deserialize;
use ureq::http::Request;

use super::azure_account::Account;
use super::{Cloud, Entry, Page, Parameter, Target, bucket_under};
use crate::error::Result;
use crate::store::remote::bucket::credentials::{Credentials, Identity, Source};
use crate::store::remote::bucket::variables::Variables;
use crate::store::remote::fault::Fault;

/// Late enough for bearer tokens, and for names that XML cannot hold.
const API_VERSION: &str = "2021-12-02";

const HOW_TO_SIGN_IN: &str = "run `az login`, or set AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN";

pub(super) struct Azure {
    container_url: String,
    endpoint_setting: &'static str,
    credentials: Credentials<Credential>,
}

impl Azure {
    pub fn new(container: &str, variables: &Variables, context: Context) -> Result<Self> {
        let account = Account::of(variables)?;
        let mut sources = Vec::new();
        if let Some(secret) = account.secret {
            sources.push(secret);
        }
        sources.extend(identities(variables));
        Ok(Self {
            container_url: bucket_under(&account.endpoint.url, container),
            endpoint_setting: account.endpoint.setting,
            credentials: Credentials::find(sources, variables, context)?,
        })
    }
}

impl Cloud for Azure {
    fn signed_request(&self, target: &Target) -> Result<Request<()>, Fault> {
        let request = target
            .request_to(&self.container_url)
            .header("x-ms-version", API_VERSION);
        self.credentials.sign(request, &RequestSigner::new())
    }

    fn page_query<'a>(&self, prefix: &'a str, token: Option<&'a str>) -> Vec<Parameter<'a>> {
        vec![
            ("restype", "container"),
            ("comp", "list"),
            ("delimiter", "/"),
            ("prefix", prefix),
            ("marker", token.unwrap_or_default()),
        ]
    }

    fn parse_page(&self, xml: &str) -> Option<Page> {
        let results: EnumerationResults = quick_xml::de::from_str(xml).ok()?;
        let mut objects = Vec::new();
        for Blob { name, properties } in results.blobs.blob {
            objects.push(Entry::new(name.decode()?, properties.len, &properties.etag));
        }
        let mut prefixes = Vec::new();
        for prefix in results.blobs.blob_prefix {
            prefixes.push(prefix.name.decode()?);
        }
        Some(Page {
            objects,
            prefixes,
            next: Some(results.next_marker).filter(|marker| !marker.is_empty()),
        })
    }

    fn endpoint_setting(&self) -> Option<&'static str> {
        Some(self.endpoint_setting)
    }

    fn identity(&self) -> Identity {
        self.credentials.identity(HOW_TO_SIGN_IN)
    }
}

/// Microsoft Entra's identities: those that variables set up, the user's, and then the machine's.
fn identities(variables: &Variables) -> Vec<Source<Credential>> {
    let mut sources = vec![
        application(
            variables,
            "AZURE_CLIENT_SECRET",
            ClientSecretCredentialProvider::new(),
        ),
        application(
            variables,
            "AZURE_CLIENT_CERTIFICATE_PATH",
            ClientCertificateCredentialProvider::new(),
        ),
        application(
            variables,
            "AZURE_FEDERATED_TOKEN_FILE",
            WorkloadIdentityCredentialProvider::new(),
        ),
        Source::new("Azure Pipelines", AzurePipelinesCredentialProvider::new()).ignoring_failure(),
        Source::new("`az login`", AzureCliCredentialProvider::new()).ignoring_failure(),
    ];
    if variables.allows_instance_metadata() {
        sources.push(
            Source::new("the managed identity", ImdsCredentialProvider::new()).ignoring_failure(),
        );
    }
    sources
}

/// An application that proves who it is with what the variable `proof` gives.
fn application(
    variables: &Variables,
    proof: &'static str,
    provider: impl ProvideCredential<Credential = Credential>,
) -> Source<Credential> {
    let is_complete = variables.check_complete(proof, &["AZURE_TENANT_ID", "AZURE_CLIENT_ID"]);
    Source::new(proof, provider).with_precondition(is_complete)
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct EnumerationResults {
    blobs: Blobs,
    /// Empty on the last page.
    next_marker: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Blobs {
    blob: Vec<Blob>,
    blob_prefix: Vec<BlobPrefix>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Blob {
    name: Name,
    properties: Properties,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct BlobPrefix {
    name: Name,
}

#[derive(Deserialize)]
struct Properties {
    #[serde(rename = "Content-Length")]
    len: u64,
    #[serde(rename = "Etag", default)]
    etag: String,
}

#[derive(Deserialize)]
struct Name {
    #[serde(rename = "@Encoded", default)]
    is_encoded: bool,
    #[serde(rename = "$text")]
    text: String,
}

impl Name {
    fn decode(self) -> Option<String> {
        if !self.is_encoded {
            return Some(self.text);
        }
        let decoded = percent_decode_str(&self.text).decode_utf8().ok()?;
        Some(decoded.into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_instance_is_asked_only_while_the_switch_allows_it() {
        let asks_instance = |variables| {
            let sources = identities(&variables);
            sources.iter().any(|source| source.name.contains("managed"))
        };

        assert!(asks_instance(Variables::from([])));
        let switched_off = Variables::from([("STDIFF_NO_INSTANCE_METADATA", "1")]);
        assert!(!asks_instance(switched_off));
    }
}
