//! How the Hugging Face Hub is reached, and how the environment says so.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fmt, fs};

use crate::text;

/// Settings for `hf://` sources. The default is the public Hub, with no token and no cache.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct HubOptions {
    /// The Hub's base URL, if it is not `https://huggingface.co`.
    pub endpoint: Option<String>,
    /// An access token. It is sent to the Hub's own host and nowhere else.
    pub token: Option<String>,
    /// The Hub's local cache. Files that are in it are read in place, and nothing is written to it.
    pub cache: Option<PathBuf>,
    /// Use the cache alone.
    pub offline: bool,
    /// How long a repeated request to the Hub may stall, if longer than ten seconds.
    pub timeout: Option<Duration>,
}

impl HubOptions {
    /// The settings that `huggingface_hub` would take from the environment and its token file.
    pub fn from_env() -> Self {
        let timeout_seconds =
            text_variable("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|text| text.parse::<u32>().ok());
        Self {
            endpoint: text_variable("HF_ENDPOINT"),
            token: token(),
            cache: cache_folder(),
            offline: flag_variable("HF_HUB_OFFLINE"),
            timeout: timeout_seconds.map(|seconds| Duration::from_secs(seconds.into())),
        }
    }
}

/// Leaves out the token, and the endpoint, which may hold a password.
impl fmt::Debug for HubOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HubOptions")
            .field("cache", &self.cache)
            .field("offline", &self.offline)
            .finish_non_exhaustive()
    }
}

fn token() -> Option<String> {
    if flag_variable("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
        return None;
    }
    text_variable("HF_TOKEN").or_else(saved_token)
}

/// The token that `hf auth login` saved.
fn saved_token() -> Option<String> {
    let path = path_variable("HF_TOKEN_PATH").or_else(|| in_hf_home("token"))?;
    let bytes = fs::read(path).ok()?;
    trimmed(&text::decode(&bytes))
}

fn cache_folder() -> Option<PathBuf> {
    path_variable("HF_HUB_CACHE")
        .or_else(|| path_variable("HUGGINGFACE_HUB_CACHE"))
        .or_else(|| in_hf_home("hub"))
}

/// The path of `name` in the folder where `huggingface_hub` keeps its files.
fn in_hf_home(name: &str) -> Option<PathBuf> {
    if let Some(hf_home) = path_variable("HF_HOME") {
        return Some(hf_home.join(name));
    }
    let caches = match path_variable("XDG_CACHE_HOME") {
        Some(caches) => caches,
        None => env::home_dir()?.join(".cache"),
    };
    Some(caches.join("huggingface").join(name))
}

/// A variable that is blank counts as unset.
fn text_variable(name: &str) -> Option<String> {
    trimmed(&env::var(name).ok()?)
}

fn flag_variable(name: &str) -> bool {
    let Some(value) = text_variable(name) else {
        return false;
    };
    matches!(value.to_lowercase().as_str(), "1" | "on" | "yes" | "true")
}

/// A leading `~` stands for the user's home folder.
fn path_variable(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name)?;
    if value.is_empty() {
        return None;
    }
    let path = PathBuf::from(value);
    if let Ok(relative) = path.strip_prefix("~")
        && let Some(home) = env::home_dir()
    {
        return Some(home.join(relative));
    }
    Some(path)
}

/// `text` without the space around it, unless nothing else is left.
fn trimmed(text: &str) -> Option<String> {
    match text.trim() {
        "" => None,
        text => Some(text.to_owned()),
    }
}
