//! The signs that carry a row's meaning, so that a report without colour loses nothing.

use std::fmt::{self, Write};

/// What a row is about. docs/screen.md lists these for users.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    /// A heading, a note, or a line of context.
    Blank,
    Removed,
    Added,
    /// Reshaped or retyped.
    Restructured,
    Renamed,
    NotCompared,
    Changed,
    Unchanged,
    /// A new NaN or infinity, or a malformed file.
    Alarm,
    Finding,
    Violation,
}

impl fmt::Display for Sign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char(match self {
            Self::Blank => ' ',
            Self::Removed => '-',
            Self::Added => '+',
            Self::Restructured => '±',
            Self::Renamed => '→',
            Self::NotCompared => '?',
            Self::Changed => '~',
            Self::Unchanged => '=',
            Self::Alarm => '!',
            Self::Finding => '*',
            Self::Violation => '✗',
        })
    }
}
