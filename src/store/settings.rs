//! How the Hugging Face Hub is reached.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fmt, fs};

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
        let text = |name: &str| {
            env::var(name)
                .ok()
                .map(|value| value.trim().to_owned())
                .filter(|value| !value.is_empty())
        };
        let flag = |name: &str| {
            text(name)
                .is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase()))
        };
        let path = |name: &str| {
            let path = PathBuf::from(env::var_os(name).filter(|value| !value.is_empty())?);
            Some(
                path.strip_prefix("~")
                    .ok()
                    .zip(env::home_dir())
                    .map_or(path.clone(), |(rest, home)| home.join(rest)),
            )
        };
        let caches = path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let home = path("HF_HOME").or_else(|| Some(caches?.join("huggingface")));
        let in_home = |name: &str| home.as_ref().map(|home| home.join(name));
        let saved_token = || {
            Some(
                crate::text::decode(
                    &fs::read(path("HF_TOKEN_PATH").or_else(|| in_home("token"))?).ok()?,
                )
                .trim()
                .to_owned(),
            )
        };
        Self {
            endpoint: text("HF_ENDPOINT"),
            token: text("HF_TOKEN")
                .or_else(saved_token)
                .filter(|token| !token.is_empty() && !flag("HF_HUB_DISABLE_IMPLICIT_TOKEN")),
            cache: path("HF_HUB_CACHE")
                .or_else(|| path("HUGGINGFACE_HUB_CACHE"))
                .or_else(|| in_home("hub")),
            offline: flag("HF_HUB_OFFLINE"),
            timeout: text("HF_HUB_DOWNLOAD_TIMEOUT")
                .and_then(|seconds| seconds.parse::<u32>().ok())
                .map(|seconds| Duration::from_secs(seconds.into())),
        }
    }
}

impl fmt::Debug for HubOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HubOptions")
            .field("cache", &self.cache)
            .field("offline", &self.offline)
            .finish_non_exhaustive()
    }
}
