//! The tag that pins an object to one version.

/// An `ETag` that `If-Match` can be true of, which it never is of a weak one.
#[derive(Clone)]
pub(super) struct StrongEtag {
    unquoted: String,
}

impl StrongEtag {
    /// Reads a header, or a listing's field, which may lack the quotes. `None` if it is empty or weak.
    pub fn parse(text: &str) -> Option<Self> {
        let unquoted = text.trim_matches('"');
        if unquoted.is_empty() || unquoted.starts_with("W/") {
            return None;
        }
        Some(Self {
            unquoted: unquoted.to_owned(),
        })
    }

    /// The version of every reply that has this tag.
    pub fn version(&self) -> &str {
        &self.unquoted
    }

    /// The value of `If-Match` that asks for this version.
    pub fn condition(&self) -> String {
        format!("\"{}\"", self.unquoted)
    }
}
