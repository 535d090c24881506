//! How buckets are reached: the variables that each cloud's own tools read.

use std::collections::HashMap;
use std::{env, fmt};

/// Settings for `s3://`, `gs://` and `az://` sources, under the names of the clouds' environment
/// variables. docs/buckets.md lists them.
///
/// The default looks for no credentials, and so reads public buckets alone. Any other value searches
/// as the clouds' own tools do: in its variables, in the files and programs that those lead to, and
/// at the machine's metadata service.
#[derive(Clone, Default)]
pub struct BucketOptions {
    /// `None` for the default.
    #[cfg_attr(not(feature = "buckets"), expect(dead_code))]
    pub(super) variables: Option<HashMap<String, String>>,
}

impl BucketOptions {
    /// The settings in this process's environment, as it is now.
    pub fn from_env() -> Self {
        Self::from_variables(env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        }))
    }

    /// The settings of an environment that holds these variables alone. A blank one counts as unset.
    ///
    /// ```
    /// let mut options = stdiff::OpenOptions::default();
    /// options.buckets = stdiff::BucketOptions::from_variables([
    ///     ("AWS_ENDPOINT_URL", "https://s3.example.com"),
    ///     ("AWS_ACCESS_KEY_ID", "reader"),
    ///     ("AWS_SECRET_ACCESS_KEY", "secret"),
    /// ]);
    /// assert!(!format!("{options:?}").contains("secret"));
    /// ```
    pub fn from_variables(
        variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let mut kept = HashMap::new();
        for (name, value) in variables {
            let value: String = value.into();
            if !value.trim().is_empty() {
                kept.insert(name.into(), value.trim().to_owned());
            }
        }
        Self {
            variables: Some(kept),
        }
    }
}

/// Leaves out the variables, which hold secrets.
impl fmt::Debug for BucketOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BucketOptions").finish_non_exhaustive()
    }
}
