//! Why the parts of a weight give no values.

use std::fmt::Display;

use crate::error::Error;

pub(super) type DecodeResult<T> = Result<T, DecodeError>;

pub(super) enum DecodeError {
    /// The weight uses an option that we do not know. It is reported as not compared, and the run
    /// goes on. The text completes the sentence "stdiff cannot decode …".
    Undecodable(String),
    /// As `Undecodable`, where no setting is in doubt, so that two such weights are equal if their
    /// bytes are.
    Opaque(String),
    /// The parts contradict each other or the config, or cannot be read. This ends the run.
    Damaged(Error),
}

impl From<Error> for DecodeError {
    fn from(error: Error) -> Self {
        Self::Damaged(error)
    }
}

/// See [`DecodeError::Opaque`].
pub(super) fn opaque(what: impl Display) -> DecodeError {
    DecodeError::Opaque(what.to_string())
}

/// See [`DecodeError::Undecodable`].
pub(super) fn undecodable(what: impl Display) -> DecodeError {
    DecodeError::Undecodable(what.to_string())
}
