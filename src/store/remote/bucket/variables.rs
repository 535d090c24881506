//! The variables of [`BucketOptions`], as the clouds read them.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;

use url::Url;

use crate::error::{Error, Result};
use crate::store::BucketOptions;

/// Sends requests unsigned, whatever credentials there are.
const ANONYMOUS: &str = "STDIFF_ANONYMOUS";

/// Keeps every cloud's search for credentials from asking the machine's metadata service.
const NO_INSTANCE_METADATA: &str = "STDIFF_NO_INSTANCE_METADATA";

/// What reqsign must not see. With the first it would start a tokio timer, which panics outside a
/// runtime. It takes the second, which names a storage endpoint, for that of the metadata service.
const WITHHELD: [&str; 2] = [
    "GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES",
    "AZBLOB_ENDPOINT",
];

pub(super) const AWS_PROFILE: &str = "AWS_PROFILE";

/// The older name of [`AWS_PROFILE`], which reqsign does not know.
pub(super) const AWS_DEFAULT_PROFILE: &str = "AWS_DEFAULT_PROFILE";

/// No value is blank.
#[derive(Clone)]
pub(super) struct Variables(HashMap<String, String>);

impl Variables {
    pub fn of(options: &BucketOptions) -> Self {
        let Some(mut variables) = options.variables.clone() else {
            return Self(HashMap::from([(ANONYMOUS.to_owned(), "1".to_owned())]));
        };
        for name in WITHHELD {
            variables.remove(name);
        }
        if let Some(profile) = variables.get(AWS_DEFAULT_PROFILE).cloned() {
            variables.entry(AWS_PROFILE.to_owned()).or_insert(profile);
        }
        Self(variables)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The value of the first of `names` that is set.
    pub fn first(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.get(name))
    }

    pub fn is_on(&self, name: &str) -> bool {
        let value = self.get(name).unwrap_or_default().to_lowercase();
        matches!(value.as_str(), "1" | "on" | "yes" | "true")
    }

    pub fn is_anonymous(&self) -> bool {
        self.is_on(ANONYMOUS)
    }

    pub fn allows_instance_metadata(&self) -> bool {
        !self.is_on(NO_INSTANCE_METADATA)
    }

    /// Fails if `name` is set, and one of those that it `needs` is not.
    pub fn check_complete(&self, name: &str, needs: &[&str]) -> Result<()> {
        if self.get(name).is_none() {
            return Ok(());
        }
        match needs.iter().find(|needed| self.get(needed).is_none()) {
            Some(unset) => Err(Error::usage(
                format!("{name} is set, but {unset} is not"),
                format!("set {unset} too, or unset {name}"),
            )),
            None => Ok(()),
        }
    }

    /// The endpoint in the first of `names` that is set.
    pub fn endpoint(&self, names: &[&'static str]) -> Result<Option<Endpoint>> {
        for name in names {
            if let Some(text) = self.get(name) {
                return Ok(Some(parse_endpoint(text, name)?));
            }
        }
        Ok(None)
    }
}

/// The address of a service. It has no password or query, so a message may show it.
pub(super) struct Endpoint {
    pub url: Url,
    /// What to call the setting that gave it.
    pub setting: &'static str,
}

/// An error calls the text `setting`, and does not quote it.
pub(super) fn parse_endpoint(text: &str, setting: &'static str) -> Result<Endpoint> {
    if let Ok(url) = Url::parse(text)
        && matches!(url.scheme(), "http" | "https")
        && !url.authority().contains('@')
        && url.query().is_none()
        && url.fragment().is_none()
    {
        return Ok(Endpoint { url, setting });
    }
    Err(Error::usage(
        format!("{setting} is not the address of a server"),
        "set it to an http:// or https:// address with no password or query",
    ))
}

impl reqsign_core::Env for Variables {
    fn var(&self, name: &str) -> Option<String> {
        self.0.get(name).cloned()
    }

    fn vars(&self) -> HashMap<String, String> {
        self.0.clone()
    }

    fn home_dir(&self) -> Option<PathBuf> {
        self.first(&["HOME", "USERPROFILE"]).map(PathBuf::from)
    }
}

/// Leaves out the values, which hold secrets.
impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Variables").finish_non_exhaustive()
    }
}

#[cfg(test)]
impl<const N: usize> From<[(&str, &str); N]> for Variables {
    fn from(variables: [(&str, &str); N]) -> Self {
        Self::of(&BucketOptions::from_variables(variables))
    }
}
