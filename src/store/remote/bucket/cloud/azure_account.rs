//! The Azure storage account that the variables name: its endpoint, and any key or SAS token.

use reqsign_azure_storage::Credential;
use url::Url;

use crate::error::{Error, Result};
use crate::store::remote::bucket::credentials::Source;
use crate::store::remote::bucket::variables::{Variables, parse_endpoint};

const CONNECTION_STRING: &str = "AZURE_STORAGE_CONNECTION_STRING";
const SAS_TOKEN: &str = "AZURE_STORAGE_SAS_TOKEN";

// The first name in each is that of the `az` command, and the second that of most libraries.
const NAME_VARIABLES: [&str; 2] = ["AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_ACCOUNT_NAME"];
const KEY_VARIABLES: [&str; 2] = ["AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCOUNT_KEY"];
const ENDPOINT_VARIABLES: [&str; 2] = ["AZURE_STORAGE_SERVICE_ENDPOINT", "AZURE_STORAGE_ENDPOINT"];

const PUBLIC_SUFFIX: &str = "core.windows.net";

pub(super) struct Account {
    pub endpoint: Url,
    pub secret: Option<Source<Credential>>,
}

impl Account {
    /// A connection string stands in for all the other variables.
    pub fn of(variables: &Variables) -> Result<Self> {
        match variables.get(CONNECTION_STRING) {
            Some(text) => Self::from_connection_string(text),
            None => Self::from_separate_variables(variables),
        }
    }

    fn from_connection_string(text: &str) -> Result<Self> {
        let setting = |name: &str| {
            let mut settings = text.split(';').filter_map(|pair| pair.split_once('='));
            let (_, value) = settings.find(|(key, _)| key.trim().eq_ignore_ascii_case(name))?;
            Some(value.trim())
        };
        let name = setting("AccountName");
        let url = match setting("BlobEndpoint") {
            Some(url) => url.to_owned(),
            None => {
                let scheme = setting("DefaultEndpointsProtocol").unwrap_or("https");
                let suffix = setting("EndpointSuffix").unwrap_or(PUBLIC_SUFFIX);
                format!("{scheme}://{}.blob.{suffix}", checked(name)?)
            }
        };
        let credential = match setting("AccountKey") {
            Some(key) => Some(Credential::with_shared_key(checked(name)?, key)),
            None => setting("SharedAccessSignature").map(Credential::with_sas_token),
        };
        Ok(Self {
            endpoint: parse_endpoint(&url, "the connection string's endpoint")?,
            secret: credential.map(|credential| Source::fixed(CONNECTION_STRING, credential)),
        })
    }

    fn from_separate_variables(variables: &Variables) -> Result<Self> {
        let name = variables.first(&NAME_VARIABLES);
        let endpoint = match variables.endpoint(&ENDPOINT_VARIABLES)? {
            Some(endpoint) => endpoint,
            None => {
                let url = format!("https://{}.blob.{PUBLIC_SUFFIX}", checked(name)?);
                parse_endpoint(&url, "the storage account")?
            }
        };
        let secret = match variables.first(&KEY_VARIABLES) {
            Some(key) => {
                let credential = Credential::with_shared_key(checked(name)?, key);
                Some(Source::fixed("the account's key", credential))
            }
            None => variables
                .get(SAS_TOKEN)
                .map(|token| Source::fixed(SAS_TOKEN, Credential::with_sas_token(token))),
        };
        Ok(Self { endpoint, secret })
    }
}

/// An account's name becomes one label of a host's name.
fn checked(name: Option<&str>) -> Result<&str> {
    match name {
        Some(name) if !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
            Ok(name)
        }
        _ => Err(Error::usage(
            "no valid Azure storage account is named",
            "set AZURE_STORAGE_ACCOUNT, or AccountName in AZURE_STORAGE_CONNECTION_STRING",
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoint(name: &str, value: &str) -> Option<String> {
        let account = Account::of(&Variables::from([(name, value)])).ok()?;
        Some(account.endpoint.into())
    }

    #[test]
    fn the_account_names_the_host() {
        assert_eq!(
            endpoint("AZURE_STORAGE_ACCOUNT", "lab").unwrap(),
            "https://lab.blob.core.windows.net/"
        );
        let text = "AccountName=lab;AccountKey=a2V5==;EndpointSuffix=core.chinacloudapi.cn";
        assert_eq!(
            endpoint(CONNECTION_STRING, text).unwrap(),
            "https://lab.blob.core.chinacloudapi.cn/"
        );
    }

    #[test]
    fn an_account_cannot_name_another_host() {
        assert_eq!(endpoint("AZURE_STORAGE_ACCOUNT", "example.com/"), None);
        assert_eq!(endpoint("UNRELATED", "lab"), None);
    }
}
