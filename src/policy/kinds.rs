//! The kinds of difference that a policy can allow or deny.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result};
use crate::names::{Names, Pattern};

/// Defines an enum whose variants have the names that users type. `$noun` words the error for any
/// other name.
macro_rules! named {
    ($(#[$doc:meta])* $type:ident, $noun:literal { $($(#[$item:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $type { $($(#[$item])* $variant,)* }

        impl $type {
            /// The name used in flags, policy files and reports.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }

        impl FromStr for $type {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                match text.trim() {
                    $($name => Ok(Self::$variant),)*
                    _ => Err(Error::usage(
                        format!("\"{text}\" is not {}", $noun),
                        format!("use one of: {}", [$($name),*].join(", ")),
                    )),
                }
            }
        }
    };
}

named! {
    /// A kind of difference that fails the gate unless it is allowed.
    Kind, "a kind that can be allowed" {
        /// A tensor that only AFTER has.
        Added = "added",
        /// A tensor that only BEFORE has.
        Removed = "removed",
        /// An added or removed tensor that equals one that stayed.
        Tied = "tied",
        /// Another shape.
        Reshaped = "reshaped",
        /// Another dtype.
        Retyped = "retyped",
        /// Another name, found by stdiff.
        Renamed = "renamed",
        /// Other finite values.
        Changed = "changed",
        /// NaN or infinity that is new, moved or gone.
        Nonfinite = "nonfinite",
        /// Values that could not be compared.
        NotCompared = "not-compared",
        /// A checkpoint that loaders reject or disagree on.
        Malformed = "malformed",
        /// A changed metadata key, where metadata is denied.
        Metadata = "metadata",
    }
}

named! {
    /// Something that passes the gate unless it is denied.
    Denial, "something that can be denied" {
        /// Changed metadata.
        Metadata = "metadata",
        /// NaN or infinity that is the same on both sides.
        Nonfinite = "nonfinite",
        /// The finding `zeroed`.
        Zeroed = "zeroed",
        /// The finding `emptied`.
        Emptied = "emptied",
        /// The finding `resized`.
        Resized = "resized",
        /// The finding `tied`.
        Tied = "tied",
        /// The finding `inert-adapter`.
        InertAdapter = "inert-adapter",
        /// The finding `inert-modules`.
        InertModules = "inert-modules",
        /// The finding `buffers-only`.
        BuffersOnly = "buffers-only",
        /// The finding `untied`.
        Untied = "untied",
        /// The finding `moved`.
        Moved = "moved",
        /// The finding `stalled`.
        Stalled = "stalled",
        /// The finding `noise`.
        Noise = "noise",
        /// The finding `unrelated`.
        Unrelated = "unrelated",
        /// The finding `transposed`.
        Transposed = "transposed",
        /// The finding `rows-permuted`.
        RowsPermuted = "rows-permuted",
        /// The finding `cast`.
        Cast = "cast",
        /// The finding `scaled`.
        Scaled = "scaled",
        /// The finding `shifted`.
        Shifted = "shifted",
        /// The finding `rows-changed`.
        RowsChanged = "rows-changed",
        /// The finding `low-rank`.
        LowRank = "low-rank",
        /// The finding `fused`.
        Fused = "fused",
        /// The finding `split`.
        Split = "split",
        /// The finding `localized`.
        Localized = "localized",
        /// The finding `axes-permuted`.
        AxesPermuted = "axes-permuted",
        /// The finding `scrambled`.
        Scrambled = "scrambled",
        /// The finding `columns-permuted`.
        ColumnsPermuted = "columns-permuted",
        /// The finding `reinterpreted`.
        Reinterpreted = "reinterpreted",
        /// The finding `repeated`.
        Repeated = "repeated",
        /// The finding `partial`.
        Partial = "partial",
        /// The finding `rows-scaled`.
        RowsScaled = "rows-scaled",
        /// The finding `replicas-differ`.
        ReplicasDiffer = "replicas-differ",
    }
}

impl Denial {
    /// Whether it fails the gate through the finding of its name. The other two are rules of their own.
    pub(crate) fn is_finding(self) -> bool {
        !matches!(self, Self::Metadata | Self::Nonfinite)
    }

    /// Whether it is a finding that only `--explain` looks for.
    pub(crate) fn needs_explain(self) -> bool {
        match self {
            Self::Metadata
            | Self::Nonfinite
            | Self::Zeroed
            | Self::Emptied
            | Self::Resized
            | Self::Tied
            | Self::InertAdapter
            | Self::InertModules
            | Self::BuffersOnly
            | Self::Untied
            | Self::ReplicasDiffer
            | Self::Unrelated => false,
            Self::Moved
            | Self::Stalled
            | Self::Noise
            | Self::Transposed
            | Self::RowsPermuted
            | Self::Cast
            | Self::Scaled
            | Self::Shifted
            | Self::RowsChanged
            | Self::LowRank
            | Self::Localized
            | Self::AxesPermuted
            | Self::Scrambled
            | Self::ColumnsPermuted
            | Self::Reinterpreted
            | Self::Repeated
            | Self::Partial
            | Self::RowsScaled
            | Self::Fused
            | Self::Split => true,
        }
    }
}

/// Waives one kind of difference, everywhere or for some tensors. Parses from `KIND[:GLOB]`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Allowance {
    /// What is waived.
    pub kind: Kind,
    /// For which tensors; all, if `None`.
    pub pattern: Option<Pattern>,
}

impl Allowance {
    /// Parses what `--allow` takes: `KIND:GLOB`, or a comma list of bare kinds.
    ///
    /// # Errors
    /// If a kind is unknown or the pattern is bad.
    pub fn parse_list(text: &str) -> Result<Vec<Self>> {
        // A pattern may hold commas of its own.
        if text.contains(':') {
            return Ok(vec![text.parse()?]);
        }
        text.split(',').map(str::parse).collect()
    }

    /// Whether it holds for what has these names.
    pub(crate) fn covers(&self, names: Names) -> bool {
        self.pattern
            .as_ref()
            .is_none_or(|pattern| names.match_pattern(pattern))
    }
}

impl From<Kind> for Allowance {
    fn from(kind: Kind) -> Self {
        Self {
            kind,
            pattern: None,
        }
    }
}

impl FromStr for Allowance {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once(':') {
            Some((kind, _)) if kind.contains(',') => Err(Error::usage(
                format!("\"{text}\" has several kinds and a pattern"),
                "give one KIND:GLOB for each kind",
            )),
            Some((kind, pattern)) => Ok(Self {
                kind: kind.parse()?,
                pattern: Some(pattern.parse()?),
            }),
            None => text.parse::<Kind>().map(Self::from),
        }
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.kind.name();
        match &self.pattern {
            Some(pattern) => write!(f, "{kind}:{pattern}"),
            None => f.write_str(kind),
        }
    }
}
