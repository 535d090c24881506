//! The two sides of a comparison, and a tensor's name on each.

use super::pattern::Pattern;

/// One of the two sides of a comparison.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Which {
    Before,
    After,
}

impl Which {
    pub fn other(self) -> Self {
        match self {
            Self::Before => Self::After,
            Self::After => Self::Before,
        }
    }
}

/// A tensor's name on each side that has it. A pattern goes by either.
#[derive(Clone, Copy)]
pub(crate) struct Names<'a> {
    pub before: Option<&'a str>,
    pub after: Option<&'a str>,
    /// The tensors of BEFORE that a map made it from. A pattern goes by these too, if it matches all.
    pub sources: &'a [String],
}

impl<'a> Names<'a> {
    /// For what has one name only.
    pub fn single(name: &'a str) -> Self {
        Self {
            before: None,
            after: Some(name),
            sources: &[],
        }
    }

    /// The name that reports use: AFTER's, if it has one.
    pub fn latest(self) -> &'a str {
        self.after.or(self.before).unwrap_or_default()
    }

    pub fn match_pattern(self, pattern: &Pattern) -> bool {
        let matches = |name: Option<&str>| name.is_some_and(|name| pattern.matches(name));
        if matches(self.before) || (self.after != self.before && matches(self.after)) {
            return true;
        }
        !self.sources.is_empty() && self.sources.iter().all(|source| pattern.matches(source))
    }
}
