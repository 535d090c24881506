//! The converter's arithmetic on single values.
//!
//! It is repeated on the other side, with its rounding, which its inverse could not undo.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use half::f16;

use super::architectures::{Architecture, Change};
use super::names::GgufName;
use super::rounding::{self, Expected};
use crate::catalog::Dtype;
use crate::checkpoint::Tensor;
use crate::view::{self, View};

/// torch's `exp` and ours are each within one unit in the last place.
const EXP_ERROR: f32 = 2.0 * f32::EPSILON;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Operation {
    PlusOne,
    NegatedExp,
}

/// Repeats each operation on the `source` of the tensors that were `converted` by it. Returns a note
/// for each.
pub(super) fn repeat(
    architecture: &Architecture,
    converted: &mut [Tensor],
    source: &mut [Tensor],
) -> Vec<String> {
    let mut unpaired = by_name(source);
    let mut repeated = BTreeSet::new();
    let mut without_partner = BTreeSet::new();
    for tensor in converted {
        let partner = unpaired.remove(tensor.name());
        let Some(operation) = Operation::of(tensor, architecture) else {
            continue;
        };
        if tensor.history.is_adapted() {
            operation.undo_in_base(tensor);
        } else if let Some(partner) = partner {
            operation.repeat_on(partner, Some(tensor));
            repeated.insert(operation);
        } else {
            without_partner.insert(operation);
        }
    }

    // A rename that is yet to be inferred may pair a leftover with a converted tensor.
    for leftover in unpaired.into_values() {
        if let Some(operation) = Operation::by_source_name(leftover.name())
            && without_partner.contains(&operation)
        {
            operation.repeat_on(leftover, None);
            repeated.insert(operation);
        }
    }
    repeated.into_iter().map(Operation::note).collect()
}

/// For a GGUF that has no other side to repeat it on.
pub(super) fn undo(architecture: &Architecture, converted: &mut [Tensor]) {
    for tensor in converted {
        if let Some(operation) = Operation::of(tensor, architecture) {
            tensor.map_values(|values| operation.undone(values));
        }
    }
}

fn by_name(tensors: &mut [Tensor]) -> HashMap<Arc<str>, &mut Tensor> {
    let mut by_name = HashMap::default();
    for tensor in tensors {
        by_name.insert(tensor.descriptor.shared_name(), tensor);
    }
    by_name
}

impl Operation {
    /// `None` also for a tensor that was left as it is stored.
    fn of(converted: &Tensor, architecture: &Architecture) -> Option<Self> {
        let gguf_name = &converted.history.renamed.as_ref()?.from;
        match GgufName::parse(gguf_name).look_up(architecture)?.change {
            Change::Norm if architecture.norms_plus_one => Some(Self::PlusOne),
            Change::Decay => Some(Self::NegatedExp),
            _ => None,
        }
    }

    /// The converter's own test of a Hugging Face name.
    fn by_source_name(name: &str) -> Option<Self> {
        if name.ends_with(".A_log") {
            return Some(Self::NegatedExp);
        }
        let is_norm = name.ends_with("norm.weight") && !name.ends_with("linear_attn.norm.weight");
        is_norm.then_some(Self::PlusOne)
    }

    /// The converter computes in `F16` if that is the source's dtype, and otherwise in `F32`. The
    /// result in `F32` is right for either.
    fn repeat_on(self, source: &mut Tensor, converted: Option<&Tensor>) {
        let is_f16 = *source.dtype() == Dtype::F16;
        let expect = move |_position, value: f32| {
            let mut expected = match self {
                Self::PlusOne => Expected::exactly(value + 1.0),
                Self::NegatedExp => Expected::within(-value.exp(), EXP_ERROR),
            };
            if is_f16 {
                expected.value = f16::from_f32(expected.value).to_f32();
            }
            expected
        };
        let stored = rounding::stored_values(converted, source.shape());
        source.map_values(|values| rounding::expected_values(values, stored.clone(), expect));
    }

    /// An adapter has put its own copy, which is not converted, in the place of a GGUF's tensor. So
    /// only the values that it replaced are in other terms than the rest.
    fn undo_in_base(self, adapted: &mut Tensor) {
        let base = adapted.history.unmerged.take();
        adapted.history.unmerged = base.map(|values| self.undone(values));
    }

    fn undone(self, converted: View) -> View {
        view::map_floats(converted, move |values| {
            for value in values {
                *value = match self {
                    Self::PlusOne => *value - 1.0,
                    Self::NegatedExp => (-*value).ln(),
                };
            }
        })
    }

    fn note(self) -> String {
        let note = match self {
            Self::PlusOne => {
                "norms are stored plus one in this GGUF, so the figures of both sides are of weight + 1"
            }
            Self::NegatedExp => {
                "A_log is stored as -exp(A_log) in GGUF, so the figures of both sides are of that"
            }
        };
        note.to_owned()
    }
}
