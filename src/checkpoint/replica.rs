//! What several ranks saved of the same elements. Opening a checkpoint only notes these copies, and
//! the pipeline reads them.

use std::sync::{Arc, OnceLock};

use crate::view::View;

/// A copy of a tensor, or of a shard of it, that should equal the lowest rank's.
pub(crate) struct Replica {
    /// The stored name of the tensor.
    pub tensor: Arc<str>,
    /// The file that has this copy.
    pub file: Arc<str>,
    pub evidence: Evidence,
}

/// What tells whether a replica differs.
pub(crate) enum Evidence {
    /// The headers show that it does: it is missing, or has another dtype or shape.
    Headers,
    Values(Copies),
}

pub(crate) struct Copies {
    /// The lowest rank's, which is the one that counts.
    pub first: View,
    pub other: View,
    /// How many elements each has.
    pub len: u64,
    /// Set once they are read, since a series compares a checkpoint several times.
    pub are_equal: OnceLock<bool>,
}

impl Copies {
    pub fn new(first: View, other: View, len: u64) -> Self {
        Self {
            first,
            other,
            len,
            are_equal: OnceLock::new(),
        }
    }
}
