//! The Azure storage account that the variables name: its endpoint, and any key or SAS token.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqsign_azure_storage::Credential;

use crate::error::{Error, Result};
use crate::store::remote::bucket::credentials::Source;
use crate::store::remote::bucket::variables::{Endpoint, Variables, parse_endpoint};

const CONNECTION_STRING: &str = "AZURE_STORAGE_CONNECTION_STRING";
const SAS_TOKEN: &str = "AZURE_STORAGE_SAS_TOKEN";

// The first name in each is that of the `az` command, and the second that of most libraries.
const NAME_VARIABLES: [&str; 2] = ["AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_ACCOUNT_NAME"];
const KEY_VARIABLES: [&str; 2] = ["AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCOUNT_KEY"];
const ENDPOINT_VARIABLES: [&str; 2] = ["AZURE_STORAGE_SERVICE_ENDPOINT", "AZURE_STORAGE_ENDPOINT"];

const PUBLIC_SUFFIX: &str = "core.windows.net";

pub(super) struct Account {
    pub endpoint: Endpoint,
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
                format!("{scheme}://{}.blob.{suffix}", valid_account_name(name)?)
            }
        };
        let secret = if let Some(key) = setting("AccountKey") {
            let credential = Credential::with_shared_key(valid_account_name(name)?, key);
            let is_valid = check_key(key, &format!("AccountKey in {CONNECTION_STRING}"));
            Some(Source::fixed(CONNECTION_STRING, credential).with_precondition(is_valid))
        } else {
            setting("SharedAccessSignature")
                .map(|token| Source::fixed(CONNECTION_STRING, Credential::with_sas_token(token)))
        };
        Ok(Self {
            endpoint: parse_endpoint(&url, "the connection string's endpoint")?,
            secret,
        })
    }

    fn from_separate_variables(variables: &Variables) -> Result<Self> {
        let name = variables.first(&NAME_VARIABLES);
        let endpoint = match variables.endpoint(&ENDPOINT_VARIABLES)? {
            Some(endpoint) => endpoint,
            None => {
                let url = format!("https://{}.blob.{PUBLIC_SUFFIX}", valid_account_name(name)?);
                parse_endpoint(&url, "the storage account's name")?
            }
        };
        for variable in KEY_VARIABLES {
            if let Some(key) = variables.get(variable) {
                let credential = Credential::with_shared_key(valid_account_name(name)?, key);
                let source = Source::fixed("the account's key", credential);
                let secret = Some(source.with_precondition(check_key(key, variable)));
                return Ok(Self { endpoint, secret });
            }
        }
        let secret = variables
            .get(SAS_TOKEN)
            .map(|token| Source::fixed(SAS_TOKEN, Credential::with_sas_token(token)));
        Ok(Self { endpoint, secret })
    }
}

/// An error calls the key `setting`, and does not quote it.
fn check_key(key: &str, setting: &str) -> Result<()> {
    if BASE64_STANDARD.decode(key).is_ok() {
        return Ok(());
    }
    Err(Error::usage(
        format!("{setting} is not base64, as an account's key is"),
        "copy the whole key again; a SAS token goes in AZURE_STORAGE_SAS_TOKEN",
    ))
}

/// An account's name becomes one label of a host's name.
fn valid_account_name(name: Option<&str>) -> Result<&str> {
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
        Some(account.endpoint.url.into())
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
