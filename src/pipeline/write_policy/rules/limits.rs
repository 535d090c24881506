//! Gives each family that moved one limit, from its worst member.

use foldhash::{HashMap, HashSet};

use super::round;
use super::treatment::{Treatment, Values};
use crate::error::Result;
use crate::names::Parts;
use crate::result::TensorDiff;

/// Replaces each tensor's own drift in `treatments` by its family's limit.
///
/// A member that did not move gets the limit too, as the next run may well move it: a BF16 norm
/// often stays by chance. It remains frozen only if nothing in its layer moved, which is no chance.
pub(super) fn share_within_families(
    tensors: &[TensorDiff],
    treatments: &mut [Treatment],
    headroom: f64,
) -> Result<()> {
    let mut worst_in_family = HashMap::<Vec<&str>, f64>::default();
    let mut layers_that_moved = HashSet::default();
    for (tensor, treatment) in tensors.iter().zip(treatments.iter()) {
        if let Values::Within(drift) = treatment.values {
            let parts = Parts::of(&tensor.name);
            layers_that_moved.insert(Layer::of(&parts));
            let worst = worst_in_family.entry(parts.texts).or_default();
            *worst = worst.max(drift);
        }
    }

    for (tensor, treatment) in tensors.iter().zip(treatments) {
        let parts = Parts::of(&tensor.name);
        let takes_the_limit = match treatment.values {
            Values::Within(_) => true,
            Values::Frozen => layers_that_moved.contains(&Layer::of(&parts)),
            _ => false,
        };
        if takes_the_limit && let Some(worst) = worst_in_family.get(&parts.texts) {
            let limit = round::limit(worst * headroom);
            treatment.values =
                Values::Within(limit.map_err(|error| error.of_tensor(&tensor.name))?);
        }
    }
    Ok(())
}

/// A name up to its first number, such as `model.layers.3`.
#[derive(PartialEq, Eq, Hash)]
struct Layer<'a> {
    stem: &'a str,
    number: Option<u64>,
}

impl<'a> Layer<'a> {
    fn of(parts: &Parts<'a>) -> Self {
        Self {
            stem: parts.texts[0],
            number: parts.numbers.first().copied(),
        }
    }
}
