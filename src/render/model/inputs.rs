//! How a checkpoint is introduced: where it is from, and what it holds.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use super::dtypes::main_dtypes;
use super::numbers;
use crate::result::Input;
use crate::text::{escape, plural};

/// How much of a pinned commit's hash is shown.
const COMMIT_DIGITS: usize = 12;

/// One of the two checkpoints, in words.
#[derive(Clone)]
pub struct InputRow {
    pub source: String,
    /// "272 tensors".
    pub tensors: String,
    /// "134.5M params".
    pub parameters: String,
    /// "BF16 F32", or "BF16, a fingerprint".
    pub dtypes: String,
}

impl InputRow {
    pub fn new(input: &Input) -> Self {
        let mut dtypes = main_dtypes(&input.dtypes);
        if input.fingerprint {
            dtypes += ", a fingerprint";
        }
        Self {
            source: source_name(&input.source, input.revision.as_deref()),
            tensors: plural(input.totals.tensors, "tensor"),
            parameters: numbers::parameters(input.totals.elements),
            dtypes,
        }
    }
}

/// A checkpoint's name, with the commit that it was pinned to.
pub fn source_name(source: &str, revision: Option<&str>) -> String {
    let mut name = shorten_hub_paths(source).into_owned();
    if let Some(commit) = revision
        && !source.contains(commit)
    {
        name += &format!(" @{commit:.COMMIT_DIGITS$}");
    }
    escape(&name).into_owned()
}

/// Text in which a path into the Hub's cache is written as the repository that it holds.
pub fn shorten_hub_paths(text: &str) -> Cow<'_, str> {
    static SNAPSHOT: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?x)
            [!-~]*  # the cache's own folder
            models--(?<owner>[-.0-9A-Z_a-z]+?)--(?<name>[-.0-9A-Z_a-z]+)
            [/\\]snapshots[/\\]
            (?<commit>[0-9a-f]{7})[0-9a-f]{33}";
        Regex::new(pattern).expect("a valid regex")
    });
    // Most runs never have to compile the regex.
    if !text.contains("models--") {
        return text.into();
    }
    SNAPSHOT.replace_all(text, "$owner/$name@$commit")
}
