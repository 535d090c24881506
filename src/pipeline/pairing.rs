//! Which tensor of BEFORE stands against which of AFTER.

use crate::catalog::TensorId;
use crate::checkpoint::TensorRef;
use crate::names::{Names, Which};
use crate::transform::Sides;

/// A pair, or a leftover: a tensor that only one side has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Pairing {
    Paired(Pair),
    Removed(TensorId),
    Added(TensorId),
}

/// Two tensors that are taken for one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Pair {
    pub before: TensorId,
    pub after: TensorId,
    pub by: Evidence,
}

/// Why two tensors are taken for one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Evidence {
    /// After the transforms, their names are equal.
    Name,
    /// Their names differ by a wrapper or a known spelling.
    Rule,
    /// Their values are equal.
    Content,
}

impl Pairing {
    /// The tensor on one side, if that side has it.
    pub fn id(self, side: Which) -> Option<TensorId> {
        match (self, side) {
            (Self::Paired(pair), Which::Before) => Some(pair.before),
            (Self::Paired(pair), Which::After) => Some(pair.after),
            (Self::Removed(id), Which::Before) | (Self::Added(id), Which::After) => Some(id),
            (Self::Removed(_), Which::After) | (Self::Added(_), Which::Before) => None,
        }
    }

    pub fn tensors(self, sides: &Sides) -> Tensors<'_> {
        Tensors {
            before: self.id(Which::Before).map(|id| sides.before.tensor(id)),
            after: self.id(Which::After).map(|id| sides.after.tensor(id)),
        }
    }
}

/// The tensors that a [`Pairing`] stands for. At least one side has one.
#[derive(Clone, Copy)]
pub(super) struct Tensors<'a> {
    pub before: Option<TensorRef<'a>>,
    pub after: Option<TensorRef<'a>>,
}

impl<'a> Tensors<'a> {
    pub fn side(self, side: Which) -> Option<TensorRef<'a>> {
        match side {
            Which::Before => self.before,
            Which::After => self.after,
        }
    }

    /// Their names as the files have them, which are those that patterns match.
    pub fn names(self) -> Names<'a> {
        Names {
            before: self.before.map(TensorRef::stored_name),
            after: self.after.map(TensorRef::stored_name),
            sources: self.before.map_or(&[], |tensor| tensor.history.sources()),
        }
    }
}
